package report

import "github.com/inferpair/inferpair/compare/result"

// comparedMetric is a figure that both sides have and that compare may give a change for.
type comparedMetric struct {
	name     string
	key      string // in Comparison.Changes
	unit     unit
	expected bool // a table says so if no level has it
	value    func(*result.Setting) *float64
}

func meanLatency(name, key string, expected bool) comparedMetric {
	return comparedMetric{name, key, seconds, expected,
		func(s *result.Setting) *float64 { return latencyOf(s, key).Mean }}
}

var (
	throughput = comparedMetric{"throughput", result.MetricThroughput, tokenRate, true,
		func(s *result.Setting) *float64 { return s.AggregateOutputTokensS }}
	goodput = comparedMetric{"goodput", result.MetricGoodput, requestRate, false,
		func(s *result.Setting) *float64 { return s.GoodputRequestsS }}
	latencies = []comparedMetric{
		meanLatency("end-to-end latency", result.MetricE2E, true),
		meanLatency("time to first token", result.MetricTTFT, true),
		meanLatency("time per output token", result.MetricTPOT, true),
	}
	longestGap = meanLatency("longest gap in an answer", result.MetricGap, false)
	speeds     = append([]comparedMetric{throughput}, latencies...)
	// These apply only to a model that reasons, or to a server that speculates.
	extras = []comparedMetric{
		{"time to first visible token", "", seconds, false,
			func(s *result.Setting) *float64 { return meanOf(s.VisibleS) }},
		{"reasoning tokens", "", counted, false,
			func(s *result.Setting) *float64 { return asFloat(s.ReasoningTokens) }},
		{"answer tokens", "", counted, false, func(s *result.Setting) *float64 { return asFloat(s.AnswerTokens) }},
		{"drafts accepted", "", fraction, false, func(s *result.Setting) *float64 { return s.DraftAcceptance }},
	}
	energy = comparedMetric{"energy per token", result.MetricEnergy, joules, false,
		func(s *result.Setting) *float64 { return s.EnergyJPerOutputToken }}
	resources = []comparedMetric{
		{"peak VRAM", result.MetricVRAM, gibibytes, true,
			func(s *result.Setting) *float64 { return s.PeakVRAMBytes }},
		{"peak process VRAM", "", gibibytes, false,
			func(s *result.Setting) *float64 { return s.PeakProcessVRAMBytes }},
		{"peak GTT", "", gibibytes, false, func(s *result.Setting) *float64 { return s.PeakGTTBytes }},
		{"peak host memory", result.MetricHostMemory, gibibytes, false,
			func(s *result.Setting) *float64 { return s.PeakHostMemoryBytes }},
		energy,
	}
	memories = where(resources, isMemory)
)

func isMemory(metric comparedMetric) bool {
	return metric.key == result.MetricVRAM || metric.key == result.MetricHostMemory
}

// promptRate is the throughput of a test that generates nothing, such as llama-bench's pp512. All its requests have
// the same prompt, so their rate changes as that of the prompt tokens does.
var promptRate = comparedMetric{
	name: "prompt throughput", key: result.MetricRequestRate, unit: unit{symbol: "prompt tok/s", per: 1, digits: 4},
	value: func(s *result.Setting) *float64 { return s.PrefillTokensS },
}

// at gives promptRate in place of throughput at a level that generates nothing.
func (m comparedMetric) at(level *result.Cell) comparedMetric {
	if stock := orZero(level.Stock); m.key == throughput.key && stock.AggregateOutputTokensS == nil &&
		stock.WallS == nil && stock.PrefillTokensS != nil {
		return promptRate
	}
	return m
}

func latencyOf(setting *result.Setting, metric string) *result.Distribution {
	return orZero(map[string]*result.Distribution{
		result.MetricE2E: setting.E2ES, result.MetricTTFT: setting.TTFTS, result.MetricTPOT: setting.TPOTS,
		result.MetricGap: setting.LongestGapS,
	}[metric])
}
