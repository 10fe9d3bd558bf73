package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/lookup"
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
	all := levelSection("All figures", "stock → patched", v.Result.Cells, slices.Concat(v.numericsMeasures(), v.speedMeasures()))
	all.Notes = append([]string{"Brackets hold 95% intervals. KL is in nats per token. Latencies and sensors are means."}, all.Notes...)
	return all
}

var numericsTones = map[gate.Numerics]tone{
	gate.Identical: good, gate.SameText: good, gate.WithinNoise: good, gate.WithinTolerance: good,
	gate.NumericsUndecided: unsure, gate.Different: bad,
}

var speedTones = map[gate.Speed]tone{gate.Faster: good, gate.Slower: bad}

func numericsCell(label gate.Numerics) cell { return toned(numericsTones[label], numericsWords(label)) }

func (v Variant) numericsMeasures() []measure {
	return []measure{
		{name: "numerics", heading: true, value: func(c *compare.Cell) cell { return numericsCell(v.labels(c).Numerics) }},
		{name: "observed KL", expected: true, value: func(c *compare.Cell) cell { return klCell(orZero(c.Comparison).ObservedKL) }},
		{name: "stock's own noise", expected: true, value: func(c *compare.Cell) cell {
			return lines(number(wholeOf(orZero(lookup.MainView(c))).Noise))
		}},
		{name: "margin", value: func(c *compare.Cell) cell { return lines(number(v.labels(c).Margin)) }},
		{name: "KL from the reference", value: func(c *compare.Cell) cell {
			reference := orZero(c.Comparison).Reference
			if reference == nil {
				return cell{}
			}
			return lines(number(&reference.StockKL)+" → "+number(&reference.PatchedKL),
				named("excess", number(&reference.ExcessKL)), bracket(reference.ExcessKLCI95, short))
		}},
		{name: "prompts added in doubt", value: func(c *compare.Cell) cell {
			if slices.ContainsFunc(v.Result.Cells, func(c *compare.Cell) bool { return evidenceOf(c).AddedPrompts > 0 }) {
				return lines(strconv.Itoa(evidenceOf(c).AddedPrompts))
			}
			return cell{}
		}},
		{name: "identical requests", expected: true, value: identicalRequests},
		{name: "same text", value: func(c *compare.Cell) cell {
			if evidence := evidenceOf(c); v.Result.TextOnly && evidence.UsablePairs > 0 {
				return lines(fmt.Sprintf("%d of %d", evidence.SameTextPairs, evidence.UsablePairs))
			}
			return cell{}
		}},
		{name: "common prefix, tokens", expected: true, value: func(c *compare.Cell) cell {
			prefix := orZero(orZero(c.Comparison).CommonPrefixTokens)
			return lines(joinKnown(", ", named("mean", number(prefix.Mean)), named("min", number(prefix.Min))))
		}},
		{name: "logprob difference", expected: true, value: func(c *compare.Cell) cell {
			difference := orZero(orZero(c.Comparison).CommonPrefixLogprobAbsDif)
			if known(difference.Max) && *difference.Max == 0 {
				return lines("0")
			}
			return lines(named("mean", number(difference.Mean)), named("max", number(difference.Max)))
		}},
		{name: "top-1 agreement", expected: true, value: func(c *compare.Cell) cell {
			return lines(share(orZero(lookup.MainView(c)).Top1Agreement))
		}},
		{name: "distinct outputs", value: func(c *compare.Cell) cell {
			text := counted.pair(meanOf(orZero(c.Stock).DistinctOutputs), meanOf(orZero(c.Patched).DistinctOutputs))
			if text == "" {
				return cell{}
			}
			return lines(text + " a prompt")
		}},
		{name: "positions scored", value: coverage},
	}
}

func klCell(observed *compare.ObservedKL) cell {
	switch {
	case observed == nil || observed.Positions == 0:
		return cell{}
	case observed.Mean == 0:
		return lines("0")
	}
	return lines(number(&observed.Mean), bracket(observed.CI95, short))
}

func identicalRequests(level *compare.Cell) cell {
	comparison := orZero(level.Comparison)
	pairs := orZero(comparison.CommonPrefixTokens).N
	if comparison.Evidence != nil {
		pairs = comparison.Evidence.UsablePairs
	}
	if comparison.IdenticalRequests == nil || pairs == 0 {
		return lines(count(comparison.IdenticalRequests))
	}
	return lines(fmt.Sprintf("%d of %d", *comparison.IdenticalRequests, pairs))
}

func coverage(level *compare.Cell) cell {
	var views []string
	for _, view := range evidenceOf(level).Views {
		views = append(views, named(string(view.Name), share(&view.Coverage)))
	}
	return lines(views...)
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
		{"end-to-end latency", compare.MetricE2E, seconds, true, func(s *compare.Setting) *float64 { return meanOf(s.E2ES) }},
		{"time to first token", compare.MetricTTFT, seconds, true, func(s *compare.Setting) *float64 { return meanOf(s.TTFTS) }},
		{"time per output token", compare.MetricTPOT, seconds, true, func(s *compare.Setting) *float64 { return meanOf(s.TPOTS) }},
	}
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
	energy    = comparedMetric{"energy per token", compare.MetricEnergy, joules, false, func(s *compare.Setting) *float64 { return s.EnergyJPerOutputToken }}
	resources = []comparedMetric{
		{"peak VRAM", compare.MetricVRAM, gibibytes, true, func(s *compare.Setting) *float64 { return s.PeakVRAMBytes }},
		{"peak process VRAM", "", gibibytes, false, func(s *compare.Setting) *float64 { return s.PeakProcessVRAMBytes }},
		{"peak GTT", "", gibibytes, false, func(s *compare.Setting) *float64 { return s.PeakGTTBytes }},
		{"peak host memory", compare.MetricHostMemory, gibibytes, false, func(s *compare.Setting) *float64 { return s.PeakHostMemoryBytes }},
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
		return toned(speedTones[v.labels(c).Speed], words(v.labels(c).Speed))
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

func (v Variant) comparedCell(level *compare.Cell, metric comparedMetric) cell {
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
	case v.Result.Design.NotJudged != "" || v.labels(level).Speed == gate.NotJudged && !level.Supplement:
		return lines(signed(change.Percent) + "% (not judged)")
	case change.CI95 == nil:
		return lines(signed(change.Percent) + "% (no interval)")
	case !change.Measurable():
		label := words(gate.Unclear)
		if lookup.Unchanged(change) {
			label = words(gate.NoMeasurableChange)
		}
		return lines(label, bracket(change.CI95, func(bound float64) string { return signed(bound) + "%" }))
	}
	tone := bad
	if (change.Percent > 0) == (metric == compare.MetricThroughput || metric == compare.MetricGoodput) {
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

// overview has one row a level, with the few figures that the verdict rests on.
func (v Variant) overview() section {
	head := []string{v.levelHeading(), "numerics", "observed KL", "margin", "throughput", "end-to-end latency"}
	grid := &table{Head: head, Keys: 1, Stack: true}
	for _, level := range v.Result.Cells {
		labels := v.labels(level)
		grid.addCells(lines(levelName(level)), numericsCell(labels.Numerics), klCell(orZero(level.Comparison).ObservedKL),
			lines(number(labels.Margin)), v.comparedCell(level, throughput), v.comparedCell(level, latencies[0]))
	}
	return section{Title: "By " + v.levelHeading(), Rank: overview, Table: grid,
		Notes: []string{"Values are stock → patched. Brackets hold 95% intervals. KL and its margin are in nats per token."}}
}
