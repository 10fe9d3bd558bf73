package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// measure is a row of a table that has a column per level.
type measure struct {
	name    string
	heading bool
	// expected rows are named as not measured when no level has them. The others just drop out.
	expected bool
	value    func(*result.Cell) cell
}

// byLevel gives the section a table with a column per level. The corner stands over the names of the rows.
func (s section) byLevel(corner string, levels []*result.Cell, measures []measure) section {
	grid := &table{Head: append([]string{corner}, each(levels, (*result.Cell).Name)...), keys: 1, splits: true}
	var missing []string
	for _, measure := range measures {
		if cells := each(levels, measure.value); measure.heading || slices.ContainsFunc(cells, cell.measured) {
			grid.Rows = append(grid.Rows, row{append([]cell{lines(measure.name)}, cells...), measure.heading})
		} else if measure.expected {
			missing = append(missing, measure.name)
		}
	}
	if len(levels) > 0 {
		s.Table = grid
	}
	if len(missing) > 0 {
		s.Notes = append(s.Notes, "Not measured: "+strings.Join(missing, "; ")+".")
	}
	return s
}

// values writes a figure of one server alone, or of stock and then patched.
func (v Variant) values(level *result.Cell, in unit, value func(*result.Setting) *float64) string {
	if v.alone() {
		return in.of(value(orZero(level.Stock)))
	}
	return in.pair(value(orZero(level.Stock)), value(orZero(level.Patched)))
}

// valueRow is a row of values, without their change.
func (v Variant) valueRow(name string, in unit, value func(*result.Setting) *float64) measure {
	return measure{name: name, value: func(level *result.Cell) cell { return lines(v.values(level, in, value)) }}
}

// metricRows have the values of each metric, and their change if there are two sides.
func (v Variant) metricRows(metrics ...comparedMetric) []measure {
	return each(metrics, func(metric comparedMetric) measure {
		return measure{name: metric.name, expected: metric.expected,
			value: func(level *result.Cell) cell { return v.comparedCell(level, metric) }}
	})
}

func (v Variant) levels() section {
	notes := []string{"Brackets hold 95% intervals. KL, latencies and sensors are means."}
	return section{Title: "All figures", rank: figures, Notes: notes}.
		byLevel("stock → patched", v.Result.Cells, slices.Concat(v.numericsMeasures(), v.speedMeasures()))
}

var speedTones = map[result.Speed]tone{result.Faster: good, result.Slower: bad}

func speedWords(label result.Speed) string {
	switch label {
	case result.Unclear:
		return "too noisy"
	case result.NoMeasurableChange:
		return fmt.Sprintf("within %d%%", threshold.ToleratedLossPercent)
	case result.NoInterval:
		return "too few runs"
	default:
		return words(label)
	}
}

// judgesSpeed goes by the labels too, since --speed=false is part of the policy and not of the result.
func (v Variant) judgesSpeed() bool {
	return v.Result.Design.NotJudged == "" && !slices.ContainsFunc(v.Result.Cells, func(level *result.Cell) bool {
		return !level.Supplement && v.labels(level).Speed == result.NotJudged
	})
}

func (v Variant) speedMeasures() []measure {
	measures := []measure{{name: "speed", heading: true, value: func(c *result.Cell) cell {
		return toned(speedTones[v.labels(c).Speed], speedWords(v.labels(c).Speed))
	}}}
	measures = slices.Concat(measures, v.metricRows(speeds...), v.metricRows(longestGap), v.metricRows(extras...),
		[]measure{{name: "failed requests", expected: true, value: failedRequests}}, v.metricRows(resources...))
	for _, sensor := range v.sampledSensors() {
		if sensor.headline {
			measures = append(measures, v.metricRows(comparedMetric{name: sensor.name, unit: sensor.unit,
				value: func(s *result.Setting) *float64 { return meanOf(s.Telemetry[sensor.file]) }})...)
		}
	}
	return measures
}

func (v Variant) comparedCell(level *result.Cell, metric comparedMetric) cell {
	if !v.alone() { // the table of one server has a row of its own for the prompt rate
		metric = metric.at(level)
	}
	return v.changeCell(level, metric.key).after(v.values(level, metric.unit, metric.value))
}

// changeCell gives no figure for a change whose interval includes 0: only the interval.
func (v Variant) changeCell(level *result.Cell, metric string) cell {
	change := level.Change(metric)
	switch {
	case change == nil || !finite(change.Percent):
		return cell{}
	case !v.judgesSpeed():
		return lines(signed(change.Percent) + "% (not judged)")
	case change.CI95 == nil:
		return lines(signed(change.Percent) + "% (" + speedWords(result.NoInterval) + ")")
	case v.labels(level).Speed == result.Unproven && !isMemory(comparedMetric{key: metric}):
		return lines(signed(change.Percent) + "% (" + speedWords(result.Unproven) + ")")
	case !change.Measurable():
		label := speedWords(result.Unclear)
		if change.Unchanged() {
			label = speedWords(result.NoMeasurableChange)
		}
		return lines(label, bracket(change.CI95, func(bound float64) string { return signed(bound) + "%" }))
	}
	tone := bad
	if isGain(metric, change.Percent) {
		tone = good
	}
	return toned(tone, signed(change.Percent)+"% "+bracket(change.CI95, signed))
}

func failedRequests(level *result.Cell) cell {
	stock, patched := orZero(level.Stock), orZero(level.Patched)
	failed := lines(counted.pair(asFloat(stock.Errors), asFloat(patched.Errors)))
	if *orZero(stock.Errors)+*orZero(patched.Errors) == 0 {
		return failed
	}
	failed.Tone = bad
	if stock.Requests != nil && *stock.Requests == *orZero(patched.Requests) {
		failed.Lines[0] += " of " + strconv.Itoa(*stock.Requests)
	}
	return failed
}

// overviews have one row a level, with the few figures that the verdict rests on. The terminal's has one line a row.
func (v Variant) overviews() []section {
	build := func(rank rank, compared func(*result.Cell, comparedMetric) cell, notes ...string) section {
		head := []string{v.levelHeading(), "results", "KL", throughput.name, latencies[1].name}
		grid := &table{Head: head, keys: 1, Stack: true}
		for _, level := range v.Result.Cells {
			grid.addCells(lines(levelName(level)), v.resultsCell(level), lines(klText(klOf(level))),
				compared(level, throughput), compared(level, latencies[1]))
		}
		if !v.judgesSpeed() { // the timings would be taken for a finding
			grid, notes = grid.columns([]int{1, 2}), nil
		}
		return section{Title: "By " + v.levelHeading(), rank: rank, Table: grid.withoutEmptyColumns(), Notes: notes}
	}
	return []section{
		build(overview, v.comparedCell, "Values are stock → patched. Brackets hold 95% intervals."),
		build(terminalOverview, v.briefCell),
	}
}

// briefCell has the two values and the change, without its interval.
func (v Variant) briefCell(level *result.Cell, metric comparedMetric) cell {
	full := v.comparedCell(level, metric)
	switch {
	case len(full.Lines) < 2:
		return full
	case full.Tone != "":
		return toned(full.Tone, full.Lines[0]+", "+rounded(level.Change(metric.at(level).key).Percent))
	}
	return lines(full.Lines[0] + ", " + full.Lines[1])
}
