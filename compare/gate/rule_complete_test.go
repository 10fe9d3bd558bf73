package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestIncompleteCaptureNeverPasses(t *testing.T) {
	verdict := judged(t, spec{}, finishing(spec{}, func(m *record.Manifest) { m.Complete = false }))
	if verdict.Status != result.Inconclusive {
		t.Errorf("got %s: %q", verdict.Status, verdict.Reasons)
	}
}
