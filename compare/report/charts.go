package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

// galleries are the charts of a run, or of one server alone.
func (v Variant) galleries() []gallery {
	worst := firstOf(v.worstFirst(), mostShelves)
	levels := v.levelsWhere(func(level *result.Cell) bool { return slices.Contains(worst, level) })
	perLevel := []gallery{v.numericsGallery(levels), v.latencyGallery(levels), v.sensorGallery(levels)}
	for i := range perLevel {
		perLevel[i].noteCut(len(v.Result.Cells), "levels")
	}
	return slices.Insert(perLevel, 1, v.speedGallery(), v.rateGallery())
}

var numericsUrgency = map[result.Numerics]int{result.Different: 2, result.NumericsUndecided: 1}

// worstFirst orders the levels by how much a reviewer needs to see them.
func (v Variant) worstFirst() []*result.Cell {
	return slices.SortedStableFunc(slices.Values(v.Result.Cells), func(a, b *result.Cell) int {
		return numericsUrgency[v.labels(b).Numerics] - numericsUrgency[v.labels(a).Numerics]
	})
}

// sideSeries makes one line a side, each filled by fill.
func (v Variant) sideSeries(fill func(role int, line *series)) []series {
	var all []series
	for role := range v.sides() {
		line := series{Name: roles[role], pen: sidePens[role], line: true}
		if v.alone() {
			line.Name, line.pen = "", patchedPen
		}
		fill(role, &line)
		all = append(all, line)
	}
	return all
}

func (v Variant) speedGallery() gallery {
	speed := gallery{Title: "Speed against concurrency", Note: "Bars on throughput span the runs. " +
		"All other bars are 95% intervals; an arrow ends one that goes further."}
	if v.Result.Design.NotJudged != "" {
		speed.Note += " " + asSentence("speed is not judged: "+v.Result.Design.NotJudged)
	} else if !v.alone() {
		speed.Note += " Where a bar crosses 0, the runs do not show which side is ahead."
	}
	closedLoops := v.levelsWhere(func(level *result.Cell) bool { return !level.OpenLoop })
	phases := grouped(closedLoops, phaseOf)
	speed.noteCut(len(phases), "phases")
	for _, levels := range firstOf(phases, mostShelves) {
		charts := []*chart{v.sidesByLevel("Throughput, tok/s", levels, throughputOfRuns)}
		for _, metric := range latencies {
			charts = append(charts, v.percentileChart(levels, metric, false))
		}
		for _, metric := range speeds {
			charts = append(charts, changeChart(levels, metric))
		}
		speed.add(levels[0].Phase, charts...)
	}
	return speed
}

// throughputOfRuns has the slowest and the fastest run for its interval.
func throughputOfRuns(setting *result.Setting) (*float64, *result.Interval) {
	if runs := setting.RunOutputTokensS; len(runs) > 1 {
		return setting.AggregateOutputTokensS, &result.Interval{slices.Min(runs), slices.Max(runs)}
	}
	return setting.AggregateOutputTokensS, nil
}

func (v Variant) rateGallery() gallery {
	byRate := gallery{Title: "Latency against rate", Note: "Times count from when a request was due, and leave out " +
		"those that were given up. Bars are 95% intervals; an arrow ends one that goes further."}
	levels := v.levelsWhere(func(level *result.Cell) bool { return level.Rate != 0 })
	var charts []*chart
	for _, tail := range []bool{false, true} {
		for _, metric := range append(slices.Clone(latencies), longestGap) {
			charts = append(charts, v.percentileChart(levels, metric, tail))
		}
	}
	byRate.add("", charts...)
	byRate.add("", v.sidesByLevel("Goodput, requests a second", levels,
		func(setting *result.Setting) (*float64, *result.Interval) { return setting.GoodputRequestsS, nil }))
	return byRate
}

// byLevel is a chart over concurrencies, or else over rates.
func byLevel(title string, levels []*result.Cell, y axis, lines ...series) *chart {
	var names []string
	label := "concurrency"
	for _, level := range levels {
		name := strconv.Itoa(level.Level)
		if level.OpenLoop {
			name, label = strings.TrimPrefix(level.Key(), "rate-"), "requests a second"
		}
		names = append(names, name)
	}
	return &chart{Title: title, Series: lines, x: namedAxis(names), y: y, xLabel: label}
}

// sidesByLevel draws one figure of each side over the levels. The figure is nil where it was not measured.
func (v Variant) sidesByLevel(
	title string, levels []*result.Cell, figure func(*result.Setting) (*float64, *result.Interval),
) *chart {
	return byLevel(title, levels, fromZero, v.sideSeries(func(role int, line *series) {
		line.marks = true
		// Two sides stand a little apart, or their bars would hide each other.
		offset := 0.08*float64(role) - 0.04*float64(len(v.sides())-1)
		for i, level := range levels {
			value, interval := figure(orZero(settingsOf(level)[role]))
			line.add(float64(i)+offset, value, interval)
		}
	})...)
}

// percentileChart is of a latency's median, or with tail of its p99.
func (v Variant) percentileChart(levels []*result.Cell, metric comparedMetric, tail bool) *chart {
	title, suffix := "Median ", "_p50"
	if tail {
		title, suffix = "p99 ", "_p99"
	}
	drawn := v.sidesByLevel(title+metric.name, levels, func(setting *result.Setting) (*float64, *result.Interval) {
		if estimate := setting.Percentiles[metric.key+suffix]; estimate != nil {
			return &estimate.Mean, estimate.CI95
		} else if tail {
			return nil, nil
		}
		return latencyOf(setting, metric.key).P50, nil
	})
	_, longest := drawn.extent()
	in := seconds.fitting(&longest)
	drawn.Title, drawn.y = drawn.Title+", "+in.symbol, in.fromZero
	return drawn.cutBars(0)
}

func changeChart(levels []*result.Cell, metric comparedMetric) *chart {
	line := series{pen: patchedPen, marks: true}
	for i, level := range levels {
		if change := level.Change(metric.key); change != nil {
			line.add(float64(i), &change.Percent, change.CI95)
		}
	}
	title := "Change in " + metric.name
	if metric.key != result.MetricThroughput {
		title = "Change in mean " + metric.name
	}
	return byLevel(title, levels, changeAxis, line).cutBars(100)
}

var unitNames = map[string]string{seconds.symbol: "seconds", milliseconds.symbol: "milliseconds"}

func (v Variant) latencyGallery(levels []*result.Cell) gallery {
	latency := gallery{Title: "Latency distributions",
		Note: "The share of requests that took at most this long. Further left is faster."}
	for _, level := range levels {
		var charts []*chart
		for _, metric := range latencies {
			lines := v.sideSeries(func(role int, line *series) {
				percentiles := orZero(settingsOf(level)[role]).Latencies[metric.key]
				for i, value := range percentiles {
					line.add(value, new(100*float64(i)/float64(max(1, len(percentiles)-1))), nil)
				}
			})
			drawn := &chart{Title: capitalised(metric.name), Series: lines, y: percentAxis}
			longest, _ := drawn.extent()
			in := seconds.fitting(&longest)
			drawn.x, drawn.xLabel = in.fromZero, unitNames[in.symbol]
			charts = append(charts, drawn)
		}
		latency.add(capitalised(level.Name()), charts...)
	}
	return latency
}

func (v Variant) sensorGallery(levels []*result.Cell) gallery {
	const mostQuantities = 6
	sensors := gallery{Title: "Sensors over time", Note: "Each side's timed runs are laid end to end."}
	title := func(quantity result.Series) string { return quantity.Name + ", " + quantity.Unit }
	for _, level := range levels {
		var charts []*chart
		quantities := grouped(slices.Concat(orZero(level.Stock).Timeline, orZero(level.Patched).Timeline), title)
		for _, same := range firstOf(quantities, mostQuantities) {
			wanted := title(same[0])
			lines := v.sideSeries(func(role int, line *series) {
				for _, quantity := range orZero(settingsOf(level)[role]).Timeline {
					if title(quantity) != wanted {
						continue
					}
					for i := range min(len(quantity.AtS), len(quantity.Values)) {
						line.add(quantity.AtS[i], &quantity.Values[i], nil)
					}
				}
			})
			charts = append(charts, &chart{Title: clip(Plain(wanted), 80), Series: lines, x: untilLast, y: fromZero,
				xLabel: "seconds"})
		}
		sensors.add(capitalised(level.Name()), charts...)
	}
	return sensors
}
