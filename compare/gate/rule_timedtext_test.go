package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
)

func TestTimedTextDiffers(t *testing.T) {
	t.Parallel()
	for timed, want := range map[compare.TimedText]gate.Status{
		{}:                      gate.Pass,
		{Novel: 1}:              gate.Inconclusive,
		{Novel: 3, Varying: 2}:  gate.Pass,
		{Novel: 20, Varying: 2}: gate.Inconclusive,
	} {
		result := compared(t, spec{}, spec{})
		result.Cells[0].Comparison.Evidence.TimedText = &timed
		if verdict := verdictOn(t, result); verdict.Status != want {
			t.Errorf("%+v: got %s, want %s: %q", timed, verdict.Status, want, verdict.Reasons)
		}
	}
}
