package report

import (
	"bytes"
	"encoding/xml"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var sampleOptions = Options{ToolVersion: "v0.0.0", Banner: "These figures are made up.", Reproduce: "inferpair compare out/stock out/patched"}

func verbose(options Options) Options {
	options.Verbose = true
	return options
}

func formatsOf(sample Variant) []Format {
	if sample.Verdict == nil {
		return []Format{Text, JSON, Markdown, HTML, Benchfmt}
	}
	return []Format{Text, JSON, Markdown, HTML, Benchfmt, JUnit}
}

var rankingFormats = []Format{Text, JSON, Markdown, HTML, JUnit}

func written(t testing.TB, format Format, sample Variant, options Options) string {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, format, sample.Result, sample.Verdict, options); err != nil {
		t.Fatalf("%s: %v", format, err)
	}
	return out.String()
}

func ranked(t *testing.T, format Format, variants []Variant, options Options) string {
	t.Helper()
	var out bytes.Buffer
	if err := WriteRanking(&out, format, variants, options); err != nil {
		t.Fatalf("%s: %v", format, err)
	}
	return out.String()
}

func wantAll(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("missing %q in:\n%s", part, clip(output, 3000))
		}
	}
}

func TestGolden(t *testing.T) {
	for name, got := range map[string]string{
		"fail.txt":    written(t, Text, failedSample(), sampleOptions),
		"verbose.txt": written(t, Text, failedSample(), verbose(sampleOptions)),
		"fail.md":     written(t, Markdown, failedSample(), sampleOptions),
		"fail.xml":    written(t, JUnit, failedSample(), sampleOptions),
		"fail.bench":  written(t, Benchfmt, failedSample(), sampleOptions),
		"server.txt":  written(t, Text, serverSample(), sampleOptions),
		"ranking.txt": ranked(t, Text, rankingSample(), sampleOptions),
	} {
		path := filepath.Join("..", "..", "fixtures", "golden", name)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || got != string(want) {
			t.Errorf("%s differs (%v); if that is meant, run this test with -update. Got:\n%s", name, err, got)
		}
	}
}

func TestSameInputGivesSameBytesAndIsLeftAlone(t *testing.T) {
	for _, build := range []func() Variant{failedSample, serverSample} {
		sample := build()
		for _, format := range formatsOf(sample) {
			first := written(t, format, sample, Options{})
			written(t, format, sample, Options{Redact: true})
			if written(t, format, sample, Options{}) != first {
				t.Errorf("%s differs between two renderings", format)
			}
		}
		if !reflect.DeepEqual(sample, build()) {
			t.Error("rendering changed its input")
		}
	}
}

func TestRedact(t *testing.T) {
	for _, sample := range []Variant{failedSample(), serverSample()} {
		for _, format := range formatsOf(sample) {
			if format != Benchfmt {
				wantAll(t, written(t, format, sample, Options{}), "SECRET")
			}
			if got := written(t, format, sample, Options{Redact: true}); strings.Contains(got, "SECRET") || strings.Contains(got, ">71237<") {
				t.Errorf("redacted %s holds text or a token id", format)
			}
		}
	}
	for _, format := range rankingFormats {
		variants := rankingSample()
		variants[1].Verdict.Reasons[0] = "It said «SECRET»."
		if strings.Contains(ranked(t, format, variants, Options{Redact: true}), "SECRET") {
			t.Errorf("redacted %s ranking holds text", format)
		}
	}
	for sentence, want := range map[string]string{
		"no quotation":          "no quotation",
		"said «a» twice.":       "said (redacted) twice.",
		"said «a» SECRET «b».":  "said (redacted).",
		"said «a » SECRET». So": "said (redacted). So",
		"said «cut SECR":        "said (redacted)",
	} {
		if got := ScreenQuotation(sentence, nil, true); got != want {
			t.Errorf("%q is redacted as %q, want %q", sentence, got, want)
		}
	}
}

// TestAnyPointerMayBeNil clears, in turn, every field of one name that can be nil.
func TestAnyPointerMayBeNil(t *testing.T) {
	for _, build := range []func() Variant{failedSample, serverSample} {
		names := map[string]bool{}
		eachField := func(sample Variant, visit func(name string, field reflect.Value)) {
			walkFields(reflect.ValueOf(sample.Result), visit)
			walkFields(reflect.ValueOf(sample.Verdict), visit)
		}
		eachField(build(), func(name string, _ reflect.Value) { names[name] = true })
		delete(names, "Result.Stock")
		for cleared := range names {
			sample := build()
			sample.Result.Cells = sample.Result.Cells[len(sample.Result.Cells)-1:]
			eachField(sample, func(name string, field reflect.Value) {
				if name == cleared {
					field.SetZero()
				}
			})
			t.Run(cleared, func(t *testing.T) {
				written(t, Text, sample, Options{Color: true, Verbose: true})
				newJSONReport(sample.public(new(record.Screen), true), Options{})
				sample.galleries()
				sample.tokenDiffs(false)
				if sample.Result.Patched != nil {
					ranked(t, Text, []Variant{sample}, Options{})
					rankingGallery([]Entry{{Variant: sample}})
				}
			})
		}
	}
}

func walkFields(value reflect.Value, visit func(name string, field reflect.Value)) {
	switch value.Kind() {
	case reflect.Pointer:
		walkFields(value.Elem(), visit)
	case reflect.Slice, reflect.Map:
		for _, item := range value.Seq2() {
			walkFields(item, visit)
		}
	case reflect.Struct:
		for description, field := range value.Fields() {
			if kind := field.Kind(); field.CanSet() && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) {
				visit(value.Type().Name()+"."+description.Name, field)
			}
			walkFields(field, visit)
		}
	}
}

func TestMissingValuesAreNeverZero(t *testing.T) {
	sample := Variant{Verdict: &result.Verdict{Status: result.Inconclusive}, Result: &result.Result{
		Stock: &result.Side{Label: "a"}, Patched: &result.Side{Label: "b"},
		Cells: []*result.Cell{
			{Level: 1, Stock: &result.Setting{AggregateOutputTokensS: new(55.55)}},
			{Level: 2, Stock: &result.Setting{}, Patched: &result.Setting{}, Comparison: &result.Comparison{ObservedKL: &result.ObservedKL{}}},
		},
	}}
	for _, format := range formatsOf(sample) {
		got := written(t, format, sample, Options{Verbose: true})
		if format != Text && format != Markdown {
			continue
		}
		wantAll(t, got, "55.55 tok/s → not measured", "Not measured: KL")
		if zero := regexp.MustCompile(`.*\b0\b.*`).FindString(got); zero != "" {
			t.Errorf("%s shows a 0: %s", format, zero)
		}
	}
}

func TestExtremeNumbersStillGiveAReport(t *testing.T) {
	for _, extreme := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), -1, 1e-300, 1e14, math.MaxFloat64} {
		sample := failedSample()
		sample.Result.Cells = sample.Result.Cells[2:]
		sample = rewrite(sample, reflect.Float64, func(number reflect.Value) { number.SetFloat(extreme) })
		for _, format := range []Format{Text, JSON, HTML} {
			got := written(t, format, sample, Options{})
			if format == JSON && !finite(extreme) {
				wantAll(t, got, `"worst_nats": null`)
			}
			if format == HTML && regexp.MustCompile(`<path d="[^"]*(NaN|Inf)`).MatchString(got) {
				t.Errorf("%g reaches a drawing", extreme)
			}
		}
	}
}

func TestChanges(t *testing.T) {
	for _, test := range []struct {
		change    result.Change
		notJudged string
		want      cell
	}{
		{result.Change{Percent: 21.34, CI95: &result.Interval{20, 22.5}}, "", toned(good, "+21.3% [+20.0, +22.5]")},
		{result.Change{Percent: -3, CI95: &result.Interval{-6, -0.004}}, "", toned(bad, "-3.0% [-6.0, -0.004]")},
		{result.Change{Percent: 9, CI95: &result.Interval{-1, 120}}, "", lines("too noisy", "[-1.0%, +120%]")},
		{result.Change{Percent: 1, CI95: &result.Interval{-3, 5}}, "", lines("within 5%", "[-3.0%, +5.0%]")},
		{result.Change{Percent: -2, CI95: &result.Interval{-6, 2}}, "", lines("too noisy", "[-6.0%, +2.0%]")},
		{result.Change{Percent: 70.09}, "", lines("+70.1% (too few runs)")},
		{result.Change{Percent: 50, CI95: &result.Interval{40, 60}}, "other hardware", lines("+50.0% (not judged)")},
	} {
		sample := Variant{Result: &result.Result{Design: result.Design{NotJudged: test.notJudged}}}
		level := &result.Cell{Comparison: &result.Comparison{Changes: map[string]*result.Change{result.MetricThroughput: &test.change}}}
		if got := sample.changeCell(level, result.MetricThroughput); !reflect.DeepEqual(got, test.want) {
			t.Errorf("got %v, want %v", got, test.want)
		}
	}
}

func TestUnits(t *testing.T) {
	for _, test := range [][2]string{
		{share(new(0.99996)), ">99.9%"}, {share(new(1.0)), "100%"}, {share(new(0.00001)), "<0.1%"}, {share(new(0.0)), "0%"},
		{short(1.234e-7), "1.2e-7"}, {short(0.002), "0.002"}, {short(1200), "1200"}, {short(1e-10), "1e-10"},
		{seconds.pair(new(0.0859), new(0.05)), "85.9 → 50.0 ms"}, {seconds.pair(new(2.451), new(0.9)), "2.45 → 0.900 s"},
		{gibibytes.of(new(21532827648.0)), "20.05 GiB"}, {celsius.of(new(58405.0)), "58.4 °C"},
		{megahertz.of(new(3154449367.0)), "3154 MHz"}, {watts.of(new(296196202.0)), "296 W"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}

func TestColorOnlyAddsEscapes(t *testing.T) {
	colored := written(t, Text, failedSample(), Options{Color: true})
	wantAll(t, colored, "\x1b[1;31mFAIL")
	stripped := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(colored, "")
	if stripped != written(t, Text, failedSample(), Options{}) {
		t.Errorf("colour moves the text:\n%s", stripped)
	}
}

func TestJUnitIsGreenOnlyOnAPass(t *testing.T) {
	advisory := result.Check{Gate: "throughput", Status: result.Inconclusive, Advisory: true}
	for _, test := range []struct {
		verdict result.Verdict
		want    junitCounts
	}{
		{result.Verdict{Status: result.Pass, Checks: []result.Check{advisory}}, junitCounts{Tests: 2, Skipped: 1}},
		{result.Verdict{Status: result.Inconclusive}, junitCounts{Tests: 1, Errors: 1}},
		{result.Verdict{Status: result.Inconclusive, Checks: []result.Check{{Gate: "numerics", Status: result.Inconclusive}}}, junitCounts{Tests: 2, Errors: 2}},
		{result.Verdict{Status: result.Fail, Checks: []result.Check{{Gate: "throughput", Status: result.Fail, Advisory: true}}}, junitCounts{Tests: 2, Failures: 2}},
	} {
		var got junitSuites
		if err := xml.Unmarshal([]byte(written(t, JUnit, Variant{failedSample().Result, &test.verdict}, Options{})), &got); err != nil {
			t.Fatal(err)
		}
		if got.junitCounts != test.want || got.Suites[0].junitCounts != test.want {
			t.Errorf("%+v: got %+v, want %+v", test.verdict, got.junitCounts, test.want)
		}
	}
}

func TestHTMLHasEveryChart(t *testing.T) {
	speed := []string{"Throughput, tok/s", "Median time to first token, ms", "Latency distributions", "VRAM, GiB", "Power, W", "Core clock, MHz", "Temperature, °C"}
	wantAll(t, written(t, HTML, serverSample(), sampleOptions), append(speed, "Waves", "Requests", sampleOptions.Reproduce)...)
	wantAll(t, written(t, HTML, failedSample(), sampleOptions), append(speed, "Change in throughput", "Answers that have not yet parted",
		"KL by position", "KL by context length", "stock against itself", "differs at position 3", "88.2%", sampleOptions.Reproduce)...)
	wantAll(t, ranked(t, HTML, rankingSample(), sampleOptions), "Speed against divergence", "<svg")
}

func TestSizeIsBounded(t *testing.T) {
	sample := failedSample()
	long := strings.Repeat("<&>@", 1000)
	for i := range 400 {
		sample.Verdict.Reasons = append(sample.Verdict.Reasons, long)
		sample.Result.Differences = append(sample.Result.Differences, result.Difference{Name: fmt.Sprint(i), Stock: long})
	}
	evidence := sample.Result.Cells[2].Comparison.Evidence
	evidence.StillIdentical, evidence.Worst[0].Prompt = make([]float64, 50_000), strings.Repeat(long, 100)
	sample = withLevels(sample, 60)
	for format, limit := range map[Format]int{Markdown: 65_536, HTML: 5_000_000} {
		got := written(t, format, sample, sampleOptions)
		if len(got) > limit {
			t.Errorf("%s has %d bytes", format, len(got))
		}
		wantAll(t, got, "FAIL", "Left out here", sample.Verdict.NotCovered[0], sampleOptions.Reproduce)
	}
}

func TestRefusals(t *testing.T) {
	var out bytes.Buffer
	_, unknown := ParseFormat("yaml")
	for want, err := range map[string]error{
		"use text, json":       unknown,
		"no server":            Write(&out, Text, nil, nil, Options{}),
		"one server alone":     Write(&out, JUnit, serverSample().Result, nil, Options{}),
		"no throughput":        Write(&out, Benchfmt, &result.Result{Stock: &result.Side{}}, nil, Options{}),
		"no variants":          WriteRanking(&out, Text, nil, Options{}),
		"needs both sides":     WriteRanking(&out, Text, []Variant{serverSample()}, Options{}),
		"has no benchfmt form": WriteRanking(&out, Benchfmt, rankingSample(), Options{}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("want an error with %q and no output, got %v", want, err)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	sample := failedSample()
	for _, format := range formatsOf(sample) {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				written(b, format, sample, sampleOptions)
			}
		})
	}
}

func TestAWideIntervalDoesNotFlattenAChart(t *testing.T) {
	level := sampleCell(1, 100, 125, 0)
	change := level.Comparison.Changes[result.MetricThroughput]
	change.CI95 = &result.Interval{-90, 5000}
	got := changeChart([]*result.Cell{level}, throughput).Series[0].points[0]
	if *got.interval != [2]float64{-90, 100} || !got.cut || change.CI95[1] != 5000 {
		t.Errorf("drawn as %v, cut: %t; the result now has %v", *got.interval, got.cut, *change.CI95)
	}
}

func TestAMedianStandsInForAMissingMean(t *testing.T) {
	sample := serverSample()
	sample.Result.Cells[0].Stock.TTFTS = &result.Distribution{N: 5, P50: new(0.298)}
	wantAll(t, written(t, Text, sample, Options{}), "median 298 ms", "A dash is a value that was not measured.")
}
