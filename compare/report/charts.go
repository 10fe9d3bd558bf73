package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
)

// gallery is a titled part of the HTML page that holds charts.
type gallery struct {
	Title   string
	Note    string
	Shelves []shelf
}

// shelf is the charts of one level or phase.
type shelf struct {
	Title  string
	Note   string
	Charts []*chart
}

func (g *gallery) add(title string, charts ...*chart) {
	if charts = slices.DeleteFunc(charts, func(c *chart) bool { return !c.drawable() }); len(charts) > 0 {
		g.Shelves = append(g.Shelves, shelf{Title: clip(Plain(title), 200), Charts: charts})
	}
	for _, added := range charts {
		if len(charts)%4 == 0 {
			added.Size = quarter
		}
	}
}

// mostShelves bounds the page's size.
const mostShelves = 8

func (v Variant) galleries() []gallery {
	levels := v.chartedLevels()
	perLevel := []gallery{v.numericsGallery(levels), v.latencyGallery(levels), v.sensorGallery(levels)}
	if all := len(v.Result.Cells); all > len(levels) {
		for i := range perLevel {
			perLevel[i].Note += fmt.Sprintf(" %d of %d levels are drawn.", len(levels), all)
		}
	}
	all := slices.Insert(perLevel, 1, v.speedGallery(), v.rateGallery())
	return slices.DeleteFunc(all, func(g gallery) bool { return len(g.Shelves) == 0 })
}

var numericsUrgency = map[gate.Numerics]int{gate.Different: 2, gate.NumericsUndecided: 1}

// worstFirst orders the levels by how much a reviewer needs to see them.
func (v Variant) worstFirst() []*compare.Cell {
	return slices.SortedStableFunc(slices.Values(v.Result.Cells), func(a, b *compare.Cell) int {
		return numericsUrgency[v.labels(b).Numerics] - numericsUrgency[v.labels(a).Numerics]
	})
}

// chartedLevels are the worst levels, in their usual order.
func (v Variant) chartedLevels() []*compare.Cell {
	worst := v.worstFirst()[:min(mostShelves, len(v.Result.Cells))]
	return slices.DeleteFunc(slices.Clone(v.Result.Cells), func(level *compare.Cell) bool {
		return !slices.Contains(worst, level)
	})
}

// sideSeries makes one series a side, each filled by fill.
func (v Variant) sideSeries(marks bool, fill func(role int, line *series)) []series {
	var all []series
	for role := range v.sides() {
		line := series{Name: roles[role], Pen: sidePens[role], line: true, marks: marks}
		if v.Result.Patched == nil {
			line.Name, line.Pen = "", patchedPen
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
	} else if v.Result.Patched != nil {
		speed.Note += " Where a bar crosses 0, the runs do not show which side is ahead."
	}
	var phases []string
	byPhase := map[string][]*compare.Cell{}
	for _, level := range slices.DeleteFunc(slices.Clone(v.Result.Cells), isOpenLoop) {
		if byPhase[level.Phase] = append(byPhase[level.Phase], level); len(byPhase[level.Phase]) == 1 {
			phases = append(phases, level.Phase)
		}
	}
	if len(phases) > mostShelves {
		speed.Note += fmt.Sprintf(" %d of %d phases are drawn.", mostShelves, len(phases))
	}
	for _, phase := range phases[:min(mostShelves, len(phases))] {
		levels := byPhase[phase]
		charts := []*chart{v.throughputChart(levels)}
		for _, metric := range latencies {
			charts = append(charts, v.percentileChart(levels, metric, false))
		}
		for _, metric := range append([]comparedMetric{throughput}, latencies...) {
			charts = append(charts, changeChart(levels, metric))
		}
		speed.add(phase, charts...)
	}
	return speed
}

// byLevel is for concurrencies, or else for rates.
func byLevel(title string, levels []*compare.Cell, y axis, lines ...series) *chart {
	var names []string
	label := "concurrency"
	for _, level := range levels {
		if names = append(names, strconv.Itoa(level.Level)); level.OpenLoop {
			names[len(names)-1], label = strings.TrimPrefix(level.Key(), "rate-"), "requests a second"
		}
	}
	return &chart{Title: title, Series: lines, x: namedAxis(names), y: y, xLabel: label}
}

// sideBySide keeps the two sides' bars at one level from hiding each other.
func (v Variant) sideBySide(index, role int) float64 {
	if v.Result.Patched == nil {
		return float64(index)
	}
	return float64(index) + 0.08*float64(role) - 0.04
}

func (v Variant) throughputChart(levels []*compare.Cell) *chart {
	return byLevel("Throughput, tok/s", levels, fromZero, v.sideSeries(true, func(role int, line *series) {
		for i, level := range levels {
			setting := orZero(settingsOf(level)[role])
			var span *[2]float64
			if runs := setting.RunOutputTokensS; len(runs) > 1 {
				span = &[2]float64{slices.Min(runs), slices.Max(runs)}
			}
			line.add(v.sideBySide(i, role), setting.AggregateOutputTokensS, span)
		}
	})...)
}

func latencyOf(setting *compare.Setting, metric string) *compare.Distribution {
	return orZero(map[string]*compare.Distribution{
		compare.MetricE2E: setting.E2ES, compare.MetricTTFT: setting.TTFTS, compare.MetricTPOT: setting.TPOTS,
		compare.MetricGap: setting.LongestGapS,
	}[metric])
}

// inFittingUnit converts one coordinate of every point from seconds, and returns the unit's symbol.
func inFittingUnit(lines []series, coordinate func(*point) *float64) string {
	var values []*float64
	for _, line := range lines {
		for i := range line.points {
			values = append(values, coordinate(&line.points[i]))
		}
	}
	in := seconds.fitting(values...)
	for _, line := range lines {
		for i := range line.points {
			at := &line.points[i]
			if *coordinate(at) /= in.per; at.interval != nil {
				at.interval = &[2]float64{at.interval[0] / in.per, at.interval[1] / in.per}
			}
		}
	}
	return in.symbol
}

// percentileChart is of a latency's median, or with tail of its p99.
func (v Variant) percentileChart(levels []*compare.Cell, metric comparedMetric, tail bool) *chart {
	title, suffix := "Median ", "_p50"
	if tail {
		title, suffix = "p99 ", "_p99"
	}
	lines := v.sideSeries(true, func(role int, line *series) {
		for i, level := range levels {
			setting := orZero(settingsOf(level)[role])
			if estimate := setting.Percentiles[metric.key+suffix]; estimate != nil {
				line.add(v.sideBySide(i, role), &estimate.Mean, (*[2]float64)(estimate.CI95))
			} else if !tail {
				line.add(v.sideBySide(i, role), latencyOf(setting, metric.key).P50, nil)
			}
		}
	})
	symbol := inFittingUnit(lines, func(at *point) *float64 { return &at.y })
	return byLevel(title+metric.name+", "+symbol, levels, fromZero, lines...).cutBars(0)
}

func changeChart(levels []*compare.Cell, metric comparedMetric) *chart {
	line := series{Pen: patchedPen, marks: true}
	for i, level := range levels {
		if change := orZero(level.Comparison).Changes[metric.key]; change != nil {
			line.add(float64(i), &change.Percent, (*[2]float64)(change.CI95))
		}
	}
	title := "Change in " + metric.name
	if metric.key != compare.MetricThroughput {
		title = "Change in mean " + metric.name
	}
	return byLevel(title, levels, changeAxis, line).cutBars(100)
}

var unitNames = map[string]string{seconds.symbol: "seconds", milliseconds.symbol: "milliseconds"}

func (v Variant) latencyGallery(levels []*compare.Cell) gallery {
	latency := gallery{Title: "Latency distributions",
		Note: "The share of requests that took at most this long. Further left is faster."}
	for _, level := range levels {
		var charts []*chart
		for _, metric := range latencies {
			lines := v.sideSeries(false, func(role int, line *series) {
				percentiles := orZero(settingsOf(level)[role]).Latencies[metric.key]
				for i, value := range percentiles {
					line.add(value, new(100*float64(i)/float64(max(1, len(percentiles)-1))), nil)
				}
			})
			symbol := inFittingUnit(lines, func(at *point) *float64 { return &at.x })
			charts = append(charts, &chart{Title: capitalised(metric.name), Series: lines, x: fromZero, y: percentAxis,
				xLabel: unitNames[symbol]})
		}
		latency.add(capitalised(level.Name()), charts...)
	}
	return latency
}

func (v Variant) sensorGallery(levels []*compare.Cell) gallery {
	const mostQuantities = 6
	sensors := gallery{Title: "Sensors over time", Note: "Each side's timed runs are laid end to end."}
	title := func(quantity compare.Series) string { return quantity.Name + ", " + quantity.Unit }
	for _, level := range levels {
		var titles []string
		for _, quantity := range slices.Concat(orZero(level.Stock).Timeline, orZero(level.Patched).Timeline) {
			titles = append(titles, title(quantity))
		}
		titles = distinct(titles)
		var charts []*chart
		for _, wanted := range titles[:min(mostQuantities, len(titles))] {
			lines := v.sideSeries(false, func(role int, line *series) {
				for _, quantity := range orZero(settingsOf(level)[role]).Timeline {
					for i := 0; title(quantity) == wanted && i < min(len(quantity.AtS), len(quantity.Values)); i++ {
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

// rankingGalleries set each variant's speed at the last level against its largest divergence.
func rankingGalleries(variants []Variant) []gallery {
	levels := variants[0].Result.Cells
	if len(levels) == 0 {
		return nil
	}
	last := levels[len(levels)-1].Name()
	statuses := []gate.Status{gate.Pass, gate.Inconclusive, gate.Fail}
	lines := []series{{Name: "pass", Pen: patchedPen}, {Name: "inconclusive", Pen: stockPen},
		{Name: "fail", Pen: marginPen}}
	for i, variant := range variants[:min(len(variants), mostPoints)] {
		line := &lines[max(0, slices.Index(statuses, cmp.Or(variant.Verdict.Status, gate.Inconclusive)))]
		change := orZero(variant.levelNamed(last).Comparison).Changes[compare.MetricThroughput]
		_, divergence := variant.furthest()
		if change == nil || divergence == nil {
			continue
		}
		if line.add(*divergence, &change.Percent, (*[2]float64)(change.CI95)); len(line.points) > len(line.labels) {
			line.marks, line.labels = true, append(line.labels, strconv.Itoa(i+1))
		}
	}
	ranking := gallery{Title: "Speed against divergence",
		Note: "Numbers are ranks. Up is faster, and left is closer to stock. Bars are 95% intervals; an arrow ends " +
			"one that goes further. A variant that lacks either figure is not drawn."}
	scatter := &chart{Title: clip(Plain("Change in throughput at "+last), 200), Series: lines, Size: wide,
		x: logAxis, y: changeAxis, xLabel: "largest KL"}
	ranking.add("", scatter.cutBars(100))
	if len(ranking.Shelves) == 0 {
		return nil
	}
	return []gallery{ranking}
}
