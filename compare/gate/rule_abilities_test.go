package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

func TestLostAbilityNeverPasses(t *testing.T) {
	stock := finishing(spec{}, func(m *record.Manifest) { m.Server.Supports.IgnoreEOS = true })
	verdict := judged(t, stock, spec{})
	if verdict.Status != gate.Inconclusive || !strings.Contains(verdict.Reasons[0], "a fixed length") {
		t.Errorf("got %s: %q", verdict.Status, verdict.Reasons)
	}
}
