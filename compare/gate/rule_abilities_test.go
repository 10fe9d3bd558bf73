package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

func TestLostAbilityNeverPasses(t *testing.T) {
	t.Parallel()
	can := func(abilities record.Capabilities) spec {
		return finishing(spec{}, func(m *record.Manifest) { m.Server.Supports = abilities })
	}
	for lost, had := range map[string]record.Capabilities{
		"a fixed length": {IgnoreEOS: true}, "cache bypass": {CacheControl: true}, "token ids in logprobs": {TokenIDs: true},
	} {
		verdict := judged(t, can(had), can(record.Capabilities{}))
		if verdict.Status != gate.Inconclusive || !strings.Contains(verdict.Reasons[0], lost) {
			t.Errorf("without %s: got %s: %q", lost, verdict.Status, verdict.Reasons)
		}
	}
}

func TestLosingAWayToFollowNeverPasses(t *testing.T) {
	t.Parallel()
	native := finishing(spec{}, func(m *record.Manifest) { m.Server.Supports.NativeTokenIDs = true })
	for lost, lose := range map[string]func(*record.Manifest){
		"forced decoding": func(m *record.Manifest) { m.Schedule.OneScript = true },
		"its own route":   func(m *record.Manifest) { m.Schedule.Baseline, m.Server.Supports.TokenIDs = "stock", false },
	} {
		verdict := judged(t, native, finishing(spec{}, lose))
		if verdict.Status != gate.Inconclusive || !strings.Contains(verdict.Reasons[0], lost) {
			t.Errorf("without %s: got %s: %q", lost, verdict.Status, verdict.Reasons)
		}
	}
}
