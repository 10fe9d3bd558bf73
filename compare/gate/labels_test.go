package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func TestLabels(t *testing.T) {
	numericsCases{
		"equal":             {want: result.Identical, reason: "all 64 pairs"},
		"equal on little":   {stock: spec{Prompts: 2, Tokens: 2, Runs: 1}, want: result.Identical},
		"rounding":          {patched: diverging(1e-8, nil), want: result.WithinNoise},
		"small real change": {patched: diverging(3e-4, nil), want: result.WithinTolerance},
		"text only": {
			stock:   finishing(spec{}, textOnly),
			patched: finishing(spec{}, textOnly),
			want:    result.SameText, reason: "text only",
		},
	}.check(t)
}
