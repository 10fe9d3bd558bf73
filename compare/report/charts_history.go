package report

import (
	"strconv"

	"github.com/inferpair/inferpair/compare/result"
)

func (h History) gallery() gallery {
	drift := gallery{Title: "Drift from the baseline", Note: "Releases have the numbers of the tables, and 0 is the " +
		"baseline. Bars are 95% intervals. Speed that was measured under other conditions is not drawn."}
	levels := h.levels()
	drift.noteCut(len(levels), "levels")
	for _, level := range firstOf(levels, mostShelves) {
		var charts []*chart
		for _, metric := range speeds {
			charts = append(charts, h.chart("Change in "+metric.name, level, changeAxis,
				func(release Entry, own *result.Cell) (*float64, *result.Interval) {
					change := own.Change(metric.key)
					if change == nil || release.Result.Design.NotJudged != "" {
						return nil, nil
					}
					return &change.Percent, change.CI95
				}).from(new(0.0)).cutBars(100))
		}
		for _, metric := range memories {
			baseline := metric.value(orZero(level.Stock))
			in := metric.unit.fitting(baseline)
			charts = append(charts, h.chart(capitalised(metric.name)+", "+in.symbol, level, in.fromZero,
				func(_ Entry, own *result.Cell) (*float64, *result.Interval) {
					return metric.value(orZero(own.Patched)), nil
				}).from(baseline))
		}
		charts = append(charts, h.chart("KL", level, logAxis,
			func(_ Entry, own *result.Cell) (*float64, *result.Interval) {
				return klOf(own), orZero(orZero(own.Comparison).ObservedKL).CI95
			}))
		drift.add(capitalised(level.Name()), charts...)
	}
	return drift
}

// chart draws one figure of a level by release. The figure is nil where it was not measured.
func (h History) chart(
	title string, level *result.Cell, y axis, figure func(Entry, *result.Cell) (*float64, *result.Interval),
) *chart {
	line, numbers := series{pen: patchedPen, line: true, marks: true}, []string{"0"}
	for i, release := range h.Releases {
		value, interval := figure(release, release.levelNamed(level.Name()))
		line.add(float64(i+1), value, interval)
		numbers = append(numbers, strconv.Itoa(i+1))
	}
	return &chart{Title: title, Series: []series{line}, x: namedAxis(numbers), y: y, xLabel: "release"}
}

// from adds the baseline's value to a chart by release, unless no release has one.
func (c *chart) from(baseline *float64) *chart {
	if mark := (series{pen: stockPen, marks: true}); len(c.Series[0].points) > 0 {
		mark.add(0, baseline, nil)
		c.Series = append(c.Series, mark)
	}
	return c
}
