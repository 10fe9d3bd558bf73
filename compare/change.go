package compare

// newComparison fills in the changes in speed and resources. Unevenness is timing.Unevenness, or 0.
func newComparison(stock, patched *Setting, before, after samples, design Design, unevenness float64) *Comparison {
	comparison := &Comparison{Changes: map[string]*Change{}}
	patchedFigures := patched.figures()
	for metric, figure := range stock.figures() {
		// A machine whose speed wanders within a run is taken to do so no less from one run to the next.
		allowed := allowanceFor(metric)
		allowed.BetweenRuns = max(allowed.BetweenRuns, unevenness)
		change := newChange(figure, patchedFigures[metric], before[metric], after[metric], design, allowed)
		if change != nil {
			comparison.Changes[metric] = change
		}
	}
	if change := comparison.Changes[MetricThroughput]; change != nil {
		comparison.ThroughputGainPercent, comparison.ThroughputGainPercentCI95 = &change.Percent, change.CI95
		was, stockShare := before[MetricThroughput].fresh()
		is, patchedShare := after[MetricThroughput].fresh()
		if design.Unit == "start" && was > 0 && is > 0 && stockShare != patchedShare {
			comparison.FreshGainPercent = new(100 * (is/was - 1))
		}
	}
	if change := comparison.Changes[MetricE2E]; change != nil {
		comparison.MeanLatencyChangePercent = &change.Percent
	}
	return comparison
}

// figures are the numbers of a setting that are compared between sides.
func (s *Setting) figures() map[string]*float64 {
	figures := map[string]*float64{
		MetricThroughput:  s.AggregateOutputTokensS,
		MetricRequestRate: s.CompletedRequestsS,
		MetricGoodput:     s.GoodputRequestsS,
		MetricEnergy:      s.EnergyJPerOutputToken,
		MetricVRAM:        s.PeakVRAMBytes,
		MetricHostMemory:  s.PeakHostMemoryBytes,
	}
	latencies := map[string]*Distribution{
		MetricE2E: s.E2ES, MetricTTFT: s.TTFTS, MetricTPOT: s.TPOTS, MetricGap: s.LongestGapS,
	}
	for metric, latency := range latencies {
		if latency == nil {
			continue
		}
		figures[metric] = latency.Mean
		figures[metric+"_p50"], figures[metric+"_p90"] = latency.P50, latency.P90
		figures[metric+"_p95"], figures[metric+"_p99"] = latency.P95, latency.P99
	}
	for _, prefill := range s.PrefillByLength {
		figures[prefill.Metric()] = &prefill.TTFTS
	}
	return figures
}
