package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func TestFewPositionsScored(t *testing.T) {
	many := spec{Prompts: 150}
	tieAt := func(index int, first, second float64) spec {
		tie := replacing([]float64{first, second, 0.125, 0.0625, 0.03125},
			func(at position) bool { return at.Index == index })
		tie.Tokens = 64
		return tie
	}
	numericsCases{
		"equal first tokens": {
			stock: edited(many, logprobsUpTo(1)), patched: edited(many, logprobsUpTo(1)),
			want: result.NumericsUndecided, reason: "only 6% of the generated positions",
		},
		"answers part early": {
			stock: tieAt(9, 0.376, 0.374), patched: tieAt(9, 0.374, 0.376),
			want: result.NumericsUndecided, reason: "following did not run",
		},
		"answers part late": {stock: tieAt(20, 0.376, 0.374), patched: tieAt(20, 0.374, 0.376), want: result.WithinNoise},
	}.check(t)
}
