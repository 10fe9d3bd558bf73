package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
)

func TestStretches(t *testing.T) {
	smallStretch := spec{Probabilities: func(at position) []float64 {
		if at.Prompt == 20 && at.Index/4 == 20 {
			return shiftedBy(0.0087, at)
		}
		return shiftedBy(0, at)
	}}
	numericsCases{
		"one prompt holds the KL": {
			patched: diverging(0.0025, func(at position) bool { return at.Prompt == 20 }),
			want:    gate.NumericsUndecided, reason: `"p20" alone`,
		},
		"a few spoilt answers": {
			stock:   spec{Runs: 4},
			patched: diverging(0.008, func(at position) bool { return at.Prompt == 5*at.Run && at.Run < 4 }),
			want:    gate.Different, reason: "a stretch of tokens",
		},
		"one spoilt answer": {
			stock:   spec{Runs: 4},
			patched: diverging(0.006, func(at position) bool { return at.Prompt == 5 && at.Run == 1 }),
			want:    gate.NumericsUndecided, reason: "whether it recurs",
		},
		"one spoilt prompt, however often it is asked": {
			stock:   spec{Runs: 4, Levels: []int{1, 2}},
			patched: diverging(0.006, func(at position) bool { return at.Prompt == 5 }),
			want:    gate.NumericsUndecided, reason: `"p5" alone`,
		},
		"one answer far beyond what noise does": {
			stock:   spec{Runs: 4},
			patched: diverging(0.008, func(at position) bool { return at.Prompt == 5 && at.Run == 1 }),
			want:    gate.Different, reason: `"p5" alone`,
		},
		"short answers as unlucky as real rounding noise makes them": {
			patched: diverging(0.0036, func(at position) bool { return at.Prompt < 5 }),
			want:    gate.NumericsUndecided, reason: "so does rounding noise",
		},
		"a short stretch in three long answers": {
			stock:   spec{Tokens: 128},
			patched: diverging(0.02, func(at position) bool { return at.Prompt < 3 && at.Index/4 == 20 }),
			want:    gate.Different, reason: "3 prompts, such as",
		},
		"a small stretch in a small workload": {
			stock:   spec{Tokens: 128},
			patched: smallStretch, want: gate.NumericsUndecided, reason: `"p20" alone`,
		},
		"the same where so many tokens give noise more chances": {
			stock:   spec{Prompts: 128, Tokens: 256},
			patched: smallStretch, want: gate.WithinTolerance,
		},
		"stock that was not repeated": {
			stock:   spec{Runs: 1, Unprobed: true},
			patched: diverging(0.006, func(at position) bool { return at.Prompt == 5 }),
			want:    gate.NumericsUndecided, reason: "stock was not repeated",
		},
		"stock has such stretches too": {
			stock:   diverging(0.0025, func(at position) bool { return at.Prompt == 24 && at.Run == 2 }),
			patched: diverging(0.0025, func(at position) bool { return at.Prompt == 20 }),
			want:    gate.WithinTolerance,
		},
	}.check(t)
}

func TestAStretchIsNotExcusedByNoiseElsewhere(t *testing.T) {
	t.Parallel()
	for stretchKL, want := range map[float64]gate.Status{0.004: gate.Pass, 0.01: gate.Inconclusive} {
		for _, elsewhere := range []float64{4e-6, 4e-4} {
			patched := spec{Probabilities: func(at position) []float64 {
				if at.Prompt == 7 && at.Index/4 == 1 {
					return shiftedBy(stretchKL, at)
				}
				return shiftedBy(elsewhere, at)
			}}
			if verdict := judged(t, spec{Runs: 4}, patched); verdict.Status != want {
				t.Errorf("four tokens at %g and the rest at %g: got %s, want %s: %q",
					stretchKL, elsewhere, verdict.Status, want, verdict.Reasons)
			}
		}
	}
}
