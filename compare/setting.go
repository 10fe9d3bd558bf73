package compare

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/timing"
)

// setting measures one side's runs of a cell, and each sampling unit among them.
func (s *capturedSide) setting(runs []*timing.Run) (*Setting, unitValues) {
	whole := wholeRuns(runs)
	setting, totals := s.summarise(whole)
	setting.countFailures(runs)
	setting.addDetails(whole)
	setting.Latencies = percentilesOf(map[string][]float64{
		MetricE2E: totals.E2ES, MetricTTFT: totals.TTFTS, MetricTPOT: totals.TPOTS,
	})

	perRun := s.valuesPerUnit(slices.Collect(slices.Chunk(whole, 1)))
	units := perRun
	if s.Schedule.Managed {
		units = s.valuesPerUnit(byStart(whole))
	}
	setting.PerRun, setting.RunOutputTokensS = perRun, append([]float64{}, perRun[MetricThroughput]...)
	setting.estimatePercentiles(units, s.Schedule.Looks)
	return setting, units
}

// byStart groups runs by the server start that served them. Runs within one start share its autotuning,
// so they are not independent.
func byStart(runs []*timing.Run) (groups [][]*timing.Run) {
	starts := map[int][]*timing.Run{}
	for _, run := range runs {
		starts[run.Pass.Start] = append(starts[run.Pass.Start], run)
	}
	for _, start := range slices.Sorted(maps.Keys(starts)) {
		groups = append(groups, starts[start])
	}
	return groups
}

func (s *capturedSide) valuesPerUnit(units [][]*timing.Run) unitValues {
	values := unitValues{}
	for _, unit := range units {
		setting, _ := s.summarise(unit)
		for metric, figure := range setting.figures() {
			if figure != nil {
				values[metric] = append(values[metric], *figure)
			}
		}
	}
	return values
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
	setting.TPOTS = stat.Describe(totals.TPOTS)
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

// estimatePercentiles gives each latency percentile an interval, where it has a value for several units.
func (s *Setting) estimatePercentiles(units unitValues, looks int) {
	s.Percentiles = map[string]*Estimate{}
	for metric, figure := range s.figures() {
		if figure != nil && strings.Contains(metric, "_p") && metric != MetricEnergy {
			spread := stat.GeometricMean(stat.Reaching(units[metric], *figure))
			spread.Looks = looks
			s.Percentiles[metric] = newEstimate(*figure, max(len(units[metric]), 1), spread)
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
				s.Failures = append(s.Failures, FailureRow{Kind: failure.Kind, Request: answer.Request, Message: failure.Message})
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
