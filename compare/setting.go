package compare

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/stat"
)

// setting measures one side's runs of a cell, and each sampling unit among them.
func (s *source) setting(runs []*timedRun) (*Setting, unitValues) {
	whole := wholeRuns(runs)
	setting, latencies := summarise(whole)
	setting.countFailures(runs)
	setting.addDetail(whole)
	setting.Latencies = map[string][]float64{}
	for metric, values := range latencies {
		if len(values) > 0 {
			setting.Latencies[metric] = stat.Percentiles(values)
		}
	}

	perRun := valuesPerUnit(slices.Collect(slices.Chunk(whole, 1)))
	units := perRun
	if s.Schedule.Managed {
		// Runs within one start share its autotuning, so they are not independent.
		byStart := map[int][]*timedRun{}
		for _, run := range whole {
			byStart[run.pass.Start] = append(byStart[run.pass.Start], run)
		}
		var groups [][]*timedRun
		for _, start := range slices.Sorted(maps.Keys(byStart)) {
			groups = append(groups, byStart[start])
		}
		units = valuesPerUnit(groups)
	}
	setting.PerRun, setting.RunOutputTokensS = perRun, append([]float64{}, perRun[MetricThroughput]...)
	setting.Percentiles = map[string]*Estimate{}
	for metric, figure := range setting.figures() {
		if figure != nil && strings.Contains(metric, "_p") && metric != MetricEnergy {
			spread := stat.GeometricMean(units[metric])
			spread.Looks = s.Schedule.Looks
			setting.Percentiles[metric] = newEstimate(*figure, len(units[metric]), spread)
		}
	}
	return setting, units
}

func valuesPerUnit(units [][]*timedRun) unitValues {
	values := unitValues{}
	for _, unit := range units {
		setting, _ := summarise(unit)
		for metric, figure := range setting.figures() {
			if figure != nil {
				values[metric] = append(values[metric], *figure)
			}
		}
	}
	return values
}

// summarise computes the figures that are compared between sides, and returns the latencies behind them.
func summarise(runs []*timedRun) (*Setting, map[string][]float64) {
	setting := &Setting{Resources: measureResources(sampledRuns(runs))}
	if len(runs) == 0 {
		return setting, nil
	}
	var wall float64
	var e2e, ttft, tpot []float64
	var input, output, cached total
	for _, run := range runs {
		wall += run.pass.WallS
		for _, t := range run.timings {
			if t.failure != nil {
				continue
			}
			input.add(t.PromptTokens)
			output.add(t.OutputTokens)
			cached.add(t.cachedTokens)
			e2e, ttft = append(e2e, *t.E2ES), appendMeasured(ttft, t.TTFTS)
			if t.TTFTS != nil && t.OutputTokens != nil && *t.OutputTokens > 1 {
				tpot = append(tpot, (*t.E2ES-*t.TTFTS)/float64(*t.OutputTokens-1))
			}
		}
	}
	setting.WallS, setting.CompletedRequestsS = &wall, new(float64(len(e2e))/wall)
	setting.InputTokens, setting.OutputTokens = input.ifAllKnown(), output.ifAllKnown()
	if cached.known > 0 { // servers leave the count out where it is 0
		setting.CachedTokens = &cached.sum
	}
	if setting.OutputTokens != nil {
		setting.AggregateOutputTokensS = new(float64(output.sum) / wall)
	}
	setting.E2ES, setting.TTFTS, setting.TPOTS = stat.Describe(e2e), stat.Describe(ttft), stat.Describe(tpot)
	return setting, map[string][]float64{MetricE2E: e2e, MetricTTFT: ttft, MetricTPOT: tpot}
}

// total is a sum of counts that a server may leave out.
type total struct{ sum, known, unknown int }

func (t *total) add(count *int) {
	if count == nil {
		t.unknown++
		return
	}
	t.sum += *count
	t.known++
}

func (t *total) ifAllKnown() *int {
	if t.known == 0 || t.unknown > 0 {
		return nil
	}
	return &t.sum
}

func (s *Setting) countFailures(runs []*timedRun) {
	requests, errors := 0, 0
	for _, run := range runs {
		requests += len(run.timings)
		for _, t := range run.timings {
			if t.failure == nil {
				continue
			}
			errors++
			row := slices.IndexFunc(s.Failures, func(row FailureRow) bool { return row.Kind == t.failure.Kind })
			if row < 0 {
				row = len(s.Failures)
				s.Failures = append(s.Failures, FailureRow{Kind: t.failure.Kind, Request: t.Request, Message: t.failure.Message})
			}
			s.Failures[row].Count++
		}
	}
	if requests > 0 {
		s.Requests, s.Errors, s.ErrorRate = &requests, &errors, new(float64(errors)/float64(requests))
	}
}

// addDetail computes the figures that describe one side only.
func (s *Setting) addDetail(runs []*timedRun) {
	if len(runs) == 0 {
		return
	}
	var decodes, rates, decodeRates, gaps, waveRates []float64
	toToken, texts := map[string][]float64{}, map[int]map[uint64]bool{}
	s.PeakConcurrency, s.Counters = new(0), map[string]float64{}
	for _, run := range runs {
		*s.PeakConcurrency = max(*s.PeakConcurrency, run.peakConcurrency())
		gaps, s.Waves = append(gaps, run.gapsS...), append(s.Waves, run.waves()...)
		for name, growth := range run.pass.Counters {
			s.Counters[name] += growth
		}
		for _, t := range run.timings {
			if t.failure != nil {
				continue
			}
			decodes, decodeRates = appendMeasured(decodes, t.decodeS), appendMeasured(decodeRates, t.DecodeTokensS)
			if t.OutputTokens != nil {
				rates = append(rates, float64(*t.OutputTokens) / *t.E2ES)
			}
			for n, at := range t.TimeToTokenS {
				toToken[n] = append(toToken[n], at)
			}
			if texts[t.request.index] == nil {
				texts[t.request.index] = map[uint64]bool{}
			}
			texts[t.request.index][t.textHash] = true
		}
	}
	s.DecodeS, s.ITLS = stat.Describe(decodes), stat.Describe(gaps)
	s.OutputTokensS, s.DecodeTokensS = stat.Describe(rates), stat.Describe(decodeRates)
	if s.DecodeTokensS != nil {
		s.SummedDecodeTokensS = new(*s.DecodeTokensS.Mean * float64(runs[0].pass.Level))
	}
	if s.InputTokens != nil && s.TTFTS != nil && s.TTFTS.N == s.E2ES.N && *s.TTFTS.Mean > 0 {
		s.PrefillTokensS = new(float64(*s.InputTokens) / (*s.TTFTS.Mean * float64(s.TTFTS.N)))
	}
	s.TimeToTokenS = map[string]*Distribution{}
	for n, times := range toToken {
		s.TimeToTokenS[n] = stat.Describe(times)
	}
	var distinct []float64
	for _, seen := range texts {
		distinct = append(distinct, float64(len(seen)))
	}
	for _, wave := range s.Waves {
		waveRates = append(waveRates, wave.OutputTokensS)
	}
	s.WaveTokensS = stat.Describe(waveRates)
	if len(runs) > 1 {
		s.DistinctOutputs = stat.Describe(distinct)
	}
}
