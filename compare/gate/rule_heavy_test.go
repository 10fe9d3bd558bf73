package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
)

func TestHeavyAnswers(t *testing.T) {
	// spiking has three positions of about 0.17 nats in one answer, far apart, and so much KL at every other.
	spiking := func(prompt, run int, elsewhere float64) spec {
		return spec{Prompts: 96, Tokens: 128, Probabilities: func(at position) []float64 {
			if at.Prompt == prompt && at.Index%50 == 10 && (run == 0 || at.Run == run) {
				return []float64{0.4, 0.3, 0.03, 0.15, 0.1}
			}
			return shiftedBy(elsewhere, at)
		}}
	}
	numericsCases{
		"scattered positions of one answer": {
			stock: spiking(-1, 0, 0), patched: spiking(80, 0, 0),
			want: gate.NumericsUndecided, reason: `the answer to request "p80" diverges by`,
		},
		"the same among noise that has most of the KL": {
			stock: spiking(-1, 0, 0), patched: spiking(80, 0, 6e-4),
			want: gate.NumericsUndecided, reason: `the answer to request "p80" diverges by`,
		},
		"that noise alone": {stock: spiking(-1, 0, 0), patched: spiking(-1, 0, 6e-4), want: gate.WithinTolerance},
		"stock has such answers too": {
			stock: spiking(70, 2, 0), patched: spiking(80, 0, 6e-4),
			want: gate.WithinTolerance,
		},
	}.check(t)
}
