package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
)

func TestStretches(t *testing.T) {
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
	}.check(t)
}
