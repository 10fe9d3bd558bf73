package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func TestAChartIsDrawnWhereItsValuesAre(t *testing.T) {
	line := series{pen: patchedPen, line: true, marks: true}
	line.add(0, new(25.0), nil)
	line.add(10, new(50.0), &result.Interval{0, 900})
	drawn := (&chart{Series: []series{line}, x: fromZero, y: percentAxis}).cutBars(0).Drawing()
	// The area inside the axes runs from 42 to 320.5 across, and from 154 up to 8.
	for _, want := range []svgPath{
		{"curve patched", "M42.0 117.5L320.5 81.0"},
		{"bars patched", "M320.5 154.0" + capShape + "L320.5 8.0" + capShape},
		{"marks patched", "M42.0 117.5" + penShapes[patchedPen] + "M320.5 81.0" + penShapes[patchedPen] +
			"M320.5 8.0" + arrowShape},
	} {
		if !slices.Contains(drawn.Paths, want) {
			t.Errorf("missing %v in %v", want, drawn.Paths)
		}
	}
	for _, want := range []svgText{{"36.0 85.0", "end", "50%"}, {"320.5 172.0", "middle", "10"}} {
		if !slices.Contains(drawn.Texts, want) {
			t.Errorf("missing %v in %v", want, drawn.Texts)
		}
	}
}

func TestAxes(t *testing.T) {
	for want, got := range map[string]scale{
		"0 200 400 600":             fromZero([]float64{480, 512}),
		"0 20 40 60 80":             milliseconds.fromZero([]float64{0.0625}),
		"0 10 20 30":                untilLast([]float64{39}),
		"-10% 0% +10% +20% +30%":    changeAxis([]float64{25}),
		"0 1e-5 0.0001 0.001 0.01":  logAxis([]float64{0, 2e-5, 0.002}),
		"≈0 0.1 1":                  logAxis([]float64{1e-20, 0, 0.5}),
		"1000000 3000000 5000000 7": namedAxis(strings.Fields("1000000 2 3000000 4 5000000 6 7"))(nil),
	} {
		if labels := strings.Join(each(got.ticks, func(mark tick) string { return mark.label }), " "); labels != want {
			t.Errorf("got %s, want %s", labels, want)
		}
	}
	if logarithmic := logAxis([]float64{0, 0.01}); logarithmic.place(0) != -3 || logarithmic.place(0.01) != -2 {
		t.Error("0 is not a step below the lowest decade")
	}
}

func TestTextInAChartStaysText(t *testing.T) {
	sample := failedSample()
	level := sample.Result.Cells[0]
	level.OpenLoop, level.Rate, level.Phase = true, 2, "<script>\x1b"
	wantAll(t, written(t, HTML, sample, Options{}), `>&lt;script&gt;\x1b</text>`)
}

func TestPercentilesReachTheChartsButNotTheJSON(t *testing.T) {
	sample := failedSample()
	level := sample.Result.Cells[0]
	level.OpenLoop, level.Rate, level.Phase = true, 2, "rate-2"
	level.Stock.Percentiles["ttft_p99"] = &result.Estimate{Mean: 0.3}
	wantAll(t, written(t, HTML, sample, Options{}), "p99 time to first token, ms")
	if strings.Contains(written(t, JSON, sample, Options{}), "ttft_p99") {
		t.Error("the JSON report has the percentiles")
	}
}
