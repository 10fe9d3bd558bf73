package report

import (
	"strconv"

	"github.com/inferpair/inferpair/compare/result"
)

func (v Variant) numericsGallery(levels []*result.Cell) gallery {
	numerics := gallery{Title: "Results", Note: "Harmless rounding also flips near-ties, so answers that part ways " +
		"do not show a fault. KL above the margin does, and stock against itself shows the noise."}
	for _, level := range levels {
		label := v.labels(level).Numerics
		title := joinKnown(": ", capitalised(level.Name()), numericsWords(label))
		if label == result.Identical {
			numerics.Shelves = append(numerics.Shelves,
				shelf{Title: caption(title), Note: "Every token and logprob is equal."})
			continue
		}
		view := v.worstView(level)
		numerics.add(title, stillIdenticalChart(evidenceOf(level)), v.positionChart(level, view),
			v.contextChart(level, view))
	}
	return numerics
}

// worstView is the main view, unless another one has a worse slice.
func (v Variant) worstView(level *result.Cell) *result.View {
	urgency := map[string]int{}
	for _, judged := range v.labels(level).Slices {
		urgency[judged.View] = max(urgency[judged.View], numericsUrgency[judged.Numerics])
	}
	worst := orZero(level.MainView())
	for _, view := range evidenceOf(level).Views {
		if urgency[string(view.Name)] > urgency[string(worst.Name)] {
			worst = view
		}
	}
	return worst
}

// numericsLines are the empty lines of a chart of results.
func numericsLines() (patched, stock, margin series) {
	return series{Name: "patched", pen: patchedPen, line: true},
		series{Name: "stock against itself", pen: stockPen, line: true},
		series{Name: "margin", pen: marginPen, line: true}
}

func stillIdenticalChart(evidence *result.Evidence) *chart {
	patched, stock, _ := numericsLines()
	for line, shares := range map[*series][]float64{&stock: evidence.StockStillIdentical,
		&patched: evidence.StillIdentical} {
		for position, share := range shares {
			line.add(float64(position), new(100*share), nil)
		}
	}
	return &chart{Title: "Answers that have not yet parted", Series: []series{patched, stock}, x: untilLast,
		y: percentAxis, xLabel: "generated position"}
}

func klTitle(by string, view *result.View) string {
	return "KL by " + by + ", " + view.Name.How()
}

func (v Variant) positionChart(level *result.Cell, view *result.View) *chart {
	patched, stock, margin := numericsLines()
	for _, bin := range view.ByPosition {
		middle := float64(bin.From+bin.To) / 2
		patched.add(middle, &bin.Mean, nil)
		stock.add(middle, bin.Noise, nil)
	}
	if len(view.ByPosition) > 0 && len(view.Slices) > 0 {
		if judged := v.sliceLabels(level, view, view.Slices[0]); judged != nil {
			margin.add(0, &judged.Margin, nil)
			margin.add(float64(max(1, view.ByPosition[len(view.ByPosition)-1].To)), &judged.Margin, nil)
		}
	}
	return &chart{Title: klTitle("position", view), Series: []series{patched, stock, margin}, x: untilLast, y: logAxis,
		xLabel: "generated position"}
}

func (v Variant) contextChart(level *result.Cell, view *result.View) *chart {
	patched, stock, margin := numericsLines()
	stock.marks, patched.marks = true, true
	var bands []string
	for _, slice := range view.Slices {
		if slice.Kind != result.SliceContext {
			continue
		}
		x := float64(len(bands))
		bands = append(bands, strconv.Itoa(slice.FromContext)+"+")
		patched.add(x, &slice.All.ObservedKL.Mean, slice.All.ObservedKL.CI95)
		stock.add(x, slice.All.Noise, nil)
		if judged := v.sliceLabels(level, view, slice); judged != nil {
			margin.add(x-0.4, &judged.Margin, nil)
			margin.add(x+0.4, &judged.Margin, nil)
		}
	}
	return &chart{Title: klTitle("context length", view), Series: []series{patched, stock, margin}, x: namedAxis(bands),
		y: logAxis, xLabel: "context, tokens"}
}
