package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/compare"
)

func (h History) galleries() []gallery {
	drift := gallery{Title: "Drift from the baseline", Note: "Releases have the numbers of the tables, and 0 is the " +
		"baseline. Bars are 95% intervals. Speed that was measured under other conditions is not drawn."}
	levels := h.levels()
	if len(levels) > mostShelves {
		drift.Note += fmt.Sprintf(" %d of %d levels are drawn.", mostShelves, len(levels))
	}
	for _, level := range levels[:min(mostShelves, len(levels))] {
		var charts []*chart
		for _, metric := range append([]comparedMetric{throughput}, latencies...) {
			charts = append(charts, h.chart("Change in "+metric.name, level, changeAxis,
				func(release Entry, own *compare.Cell) (*float64, *compare.Interval) {
					change := orZero(own.Comparison).Changes[metric.key]
					if change == nil || release.Result.Design.NotJudged != "" {
						return nil, nil
					}
					return &change.Percent, change.CI95
				}).from(new(0.0)).cutBars(100))
		}
		for _, metric := range memories() {
			in := metric.unit.fitting(metric.value(orZero(level.Stock)))
			shown := func(setting *compare.Setting) *float64 {
				if value := metric.value(orZero(setting)); value != nil {
					return new(*value / in.per)
				}
				return nil
			}
			charts = append(charts, h.chart(capitalised(metric.name)+", "+in.symbol, level, fromZero,
				func(_ Entry, own *compare.Cell) (*float64, *compare.Interval) {
					return shown(own.Patched), nil
				}).from(shown(level.Stock)))
		}
		charts = append(charts, h.chart("KL", level, logAxis,
			func(_ Entry, own *compare.Cell) (*float64, *compare.Interval) {
				if observed := orZero(orZero(own.Comparison).ObservedKL); observed.Positions > 0 {
					return &observed.Mean, observed.CI95
				}
				return nil, nil
			}))
		drift.add(capitalised(level.Name()), charts...)
	}
	return slices.DeleteFunc([]gallery{drift}, func(g gallery) bool { return len(g.Shelves) == 0 })
}

// chart draws one figure of a level by release. The figure is nil where it was not measured.
func (h History) chart(
	title string, level *compare.Cell, y axis, figure func(Entry, *compare.Cell) (*float64, *compare.Interval),
) *chart {
	line, numbers := series{Pen: patchedPen, line: true, marks: true}, []string{"0"}
	for i, release := range h.Releases {
		value, interval := figure(release, release.levelNamed(level.Name()))
		line.add(float64(i+1), value, (*[2]float64)(interval))
		numbers = append(numbers, strconv.Itoa(i+1))
	}
	return &chart{Title: title, Series: []series{line}, x: namedAxis(numbers), y: y, xLabel: "release"}
}

// from adds the baseline's value to a chart by release, unless no release has one.
func (c *chart) from(baseline *float64) *chart {
	if mark := (series{Pen: stockPen, marks: true}); len(c.Series[0].points) > 0 {
		mark.add(0, baseline, nil)
		c.Series = append(c.Series, mark)
	}
	return c
}
