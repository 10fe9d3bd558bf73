package compare

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/timing"
)

// setting measures one side's runs of a cell, and each sampling unit among them.
func (s *capturedSide) setting(runs []*timing.Run) (*Setting, samples) {
	whole := wholeRuns(runs)
	setting, totals := s.summarise(whole)
	setting.countFailures(runs)
	setting.addDetails(whole)
	setting.Attainment, setting.Traffic = s.attainment(whole), s.newTraffic(whole, setting.TTFTS)
	if setting.Traffic != nil {
		// It has no set number of streams, and its first tokens wait for the queue as much as for prefill.
		setting.SummedDecodeTokensS, setting.PrefillTokensS = nil, nil
	}
	setting.Latencies = percentilesOf(map[string][]float64{
		MetricE2E: totals.E2ES, MetricTTFT: totals.TTFTS, MetricTPOT: totals.TPOTS,
	})

	sampled := s.sampleRuns(whole)
	setting.PerRun = map[string][]float64{}
	for metric, sample := range sampled {
		setting.PerRun[metric] = sample.runs.Values
	}
	setting.RunOutputTokensS = append([]float64{}, setting.PerRun[MetricThroughput]...)
	var luck map[string]float64
	allowance := hasFewUnits(s.Capture)
	if allowance {
		luck = s.luckOfArrivals(whole)
	}
	setting.estimatePercentiles(sampled, s.Schedule.Looks, allowance, luck)
	return setting, sampled
}

// summarise computes the figures that are compared between sides.
func (s *capturedSide) summarise(runs []*timing.Run) (*Setting, timing.Totals) {
	setting, totals := &Setting{Resources: newResources(s.sampled(runs))}, timing.Total(runs)
	if len(runs) == 0 {
		return setting, totals
	}
	setting.WallS, setting.CompletedRequestsS = new(totals.WallS), new(float64(len(totals.E2ES))/totals.WallS)
	setting.InputTokens, setting.OutputTokens = totals.Input.IfAllKnown(), totals.Output.IfAllKnown()
	setting.CachedTokens = totals.Cached.IfAnyKnown()
	if setting.OutputTokens != nil {
		setting.AggregateOutputTokensS = new(float64(*setting.OutputTokens) / totals.WallS)
	}
	setting.E2ES, setting.TTFTS = stat.Describe(totals.E2ES), stat.Describe(totals.TTFTS)
	setting.TPOTS, setting.PrefillByLength = stat.Describe(totals.TPOTS), prefillByLength(totals.Prompts)
	setting.LongestGapS = stat.Describe(totals.LongestGapsS)
	if s.slo != (SLO{}) {
		setting.GoodputRequestsS = new(0.0)
		for _, run := range runs {
			*setting.GoodputRequestsS += run.Within(timing.SLO(s.slo), 1).Sum / totals.WallS
		}
	}
	return setting, totals
}

// percentilesOf reduces each sample that has values to its percentiles.
func percentilesOf(samples map[string][]float64) map[string][]float64 {
	percentiles := map[string][]float64{}
	for metric, values := range samples {
		if len(values) > 0 {
			percentiles[metric] = stat.Percentiles(values)
		}
	}
	return percentiles
}

// estimatePercentiles gives each latency percentile an interval, from how its units vary or else from the allowance.
// The allowance between runs is at least the metric's entry in luck, which comes from luckOfArrivals.
func (s *Setting) estimatePercentiles(sampled samples, looks int, allowance bool, luck map[string]float64) {
	s.Percentiles = map[string]*Estimate{}
	for metric, figure := range s.figures() {
		if figure != nil && isPercentile(metric) {
			sample := sampled[metric].reaching(*figure)
			spread := stat.GeometricMean(sample.units)
			if allowed := allowanceFor(metric); allowance {
				allowed.BetweenRuns = max(allowed.BetweenRuns, luck[metric])
				spread = allowed.Mean(sample.runs)
			}
			spread.Looks = looks
			s.Percentiles[metric] = newEstimate(*figure, max(len(sample.units), 1), spread)
		}
	}
}

func (s *Setting) countFailures(runs []*timing.Run) {
	requests, errors := 0, 0
	for _, run := range runs {
		for _, answer := range run.Answers() {
			requests++
			failure := answer.Failure
			if failure == nil {
				continue
			}
			errors++
			row := slices.IndexFunc(s.Failures, func(row FailureRow) bool { return row.Kind == failure.Kind })
			if row < 0 {
				row = len(s.Failures)
				s.Failures = append(s.Failures,
					FailureRow{Kind: failure.Kind, Request: answer.Request, Message: failure.Message})
			}
			s.Failures[row].Count++
		}
	}
	if requests > 0 {
		s.Requests, s.Errors, s.ErrorRate = &requests, &errors, new(float64(errors)/float64(requests))
	}
}

// addDetails computes the figures that describe one side only.
func (s *Setting) addDetails(runs []*timing.Run) {
	if len(runs) == 0 {
		return
	}
	details := timing.Detail(runs)
	s.PeakConcurrency, s.Counters = new(details.PeakConcurrency), details.Counters
	if details.Reasoned {
		s.ReasoningTokens, s.VisibleS = details.Reasoning.IfAllKnown(), stat.Describe(details.VisibleS)
	}
	if s.ReasoningTokens != nil && s.OutputTokens != nil {
		s.AnswerTokens = new(*s.OutputTokens - *s.ReasoningTokens)
	}
	if drafted := s.Counters[record.CounterDraftTokens]; drafted > 0 {
		s.DraftAcceptance = new(s.Counters[record.CounterDraftAccepted] / drafted)
	}
	s.DecodeS, s.ITLS = stat.Describe(details.DecodeS), stat.Describe(details.GapsS)
	s.OutputTokensS, s.DecodeTokensS = stat.Describe(details.OutputTokensS), stat.Describe(details.DecodeTokensS)
	if s.DecodeTokensS != nil {
		s.SummedDecodeTokensS = new(*s.DecodeTokensS.Mean * float64(runs[0].Pass.Level))
	}
	if s.InputTokens != nil && s.TTFTS != nil && s.TTFTS.N == s.E2ES.N && *s.TTFTS.Mean > 0 {
		s.PrefillTokensS = new(float64(*s.InputTokens) / (*s.TTFTS.Mean * float64(s.TTFTS.N)))
	}
	s.TimeToTokenS = map[string]*Distribution{}
	for n, times := range details.TimeToTokenS {
		s.TimeToTokenS[n] = stat.Describe(times)
	}
	for _, wave := range details.Waves {
		s.Waves = append(s.Waves, Wave(wave))
	}
	s.describeWaves()
	if len(runs) > 1 {
		s.DistinctOutputs = stat.Describe(details.DistinctOutputs)
	}
}

func (s *Setting) describeWaves() {
	var rates []float64
	for _, wave := range s.Waves {
		rates = append(rates, wave.OutputTokensS)
	}
	s.WaveTokensS = stat.Describe(rates)
}
