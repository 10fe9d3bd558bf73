package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestTooLittleEvidence(t *testing.T) {
	numericsCases{
		"few prompts": {
			stock:   spec{Prompts: 15},
			patched: diverging(1e-5, nil),
			want:    result.NumericsUndecided, reason: "15 distinct prompts",
		},
		"few positions": {
			stock:   spec{Tokens: 3},
			patched: diverging(1e-5, nil),
			want:    result.NumericsUndecided, reason: "96 distinct positions",
		},
		"few alternatives": {
			stock:   finishing(spec{}, func(m *record.Manifest) { m.Workload.TopLogprobs = 4 }),
			patched: finishing(diverging(1e-5, nil), func(m *record.Manifest) { m.Workload.TopLogprobs = 4 }),
			want:    result.NumericsUndecided, reason: "4 alternatives",
		},
		"few positions, repeated": {
			stock:   spec{Prompts: 16, Tokens: 4, Runs: 4},
			patched: diverging(1e-5, nil),
			want:    result.NumericsUndecided, reason: "64 distinct positions",
		},
	}.check(t)
}
