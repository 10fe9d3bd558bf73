package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func TestTimedTextDiffers(t *testing.T) {
	t.Parallel()
	for timed, want := range map[result.TimedText]result.Status{
		{}:                      result.Pass,
		{Novel: 1}:              result.Inconclusive,
		{Novel: 3, Varying: 2}:  result.Pass,
		{Novel: 20, Varying: 2}: result.Inconclusive,
	} {
		measured := compared(t, spec{}, spec{})
		measured.Cells[0].Comparison.Evidence.TimedText = &timed
		if verdict := verdictOn(t, measured); verdict.Status != want {
			t.Errorf("%+v: got %s, want %s: %q", timed, verdict.Status, want, verdict.Reasons)
		}
	}
}
