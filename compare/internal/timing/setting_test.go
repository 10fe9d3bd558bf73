package timing

import (
	"math"
	"reflect"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// streamed is an answer that is sent at a time, and gets a token at each of so many seconds after that.
func streamed(sentS float64, arrivalsS ...float64) *record.Response {
	r := &record.Response{SentS: sentS, E2ES: arrivalsS[len(arrivalsS)-1], PromptTokens: new(10), OutputTokens: new(len(arrivalsS))}
	for _, at := range arrivalsS {
		r.ArrivalsUS, r.EventTokens = append(r.ArrivalsUS, int64(math.Round(at*1e6))), append(r.EventTokens, 1)
	}
	return r
}

func runOf(wallS float64, responses ...*record.Response) *timedRun {
	run := &timedRun{pass: &record.Pass{PassKey: record.PassKey{Level: 2}, WallS: wallS}, nthToken: 2}
	for i, response := range responses {
		run.add(&source.Request{Index: i}, response)
	}
	return run
}

func settingOf(slo result.SLO, runs ...*timedRun) *result.Setting {
	setting, _ := (&Side{Source: &source.Source{Manifest: &record.Manifest{}}, slo: slo}).setting(runs, runs)
	return setting
}

func checkFigures(t *testing.T, figures map[string][2]float64) {
	t.Helper()
	for name, pair := range figures {
		if !(math.Abs(pair[0]-pair[1]) <= 1e-9) {
			t.Errorf("%s is %v, want %v", name, pair[0], pair[1])
		}
	}
}

func TestLatenciesArePooledOverAnswersAndRatesOverTime(t *testing.T) {
	failed := &record.Response{E2ES: 9, Error: &record.Failure{Kind: record.FailureServer, Message: "boom"}}
	cut := runOf(1, streamed(0, 50, 60))
	cut.pass.Cut = true
	s := settingOf(result.SLO{E2ES: 3.5},
		runOf(4, streamed(0, 1, 2, 3), streamed(0, 2, 4)), runOf(6, streamed(0, 3, 3.5, 5), failed), cut)
	checkFigures(t, map[string][2]float64{
		"mean e2e": {*s.E2ES.Mean, 4}, "median ttft": {*s.TTFTS.P50, 2}, "p90 ttft": {*s.TTFTS.P90, 2.8},
		"mean tpot": {*s.TPOTS.Mean, (1.0 + 2 + 1) / 3}, "mean gap": {*s.ITLS.Mean, (1 + 1 + 2 + 0.5 + 1.5) / 5},
		"longest gaps": {*s.LongestGapS.Mean, (1 + 2 + 1.5) / 3}, "second token": {*s.TimeToTokenS["2"].Mean, (2 + 4 + 3.5) / 3},
		"throughput": {*s.AggregateOutputTokensS, 8.0 / 10}, "first run": {s.RunOutputTokensS[0], 5.0 / 4},
		"second run": {s.RunOutputTokensS[1], 3.0 / 6}, "prefill": {*s.PrefillTokensS, 30.0 / 6},
		"error rate": {*s.ErrorRate, 1.0 / 5}, "at once": {float64(*s.PeakConcurrency), 2},
		"goodput": {*s.GoodputRequestsS, 1.0 / 10}, "attainment": {s.Attainment.Percent, 25},
	})
}

func TestACountThatOneAnswerLacksIsNotSummed(t *testing.T) {
	uncounted, cached := streamed(0, 1, 2), streamed(0, 1, 2)
	uncounted.OutputTokens, cached.CachedTokens = nil, new(4)
	s := settingOf(result.SLO{}, runOf(2, uncounted, cached))
	if s.OutputTokens != nil || s.AggregateOutputTokensS != nil || *s.InputTokens != 20 || *s.CachedTokens != 4 {
		t.Errorf("got %+v", s)
	}
}

func TestALateRequestIsTimedFromWhenItWasDue(t *testing.T) {
	late := streamed(5, 1, 2)
	late.LateS = new(0.5)
	s := settingOf(result.SLO{}, runOf(7, late))
	checkFigures(t, map[string][2]float64{"ttft": {*s.TTFTS.Mean, 1.5}, "e2e": {*s.E2ES.Mean, 2.5}, "tpot": {*s.TPOTS.Mean, 1}})
}

func TestQueuedRequestsDoNotCountAsConcurrent(t *testing.T) {
	if peak := runOf(4, streamed(0, 1, 2), streamed(0, 3, 4)).peakConcurrency(0, anyAnswer); peak != 1 {
		t.Errorf("%d were generating at once, want 1", peak)
	}
}

func TestAWaveLastsUntilItsSlowestAnswer(t *testing.T) {
	quick, slow, next := streamed(0, 1, 2), streamed(0, 1, 2, 5), streamed(5, 1, 3)
	quick.Wave, slow.Wave, next.Wave = 1, 1, 2
	want := []result.Wave{
		{WallS: 5, OutputTokens: 5, OutputTokensS: 1, StreamDecodeTokensS: []float64{1, 0.5}},
		{WallS: 3, OutputTokens: 2, OutputTokensS: 2.0 / 3, StreamDecodeTokensS: []float64{0.5}},
	}
	if got := runOf(8, quick, slow, next).waves(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAQueueThatKeepsGrowingIsMeasured(t *testing.T) {
	// A request arrives each second for 8 s, and each waits half a second longer than the last.
	var responses []*record.Response
	for i := range 8 {
		responses = append(responses, streamed(float64(i+1), 0.5*float64(i+1)))
	}
	// The median wait goes from 0.75 s to 3.75 s in three quarters of the run.
	checkFigures(t, map[string][2]float64{"growth": {waitGrowth(poolArrivals([]*timedRun{runOf(12, responses...)})), 0.5}})
}

func TestUnevennessIgnoresWhatTheRequestsThemselvesCost(t *testing.T) {
	taking := func(timesS ...float64) []*timedRun {
		var responses []*record.Response
		for i, timeS := range timesS {
			responses = append(responses, streamed(float64(i), timeS))
		}
		return []*timedRun{runOf(20, responses...)}
	}
	checkFigures(t, map[string][2]float64{
		"of a steady factor": {unevenness(taking(1, 2, 3, 4), taking(2, 4, 6, 8)), 0},
		// The log ratios are 0, 0, 1 and 1, whose variance of 1/3 is shared by two sides.
		"of a step": {unevenness(taking(1, 2, 1, 2), taking(1, 2, math.E, 2*math.E)), math.Sqrt(1.0 / 6)},
	})
}

func TestHitsGoByTheCounterWhereAnswersDoNotSay(t *testing.T) {
	for want, counters := range map[int]map[string]float64{
		10: nil, 8: {record.CounterCacheHits: 16}, 0: {record.CounterCacheHits: 0},
	} {
		run := runOf(1, streamed(0, 1), streamed(1, 1), streamed(2, 1))
		for i := range run.answers {
			request := run.answers[i].request
			request.CacheGroup, request.Alone, request.ReuseCache = "g", true, i > 0
		}
		run.pass.Counters = counters
		s := settingOf(result.SLO{}, run)
		if share := s.CacheHits.CachedShare; s.Together.CachedTokens != want || (share == nil) != (counters == nil) ||
			share != nil && *share != float64(want)/10 {
			t.Errorf("with %v: %+v and %+v", counters, s.Together, s.CacheHits)
		}
	}
}
