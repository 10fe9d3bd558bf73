package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
)

func TestLabels(t *testing.T) {
	numericsCases{
		"equal":             {want: gate.Identical, reason: "all 64 pairs"},
		"equal on little":   {stock: spec{Prompts: 2, Tokens: 2, Runs: 1}, want: gate.Identical},
		"rounding":          {patched: diverging(1e-8, nil), want: gate.WithinNoise},
		"small real change": {patched: diverging(3e-4, nil), want: gate.WithinTolerance},
		"text only": {
			stock:   finishing(spec{}, textOnly),
			patched: finishing(spec{}, textOnly),
			want:    gate.SameText, reason: "text only",
		},
	}.check(t)
}
