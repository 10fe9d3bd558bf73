package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestGrossEvents(t *testing.T) {
	numericsCases{
		"gross and recurring": {
			patched: replacing(grossFlip, lastOf(3)),
			want:    result.Different, reason: "it happens again",
		},
		"gross once": {
			patched: replacing(grossFlip, once),
			want:    result.NumericsUndecided, reason: "can be chance",
		},
		"gross beyond doubt": {
			patched: replacing([]float64{0.002, 0.99, 0.001, 0.001, 0.001}, once),
			want:    result.Different,
		},
		"gross in stock too": {
			stock:   replacing(grossFlip, func(at position) bool { return lastOf(5)(at) && at.Run == 2 }),
			patched: replacing(grossFlip, lastOf(3)),
			want:    result.NumericsUndecided,
		},
		"gross far more often": {
			stock:   replacing(grossFlip, func(at position) bool { return lastOf(31)(at) && at.Run == 2 }),
			patched: replacing(grossFlip, lastOf(0, 11)),
			flags:   []string{"tolerance=0.01"}, want: result.Different, reason: "too few for chance",
		},
		"gross under quant": {
			patched: replacing(grossFlip, lastOf(3, 12)),
			flags:   []string{"tolerance=quant"}, want: result.WithinTolerance,
		},
		"a hidden flip from a sure token": {
			stock: certain,
			patched: spec{Probabilities: certain.Probabilities, Edit: editing(1, func(r *record.Response) {
				r.Aligned, r.Merged, r.IDs[4] = 4, true, 99
			}).Edit},
			want: result.Different, reason: "disagree strongly",
		},
		"an empty answer": {
			stock:   finishing(certain, unfixed),
			patched: finishing(spec{Probabilities: certain.Probabilities, Edit: editing(1, endAfter(0)).Edit}, unfixed),
			want:    result.Different, reason: "disagree strongly",
		},
		"ends where stock saw no end": {
			stock:   finishing(spec{}, unfixed),
			patched: finishing(editing(32, endAfter(8)), unfixed),
			want:    result.Different,
		},
		"ends early with extra fields": {
			stock:   spec{Extra: []byte(`{"tools":[]}`)},
			patched: editing(32, endAfter(8)),
			want:    result.Different, reason: "disagree strongly",
		},
	}.check(t)
}

// Each level repeats a deterministic answer and its flip, and a position of the rescored view is never scored again.
func TestAFlipInTheRescoredView(t *testing.T) {
	flippedOn := func(prompts ...int) spec {
		return spec{
			Forced: []record.PassKey{{View: record.Rescored, Level: 1, Run: 1}, {View: record.Rescored, Level: 4, Run: 1}},
			Probabilities: func(at position) []float64 {
				if at.View == record.Rescored && lastOf(prompts...)(at) {
					return []float64{0.1, 0.8, 0.05, 0.02, 0.01}
				}
				return diverging(1e-5, nil).Probabilities(at)
			},
		}
	}
	stock := spec{Levels: []int{1, 4}}
	numericsCases{
		"on one prompt": {stock: stock, patched: flippedOn(3), want: result.NumericsUndecided, reason: "at the ends of long answers"},
		"on two":        {stock: stock, patched: flippedOn(3, 4), want: result.Different, reason: "it happens again"},
	}.check(t)
}

func TestGrossEventsFailInAnyRun(t *testing.T) {
	t.Parallel()
	stock := replacing(grossFlip, func(at position) bool { return lastOf(31)(at) && at.Run == 2 })
	stock.Runs = 4
	for run := 1; run <= stock.Runs; run++ {
		patched := replacing(grossFlip, func(at position) bool { return lastOf(0, 19)(at) && at.Run == run })
		verdict := judged(t, stock, patched, "tolerance=0.011") // wide enough for the means to pass
		if verdict.Status != result.Fail || !strings.Contains(verdict.Reasons[0], "too few for chance") {
			t.Errorf("in run %d: got %s: %q", run, verdict.Status, verdict.Reasons)
		}
	}
}

func TestCleanRunsDoNotThinOutAFaultyOne(t *testing.T) {
	t.Parallel()
	stock := replacing(grossFlip, func(at position) bool { return lastOf(31)(at) && at.Run == 2 })
	patched := replacing(grossFlip, func(at position) bool { return lastOf(0, 19)(at) && at.Run == 16 })
	stock.Runs, patched.Runs = 2, 16
	verdict := judged(t, stock, patched, "tolerance=0.011")
	if verdict.Status != result.Fail || !strings.Contains(verdict.Reasons[0], "too few for chance") {
		t.Errorf("got %s: %q", verdict.Status, verdict.Reasons)
	}
}
