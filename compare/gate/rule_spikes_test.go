package gate_test

import (
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// spike has a KL of about 0.1 from the usual distribution, with the same favourite.
var spike = synthetic.Shifted(0.155)

// flipping is a stock that has a spike against itself on two prompts, as a mixture of experts does.
var flipping = replacing(spike, func(at position) bool { return lastOf(30, 31)(at) && at.Run == 2 })

func TestSpikes(t *testing.T) {
	numericsCases{
		"as few as stock has": {stock: flipping, patched: replacing(spike, lastOf(3, 5)), want: result.WithinTolerance,
			reason: "apart from spikes like stock's own: KL is at most 0.00039"},
		"a few more": {stock: flipping, patched: replacing(spike, lastOf(3, 9)), want: result.NumericsUndecided,
			reason: "comes near that on 2"},
		"they keep turning up": {stock: flipping, patched: replacing(spike, lastOf(3, 15)), want: result.Different,
			reason: "KL above 0.05"},
		"stock has none": {patched: replacing(spike, lastOf(3)), want: result.NumericsUndecided},
		"many in one answer": {
			stock: flipping,
			patched: replacing(spike, func(at position) bool {
				return at.Prompt == 3 && at.Index%3 == 0 && at.Index > 0 ||
					lastOf(3)(at)
			}),
			flags: []string{"tolerance=0.002"}, want: result.NumericsUndecided,
		},
		"they make no room for a smooth fault": {
			stock:   replacing(grossFlip, func(at position) bool { return lastOf(25, 31)(at) && at.Run == 2 }),
			patched: diverging(0.0035, nil), want: result.Different,
		},
		"stock flips at the same place": {
			stock:   replacing(grossFlip, func(at position) bool { return lastOf(3)(at) && at.Run == 2 }),
			patched: replacing(grossFlip, func(at position) bool { return lastOf(3)(at) && at.Run == 1 }),
			want:    result.WithinTolerance,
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
		"without a probe":  {stock: unprobed, patched: oneIn(8), want: result.WithinTolerance},
		"at stock's rate":  {stock: stock, patched: oneIn(8), want: result.WithinNoise},
		"at four times it": {stock: stock, patched: oneIn(2), want: result.Different, reason: "KL above 0.05"},
	}.check(t)
}

var usual = replacing(nil, func(position) bool { return false }).Probabilities

func TestTwinsTellAJumpFromAFlip(t *testing.T) {
	// jumping has a gross event on some prompts, in the twins that are given and otherwise where holds is true.
	jumping := func(holds func(position) bool, twins ...int) spec {
		return withTwins(replacing(grossFlip, func(at position) bool {
			if at.View == record.Twin {
				return lastOf(3)(at) && slices.Contains(twins, at.Run)
			}
			return holds(at)
		}), "patched", 4)
	}
	steady := withTwins(spec{Probabilities: usual}, "stock", 4)
	flips := withTwins(replacing(spike, func(at position) bool {
		return lastOf(30, 31)(at) && at.Run == 2 && at.View == record.Timed
	}), "stock", 4)
	inProbe := steady
	inProbe.Rounding, inProbe.Edit = 0.0015, func(prompt int, r *record.Response) {
		if prompt == 30 && r.View == record.Followed {
			r.TopLogprobs[0], r.Logprobs[0], r.TopLogprobs[1] = -0.42, -0.42, -2.35
		}
	}
	numericsCases{
		"without twins": {stock: flipping, patched: replacing(grossFlip, lastOf(3)), want: result.NumericsUndecided,
			reason: "can be chance"},
		"in no twin":    {stock: flips, patched: jumping(lastOf(3)), want: result.WithinTolerance},
		"in every twin": {stock: flips, patched: jumping(lastOf(3), 1, 2, 3, 4), want: result.Different, reason: "each of its twins"},
		"in one twin alone": {stock: flips, patched: jumping(func(position) bool { return false }, 2),
			flags: []string{"tolerance=precision"}, want: result.WithinNoise},
		"in no twin, and in one run of a server that was steady": {
			stock: inProbe, patched: jumping(once), want: result.NumericsUndecided, reason: "may be a race",
		},
		"in no twin, but stock has nothing like it": {
			stock: steady, patched: jumping(lastOf(3)), want: result.NumericsUndecided, reason: "can be chance",
		},
		"in no twin, but it keeps turning up": {
			stock: steady, patched: jumping(lastOf(3, 12)), want: result.Different, reason: "too few for chance",
		},
	}.check(t)
}

func TestAFailureByOneRecurringFlipIsAskedForUnlessMoreIsWrong(t *testing.T) {
	t.Parallel()
	stock, flipped := withTwins(spec{}, "stock", 0), withTwins(replacing(grossFlip, lastOf(3)), "patched", 0)
	verdict := judged(t, stock, flipped)
	if verdict.Status != result.Fail || !slices.ContainsFunc(verdict.Doubts, func(d record.Doubt) bool { return d.Request == "p3" }) {
		t.Errorf("got %s, asking for %+v", verdict.Status, verdict.Doubts)
	}
	flipped.Edit = editing(2, failRequest).Edit
	if verdict = judged(t, stock, flipped); verdict.Status != result.Fail || verdict.Doubts != nil {
		t.Errorf("with failed requests too, got %s, asking for %+v", verdict.Status, verdict.Doubts)
	}
}
