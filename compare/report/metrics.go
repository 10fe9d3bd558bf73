package report

import "github.com/inferpair/inferpair/compare"

// comparedMetric is a figure that both sides have and that compare may give a change for.
type comparedMetric struct {
	name     string
	key      string // in Comparison.Changes
	unit     unit
	expected bool // a table says so if no level has it
	value    func(*compare.Setting) *float64
}

func meanLatency(name, key string, expected bool) comparedMetric {
	return comparedMetric{name, key, seconds, expected,
		func(s *compare.Setting) *float64 { return latencyOf(s, key).Mean }}
}

var (
	throughput = comparedMetric{"throughput", compare.MetricThroughput, tokenRate, true,
		func(s *compare.Setting) *float64 { return s.AggregateOutputTokensS }}
	goodput = comparedMetric{"goodput", compare.MetricGoodput, requestRate, false,
		func(s *compare.Setting) *float64 { return s.GoodputRequestsS }}
	latencies = []comparedMetric{
		meanLatency("end-to-end latency", compare.MetricE2E, true),
		meanLatency("time to first token", compare.MetricTTFT, true),
		meanLatency("time per output token", compare.MetricTPOT, true),
	}
	longestGap = meanLatency("longest gap in an answer", compare.MetricGap, false)
	speeds     = append([]comparedMetric{throughput}, latencies...)
	// These apply only to a model that reasons, or to a server that speculates.
	extras = []comparedMetric{
		{"time to first visible token", "", seconds, false,
			func(s *compare.Setting) *float64 { return meanOf(s.VisibleS) }},
		{"reasoning tokens", "", counted, false,
			func(s *compare.Setting) *float64 { return asFloat(s.ReasoningTokens) }},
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
	memories = where(resources, isMemory)
)

func isMemory(metric comparedMetric) bool {
	return metric.key == compare.MetricVRAM || metric.key == compare.MetricHostMemory
}

// promptRate is the throughput of a test that generates nothing, such as llama-bench's pp512. All its requests have
// the same prompt, so their rate changes as that of the prompt tokens does.
var promptRate = comparedMetric{
	name: "prompt throughput", key: compare.MetricRequestRate, unit: unit{symbol: "prompt tok/s", per: 1, digits: 4},
	value: func(s *compare.Setting) *float64 { return s.PrefillTokensS },
}

// at gives promptRate in place of throughput at a level that generates nothing.
func (m comparedMetric) at(level *compare.Cell) comparedMetric {
	if stock := orZero(level.Stock); m.key == throughput.key && stock.AggregateOutputTokensS == nil &&
		stock.WallS == nil && stock.PrefillTokensS != nil {
		return promptRate
	}
	return m
}

func latencyOf(setting *compare.Setting, metric string) *compare.Distribution {
	return orZero(map[string]*compare.Distribution{
		compare.MetricE2E: setting.E2ES, compare.MetricTTFT: setting.TTFTS, compare.MetricTPOT: setting.TPOTS,
		compare.MetricGap: setting.LongestGapS,
	}[metric])
}
