package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// measure is a row of a table that has a column per level.
type measure struct {
	name    string
	heading bool
	// expected rows are named as not measured when no level has them. The others just drop out.
	expected bool
	value    func(*compare.Cell) cell
}

func levelSection(title, corner string, levels []*compare.Cell, measures []measure) section {
	grid := &table{Head: []string{corner}, Keys: 1, Level: true}
	for _, level := range levels {
		grid.Head = append(grid.Head, level.Name())
	}
	var missing []string
	for _, measure := range measures {
		cells := []cell{lines(measure.name)}
		for _, level := range levels {
			cells = append(cells, measure.value(level))
		}
		if measure.heading || slices.ContainsFunc(cells[1:], func(c cell) bool { return len(c.Lines) > 0 }) {
			grid.Rows = append(grid.Rows, row{cells, measure.heading})
		} else if measure.expected {
			missing = append(missing, measure.name)
		}
	}
	figures := section{Title: title, Rank: figures}
	if len(levels) > 0 {
		figures.Table = grid
	}
	if len(missing) > 0 {
		figures.Notes = []string{"Not measured: " + strings.Join(missing, "; ") + "."}
	}
	return figures
}

func (v Variant) levels() section {
	measures := slices.Concat(v.numericsMeasures(), v.speedMeasures())
	all := levelSection("All figures", "stock → patched", v.Result.Cells, measures)
	all.Notes = append([]string{"Brackets hold 95% intervals. KL, latencies and sensors are means."}, all.Notes...)
	return all
}

var speedTones = map[gate.Speed]tone{gate.Faster: good, gate.Slower: bad}

func speedWords(label gate.Speed) string {
	switch label {
	case gate.Unclear:
		return "too noisy"
	case gate.NoMeasurableChange:
		return fmt.Sprintf("within %d%%", threshold.ToleratedLossPercent)
	case gate.NoInterval:
		return "too few runs"
	default:
		return words(label)
	}
}

// judgesSpeed goes by the labels too, since --speed=false is part of the policy and not of the result.
func (v Variant) judgesSpeed() bool {
	return v.Result.Design.NotJudged == "" && !slices.ContainsFunc(v.Result.Cells, func(level *compare.Cell) bool {
		return !level.Supplement && v.labels(level).Speed == gate.NotJudged
	})
}

// comparedMetric is a figure that both sides have and that compare may give a change for.
type comparedMetric struct {
	name     string
	key      string // in Comparison.Changes
	unit     unit
	expected bool
	value    func(*compare.Setting) *float64
}

var (
	throughput = comparedMetric{"throughput", compare.MetricThroughput, tokenRate, true,
		func(s *compare.Setting) *float64 { return s.AggregateOutputTokensS }}
	latencies = []comparedMetric{
		{"end-to-end latency", compare.MetricE2E, seconds, true,
			func(s *compare.Setting) *float64 { return meanOf(s.E2ES) }},
		{"time to first token", compare.MetricTTFT, seconds, true,
			func(s *compare.Setting) *float64 { return meanOf(s.TTFTS) }},
		{"time per output token", compare.MetricTPOT, seconds, true,
			func(s *compare.Setting) *float64 { return meanOf(s.TPOTS) }},
	}
	speeds     = append([]comparedMetric{throughput}, latencies...)
	longestGap = comparedMetric{"longest gap in an answer", compare.MetricGap, seconds, false,
		func(s *compare.Setting) *float64 { return meanOf(s.LongestGapS) }}
	// These apply only to a model that reasons, or to a server that speculates.
	extras = []comparedMetric{
		{"time to first visible token", "", seconds, false, func(s *compare.Setting) *float64 {
			return meanOf(s.VisibleS)
		}},
		{"reasoning tokens", "", counted, false, func(s *compare.Setting) *float64 {
			return asFloat(s.ReasoningTokens)
		}},
		{"answer tokens", "", counted, false, func(s *compare.Setting) *float64 { return asFloat(s.AnswerTokens) }},
		{"drafts accepted", "", fraction, false, func(s *compare.Setting) *float64 { return s.DraftAcceptance }},
	}
	energy = comparedMetric{"energy per token", compare.MetricEnergy, joules, false,
		func(s *compare.Setting) *float64 { return s.EnergyJPerOutputToken }}
	resources = []comparedMetric{
		{"peak VRAM", compare.MetricVRAM, gibibytes, true,
			func(s *compare.Setting) *float64 { return s.PeakVRAMBytes }},
		{"peak process VRAM", "", gibibytes, false,
			func(s *compare.Setting) *float64 { return s.PeakProcessVRAMBytes }},
		{"peak GTT", "", gibibytes, false, func(s *compare.Setting) *float64 { return s.PeakGTTBytes }},
		{"peak host memory", compare.MetricHostMemory, gibibytes, false,
			func(s *compare.Setting) *float64 { return s.PeakHostMemoryBytes }},
		energy,
	}
)

func (v Variant) speedMeasures() []measure {
	compared := func(metrics ...comparedMetric) (measures []measure) {
		for _, metric := range metrics {
			measures = append(measures, measure{name: metric.name, expected: metric.expected,
				value: func(c *compare.Cell) cell { return v.comparedCell(c, metric) }})
		}
		return measures
	}
	measures := []measure{{name: "speed", heading: true, value: func(c *compare.Cell) cell {
		return toned(speedTones[v.labels(c).Speed], speedWords(v.labels(c).Speed))
	}}}
	measures = slices.Concat(measures, compared(throughput), compared(latencies...), compared(longestGap),
		compared(extras...),
		[]measure{{name: "failed requests", expected: true, value: failedRequests}}, compared(resources...))
	for _, sensor := range v.sampledSensors() {
		if sensor.headline {
			measures = append(measures, compared(comparedMetric{name: sensor.name, unit: sensor.unit,
				value: func(s *compare.Setting) *float64 { return meanOf(s.Telemetry[sensor.file]) }})...)
		}
	}
	return measures
}

// promptRate is the throughput of a test that generates nothing, such as llama-bench's pp512. All its requests have
// the same prompt, so their rate changes as that of the prompt tokens does.
var promptRate = comparedMetric{
	name: "prompt throughput", key: compare.MetricRequestRate, unit: unit{symbol: "prompt tok/s", per: 1, digits: 4},
	value: func(s *compare.Setting) *float64 { return s.PrefillTokensS },
}

// at is the metric as it applies to a level.
func (m comparedMetric) at(level *compare.Cell) comparedMetric {
	if stock := orZero(level.Stock); m.key == throughput.key && stock.AggregateOutputTokensS == nil &&
		stock.WallS == nil && stock.PrefillTokensS != nil {
		return promptRate
	}
	return m
}

func (v Variant) comparedCell(level *compare.Cell, metric comparedMetric) cell {
	metric = metric.at(level)
	values := metric.unit.pair(metric.value(orZero(level.Stock)), metric.value(orZero(level.Patched)))
	change := v.changeCell(level, metric.key)
	return toned(change.Tone, append([]string{values}, change.Lines...)...)
}

// changeCell gives no figure for a change whose interval includes 0: only the interval.
func (v Variant) changeCell(level *compare.Cell, metric string) cell {
	change := orZero(level.Comparison).Changes[metric]
	switch {
	case change == nil || !finite(change.Percent):
		return cell{}
	case !v.judgesSpeed():
		return lines(signed(change.Percent) + "% (not judged)")
	case change.CI95 == nil:
		return lines(signed(change.Percent) + "% (" + speedWords(gate.NoInterval) + ")")
	case !change.Measurable():
		label := speedWords(gate.Unclear)
		if lookup.Unchanged(change) {
			label = speedWords(gate.NoMeasurableChange)
		}
		return lines(label, bracket(change.CI95, func(bound float64) string { return signed(bound) + "%" }))
	}
	tone := bad
	if isGain(metric, change.Percent) {
		tone = good
	}
	return toned(tone, signed(change.Percent)+"% "+bracket(change.CI95, signed))
}

func failedRequests(level *compare.Cell) cell {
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
	build := func(rank rank, compared func(*compare.Cell, comparedMetric) cell, notes ...string) section {
		head := []string{v.levelHeading(), "results", "KL", throughput.name, latencies[1].name}
		grid := &table{Head: head, Keys: 1, Stack: true}
		for _, level := range v.Result.Cells {
			grid.addCells(lines(levelName(level)), v.resultsCell(level), lines(klText(klOf(level))),
				compared(level, throughput), compared(level, latencies[1]))
		}
		if !v.judgesSpeed() { // the timings would be taken for a finding
			grid, notes = grid.columns([]int{1, 2}), nil
		}
		return section{Title: "By " + v.levelHeading(), Rank: rank, Table: grid.withoutEmptyColumns(), Notes: notes}
	}
	return []section{
		build(overview, v.comparedCell, "Values are stock → patched. Brackets hold 95% intervals."),
		build(terminalOverview, v.briefCell),
	}
}

// briefCell has the two values and the change, without its interval.
func (v Variant) briefCell(level *compare.Cell, metric comparedMetric) cell {
	full := v.comparedCell(level, metric)
	switch {
	case len(full.Lines) < 2:
		return full
	case full.Tone != "":
		return toned(full.Tone, full.Lines[0]+", "+rounded(lookup.Change(level, metric.at(level).key).Percent))
	}
	return lines(full.Lines[0] + ", " + full.Lines[1])
}

func latencyOf(setting *compare.Setting, metric string) *compare.Distribution {
	return orZero(map[string]*compare.Distribution{
		compare.MetricE2E: setting.E2ES, compare.MetricTTFT: setting.TTFTS, compare.MetricTPOT: setting.TPOTS,
		compare.MetricGap: setting.LongestGapS,
	}[metric])
}
