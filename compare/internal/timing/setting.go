package timing

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/resources"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// setting measures the compared runs of a cell, and each sampling unit among them. Failures count in all its runs.
func (s *Side) setting(runs, compared []*timedRun) (*result.Setting, Samples) {
	whole := wholeRuns(compared)
	setting := s.summarise(whole)
	countFailures(setting, runs)
	addDetails(setting, whole)
	setting.Attainment, setting.Traffic = s.attainment(whole), s.newTraffic(whole, setting.TTFTS)
	if setting.Traffic != nil {
		// It has no set number of streams, and its first tokens wait for the queue as much as for prefill.
		setting.SummedDecodeTokensS, setting.PrefillTokensS = nil, nil
	}
	answers := successes(whole)
	setting.Latencies = PercentilesOf(map[string][]float64{
		result.MetricE2E: answers.values(e2e), result.MetricTTFT: answers.values(ttft),
		result.MetricTPOT: answers.values(tpot),
	})
	sampled := s.sampleRuns(whole)
	setting.PerRun = map[string][]float64{}
	for metric, sample := range sampled {
		setting.PerRun[metric] = sample.Runs.Values
	}
	setting.RunOutputTokensS = append([]float64{}, setting.PerRun[result.MetricThroughput]...)
	var luck map[string]float64
	allowance := hasFewUnits(s.Schedule.Managed, passesOf(whole))
	if allowance {
		luck = s.luckOfArrivals(whole)
	}
	EstimatePercentiles(setting, sampled, s.Schedule.Looks, allowance, luck)
	return setting, sampled
}

// summarise computes the figures that are compared between sides.
func (s *Side) summarise(runs []*timedRun) *result.Setting {
	setting, answers := &result.Setting{Resources: resources.Measure(sensorsOf(runs))}, successes(runs)
	if len(runs) == 0 {
		return setting
	}
	var wallS float64
	for _, run := range runs {
		wallS += run.pass.WallS
	}
	setting.WallS, setting.CompletedRequestsS = &wallS, new(float64(len(answers))/wallS)
	setting.InputTokens = answers.total(func(a *timedAnswer) *int { return a.PromptTokens })
	setting.OutputTokens = answers.total(func(a *timedAnswer) *int { return a.OutputTokens })
	for _, a := range answers {
		if a.cachedTokens != nil { // servers leave it out where it is 0
			setting.CachedTokens = new(stat.OrZero(setting.CachedTokens) + *a.cachedTokens)
		}
	}
	if setting.OutputTokens != nil {
		setting.AggregateOutputTokensS = new(float64(*setting.OutputTokens) / wallS)
	}
	setting.E2ES, setting.TTFTS, setting.TPOTS = answers.describe(e2e), answers.describe(ttft), answers.describe(tpot)
	setting.LongestGapS = answers.describe(func(a *timedAnswer) *float64 { return a.longestGapS })
	setting.PrefillByLength = prefillByLength(answers)
	if s.slo != (result.SLO{}) {
		setting.GoodputRequestsS = new(0.0)
		for _, run := range runs {
			*setting.GoodputRequestsS += run.within(s.slo, 1).Sum / wallS
		}
	}
	return setting
}

// PercentilesOf reduces each sample that has values to its percentiles.
func PercentilesOf(samples map[string][]float64) map[string][]float64 {
	percentiles := map[string][]float64{}
	for metric, values := range samples {
		if len(values) > 0 {
			percentiles[metric] = stat.Percentiles(values)
		}
	}
	return percentiles
}

func countFailures(s *result.Setting, runs []*timedRun) {
	requests, errors := 0, 0
	for _, run := range runs {
		for _, answer := range run.inOrder() {
			requests++
			failure := answer.failure
			if failure == nil {
				continue
			}
			errors++
			row := slices.IndexFunc(s.Failures, func(row result.FailureRow) bool { return row.Kind == failure.Kind })
			if row < 0 {
				row = len(s.Failures)
				s.Failures = append(s.Failures,
					result.FailureRow{Kind: failure.Kind, Request: answer.Request, Message: failure.Message})
			}
			s.Failures[row].Count++
		}
	}
	if requests > 0 {
		s.Requests, s.Errors, s.ErrorRate = &requests, &errors, new(float64(errors)/float64(requests))
	}
}

// addDetails computes the figures that describe one side only.
func addDetails(s *result.Setting, runs []*timedRun) {
	if len(runs) == 0 {
		return
	}
	var gapsS []float64
	fullest := runs[0]
	s.PeakConcurrency, s.Counters = new(0), map[string]float64{}
	for _, run := range runs {
		if peak := run.peakConcurrency(0, anyAnswer); peak > *s.PeakConcurrency {
			*s.PeakConcurrency, fullest = peak, run
		}
		gapsS, s.Waves = run.appendGapsS(gapsS), append(s.Waves, run.waves()...)
		run.addCounters(s.Counters)
		run.shareOutHits()
	}
	s.ITLS, s.WaveTokensS = stat.Describe(gapsS), DescribeWaves(s.Waves)
	if drafted := s.Counters[record.CounterDraftTokens]; drafted > 0 {
		s.DraftAcceptance = new(s.Counters[record.CounterDraftAccepted] / drafted)
	}
	answers := successes(runs)
	s.Together, s.CacheHits = fullest.together(*s.PeakConcurrency), cacheHitsOf(answers)
	if slices.ContainsFunc(answers, func(a *timedAnswer) bool { return a.reasoned }) {
		s.ReasoningTokens = answers.total(func(a *timedAnswer) *int { return a.reasoningTokens })
		s.VisibleS = answers.describe(func(a *timedAnswer) *float64 { return a.visibleS })
	}
	if s.ReasoningTokens != nil && s.OutputTokens != nil {
		s.AnswerTokens = new(*s.OutputTokens - *s.ReasoningTokens)
	}
	s.DecodeS = answers.describe(func(a *timedAnswer) *float64 { return a.decodeS })
	s.DecodeTokensS = answers.describe(func(a *timedAnswer) *float64 { return a.DecodeTokensS })
	s.OutputTokensS, s.TimeToTokenS = answers.describe(outputRate), TimesToToken(rowsOf(runs))
	if s.DecodeTokensS != nil {
		s.SummedDecodeTokensS = new(*s.DecodeTokensS.Mean * float64(runs[0].pass.Level))
	}
	if s.InputTokens != nil && s.TTFTS != nil && s.TTFTS.N == s.E2ES.N && *s.TTFTS.Mean > 0 {
		s.PrefillTokensS = new(float64(*s.InputTokens) / (*s.TTFTS.Mean * float64(s.TTFTS.N)))
	}
	if len(runs) > 1 {
		s.DistinctOutputs = answers.distinctOutputs()
	}
}

// addCounters adds how the server's counters grew. Where it has none for speculation, its answers may tell.
func (r *timedRun) addCounters(counters map[string]float64) {
	for name, growth := range r.pass.Counters {
		counters[name] += growth
	}
	for _, a := range r.answers {
		if _, counted := r.pass.Counters[record.CounterDraftTokens]; a.draft != nil && !counted {
			counters[record.CounterDraftTokens] += float64(a.draft.Tokens)
			counters[record.CounterDraftAccepted] += float64(a.draft.Accepted)
		}
	}
}
