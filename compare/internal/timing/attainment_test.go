package timing

import (
	"math/rand/v2"
	"runtime/debug"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// queuedRuns sends four runs of 120 requests through an M/M/1 queue whose mean service takes a second.
func queuedRuns(random *rand.Rand, load float64) (runs []*timedRun) {
	for range 4 {
		run, at, wait := &timedRun{pass: &record.Pass{}}, 0.0, 0.0
		for i := range 120 {
			gap := random.ExpFloat64() / load
			at, wait = at+gap, max(wait-gap, 0)+random.ExpFloat64()
			run.add(&source.Request{Index: i}, &record.Response{SentS: at, E2ES: wait})
		}
		runs = append(runs, run)
	}
	return runs
}

// The requests of a queue miss in bunches, so a run often has fewer misses than is usual, or none.
func TestAttainmentIntervalOnAQueue(t *testing.T) {
	t.Parallel()
	const trials = 1000
	for _, queue := range []struct{ load, limitS float64 }{{0.3, 4}, {0.5, 6}, {0.7, 6}, {0.7, 11}, {0.9, 21}} {
		side := Side{Source: &source.Source{Manifest: &record.Manifest{}}, slo: result.SLO{E2ES: queue.limitS}}
		random, truth := rand.New(rand.NewPCG(1, 2)), 0.0
		var all []*result.Attainment
		for range trials {
			all = append(all, side.attainment(queuedRuns(random, queue.load)))
			truth += all[len(all)-1].Percent / trials
		}
		var tooHigh, tooLow float64
		for _, met := range all {
			if met.CI95[0] > truth {
				tooHigh += 100.0 / trials
			} else if 100*met.Spread.AtMost(1) < truth {
				tooLow += 100.0 / trials
			}
		}
		t.Logf("| %.0f%% | %.1f%% | %.1f%% | %.1f%% |", 100*queue.load, truth, tooHigh, tooLow)
		if tooHigh > 5 || tooLow > 5 {
			t.Errorf("at a load of %v, over 5%% of the bounds on one side are wrong", queue.load)
		}
	}
}

// These tests make much garbage and keep little, so the collector's usual pace would only slow them.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}
