package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

func TestOddAnswers(t *testing.T) {
	// spiking has three positions of about 0.17 nats in one answer, far apart, and so much KL at every other.
	spiking := func(prompt, run int, elsewhere float64) spec {
		return spec{Prompts: 96, Tokens: 128, Probabilities: func(at position) []float64 {
			if at.Prompt == prompt && at.Index%50 == 10 && (run == 0 || at.Run == run) {
				return []float64{0.4, 0.3, 0.03, 0.15, 0.1}
			}
			return shiftedBy(elsewhere, at)
		}}
	}
	many := spec{Prompts: 256, Runs: 4}
	numericsCases{
		"scattered positions of one answer": {
			stock: spiking(-1, 0, 0), patched: spiking(80, 0, 0),
			want: result.NumericsUndecided, reason: `the answer to request "p80" diverges by`,
		},
		"the same among noise that has most of the KL": {
			stock: spiking(-1, 0, 0), patched: spiking(80, 0, 6e-4),
			want: result.NumericsUndecided, reason: `the answer to request "p80" diverges by`,
		},
		"that noise alone": {stock: spiking(-1, 0, 0), patched: spiking(-1, 0, 6e-4), want: result.WithinTolerance},
		"stock has such answers too": {
			stock: spiking(70, 2, 0), patched: spiking(80, 0, 6e-4),
			want: result.WithinTolerance,
		},
		"a few spoilt answers": {
			stock: many, patched: diverging(0.012, func(at position) bool { return at.Prompt == 50*at.Run && at.Run < 4 }),
			want: result.Different, reason: "3 prompts have such an answer",
		},
		"one spoilt prompt, however often it is asked": {
			stock:   spec{Runs: 4, Levels: []int{1, 2}},
			patched: diverging(0.012, func(at position) bool { return at.Prompt == 20 }),
			want:    result.NumericsUndecided, reason: "whether it is a pattern",
		},
		"one answer far beyond what noise does": {
			stock: many, patched: diverging(0.022, func(at position) bool { return at.Prompt == 50 && at.Run == 1 }),
			want: result.Different, reason: `"p50" diverges`,
		},
		"stock that was not repeated": {
			stock: spec{Runs: 1, Unprobed: true}, patched: diverging(0.008, func(at position) bool { return at.Prompt == 20 }),
			want: result.NumericsUndecided, reason: "stock was not repeated",
		},
	}.check(t)
}

func TestTwinsTellASpoiltAnswerFromAFlip(t *testing.T) {
	spoilt := func(inTwins bool) spec {
		return withTwins(spec{Probabilities: func(at position) []float64 {
			if at.Prompt == 20 && (inTwins || at.View != record.Twin) {
				return shiftedBy(0.0125, at)
			}
			return usual(at)
		}}, "patched", 4)
	}
	flips := withTwins(replacing(synthetic.Shifted(0.118), func(at position) bool { return lastOf(31)(at) && at.Run == 2 && at.View == record.Timed }), "stock", 4)
	steady := withTwins(spec{Probabilities: usual}, "stock", 4)
	flips.Prompts, steady.Prompts = 64, 64
	numericsCases{
		"it repeats":                    {stock: flips, patched: spoilt(true), want: result.Different, reason: "Its twins have the same error"},
		"it does not, and stock flips":  {stock: flips, patched: spoilt(false), want: result.WithinTolerance},
		"it does not, and stock cannot": {stock: steady, patched: spoilt(false), want: result.NumericsUndecided},
	}.check(t)
}
