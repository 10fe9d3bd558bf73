package gate_test

import (
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// spike has a KL of about 0.1 from the usual distribution, with the same favourite.
var spike = synthetic.Shifted(0.155)

// flipping is a stock that has a spike against itself on two prompts, as a mixture of experts does.
var flipping = replacing(spike, func(at position) bool { return lastOf(30, 31)(at) && at.Run == 2 })

func TestSpikes(t *testing.T) {
	numericsCases{
		"as few as stock has": {stock: flipping, patched: replacing(spike, lastOf(3, 5)), want: gate.WithinTolerance,
			reason: "apart from spikes like stock's own: KL is at most 0.00039"},
		"a few more": {stock: flipping, patched: replacing(spike, lastOf(3, 9)), want: gate.NumericsUndecided,
			reason: "comes near that on 2"},
		"they keep turning up": {stock: flipping, patched: replacing(spike, lastOf(3, 15)), want: gate.Different,
			reason: "KL above 0.05"},
		"stock has none": {patched: replacing(spike, lastOf(3)), want: gate.NumericsUndecided},
		"many in one answer": {
			stock: flipping,
			patched: replacing(spike, func(at position) bool {
				return at.Prompt == 3 && at.Index%3 == 0 && at.Index > 0 ||
					lastOf(3)(at)
			}),
			flags: []string{"tolerance=0.002"}, want: gate.NumericsUndecided,
		},
		"they make no room for a smooth fault": {
			stock:   replacing(grossFlip, func(at position) bool { return lastOf(25, 31)(at) && at.Run == 2 }),
			patched: diverging(0.0035, nil), want: gate.Different,
		},
		"stock flips at the same place": {
			stock:   replacing(grossFlip, func(at position) bool { return lastOf(3)(at) && at.Run == 2 }),
			patched: replacing(grossFlip, func(at position) bool { return lastOf(3)(at) && at.Run == 1 }),
			want:    gate.WithinTolerance,
		},
	}.check(t)
}

// The probe takes 32 answers however many there are, and stock's other answers repeat to the bit.
func TestSpikesAreSetAgainstWhatStockWasProbedOn(t *testing.T) {
	stock := replacing(spike, func(at position) bool { return lastOf(252, 255)(at) && at.Run == 2 })
	stock.Prompts, stock.Tokens, stock.Probed, stock.Rounding = 256, 64, 32, 0.0015
	oneIn := func(n int) spec {
		return replacing(spike, func(at position) bool { return at.Index == 1+at.Prompt%61 && at.Prompt%n == 0 })
	}
	unprobed := stock // it rounds otherwise only in the second run of its last 32 answers
	unprobed.Unprobed, unprobed.Probabilities = true, func(at position) []float64 {
		if at.Run == 2 && at.Prompt >= 224 && at.Index != 15 {
			return synthetic.Shifted(0.001)
		}
		return stock.Probabilities(at)
	}
	numericsCases{
		"without a probe":  {stock: unprobed, patched: oneIn(8), want: gate.WithinTolerance},
		"at stock's rate":  {stock: stock, patched: oneIn(8), want: gate.WithinNoise},
		"at four times it": {stock: stock, patched: oneIn(2), want: gate.Different, reason: "KL above 0.05"},
	}.check(t)
}

// rescored adds the followed view and an inquiry into the last position of prompt 3. Each rescoring is rounded a
// little differently if jitter is set.
func rescored(side spec, id string, again []float64, jitter float64) spec {
	side.Forced = []record.PassKey{{View: record.Followed, Level: 1, Run: 1}}
	for run := 1; run <= record.Rescorings; run++ {
		side.Forced = append(side.Forced, record.PassKey{View: record.Confirm, Level: 1, Run: run})
	}
	usual := side.Probabilities
	side.Probabilities = func(at position) []float64 {
		if at.View != record.Confirm {
			return usual(at)
		}
		rounded := slices.Clone(again)
		rounded[4] -= jitter * float64(at.Run)
		return rounded
	}
	return finishing(side, func(m *record.Manifest) {
		if m.ID = id; id != "stock" {
			m.Schedule.Baseline = "stock"
		}
		m.Inquiries = []record.Inquiry{{Suspects: []record.Suspect{{Request: "p3", Level: 1, Answer: make([]int32, 16)}}}}
	})
}

var usual = replacing(nil, func(position) bool { return false }).Probabilities

func failIn(view record.View) func(*record.Response) {
	return func(r *record.Response) {
		if r.View == view {
			failRequest(r)
		}
	}
}

func TestAGrossEventIsScoredAgainBeforeItFailsANoisyModel(t *testing.T) {
	flipped := replacing(grossFlip, lastOf(3))
	stock := rescored(flipping, "stock", synthetic.Usual(), 1e-4)
	numericsCases{
		"not yet": {stock: flipping, patched: flipped, want: gate.NumericsUndecided, reason: "can be chance"},
		"it moves": {stock: stock, patched: rescored(flipped, "patched", synthetic.Usual(), 1e-4),
			want: gate.WithinTolerance},
		"it stays": {stock: stock, patched: rescored(flipped, "patched", grossFlip, 1e-4), want: gate.Different,
			reason: "it stayed"},
		"it moves, but in one run of a server that was steady": {
			stock: rescored(spec{Rounding: 0.0015, Edit: func(prompt int, r *record.Response) {
				if prompt == 30 && r.View == record.Followed {
					r.TopLogprobs[0], r.Logprobs[0], r.TopLogprobs[1] = -0.42, -0.42, -2.35
				}
			}, Probabilities: usual}, "stock", synthetic.Usual(), 1e-4),
			patched: rescored(replacing(grossFlip, once), "patched", synthetic.Usual(), 1e-4),
			want:    gate.NumericsUndecided, reason: "may be a race",
		},
		"both sides refuse to score it again": {
			stock:   edited(stock, failIn(record.Confirm)),
			patched: edited(rescored(flipped, "patched", grossFlip, 1e-4), failIn(record.Confirm)),
			want:    gate.NumericsUndecided, reason: "can be chance",
		},
		"it moves, but stock has nothing like it": {
			stock:   rescored(spec{Probabilities: usual}, "stock", synthetic.Usual(), 1e-4),
			patched: rescored(flipped, "patched", synthetic.Usual(), 1e-4), want: gate.NumericsUndecided,
			reason: "can be chance",
		},
		"it moves, but keeps turning up": {
			stock:   rescored(spec{Probabilities: usual}, "stock", synthetic.Usual(), 1e-4),
			patched: rescored(replacing(grossFlip, lastOf(3, 4)), "patched", synthetic.Usual(), 1e-4),
			want:    gate.Different, reason: "it happens again",
		},
	}.check(t)
}

func TestADoubtfulGrossEventIsAskedFor(t *testing.T) {
	t.Parallel()
	doubts := judged(t, flipping, replacing(grossFlip, lastOf(3))).Doubts
	asked := slices.IndexFunc(doubts, func(doubt gate.Doubt) bool { return doubt.Suspect != nil })
	if asked < 0 || doubts[asked].Suspect.Request != "p3" || len(doubts[asked].Suspect.Answer) != 16 {
		t.Errorf("got %+v", doubts)
	}
}

func TestAFailureByOneRecurringFlipIsAskedForUnlessMoreIsWrong(t *testing.T) {
	t.Parallel()
	flipped := replacing(grossFlip, lastOf(3))
	suspect := func(doubt gate.Doubt) bool { return doubt.Suspect != nil && doubt.Suspect.Request == "p3" }
	verdict := judged(t, spec{}, flipped)
	if verdict.Status != gate.Fail || !slices.ContainsFunc(verdict.Doubts, suspect) {
		t.Errorf("got %s, asking for %+v", verdict.Status, verdict.Doubts)
	}
	flipped.Edit = editing(2, failRequest).Edit
	if verdict = judged(t, spec{}, flipped); verdict.Status != gate.Fail || verdict.Doubts != nil {
		t.Errorf("with failed requests too, got %s, asking for %+v", verdict.Status, verdict.Doubts)
	}
}
