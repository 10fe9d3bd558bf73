package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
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
		if verdict.Status != result.Inconclusive || !strings.Contains(verdict.Reasons[0], lost) {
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
		if verdict.Status != result.Inconclusive || !strings.Contains(verdict.Reasons[0], lost) {
			t.Errorf("without %s: got %s: %q", lost, verdict.Status, verdict.Reasons)
		}
	}
}

func TestALowerLimitNeverPasses(t *testing.T) {
	t.Parallel()
	serving := func(change func(*record.Server)) spec {
		return finishing(spec{Prompts: 4}, func(m *record.Manifest) {
			m.Server.Version, m.Server.ContextLimit, m.Server.PromptLimit, m.Server.Logprobs = "b1", 4096, 4000, record.LogprobsSteady
			m.Server.Supports.CompletionsLogprobs, m.Server.Supports.ChatLogprobs = 10, 10
			change(&m.Server)
		})
	}
	usual := serving(func(*record.Server) {})
	for want, change := range map[string]func(*record.Server){
		"context limit of 512 tokens where stock has 4096": func(s *record.Server) { s.ContextLimit = 512 },
		"prompt limit of 500 tokens":                       func(s *record.Server) { s.PromptLimit = 500 },
		"lists 1 alternative a token on the completions":   func(s *record.Server) { s.Supports.CompletionsLogprobs = 1 },
		"lists 0 alternatives a token on the chat":         func(s *record.Server) { s.Supports.ChatLogprobs = 0 },
		"the model's own logprobs":                         func(s *record.Server) { s.Logprobs = record.LogprobsRestored },
		"":                                                 func(s *record.Server) { s.ContextLimit, s.PromptLimit = 8192, 3990 },
	} {
		verdict := judged(t, usual, serving(change))
		if (verdict.Status == result.Pass) != (want == "") || !strings.Contains(verdict.Reasons[0], want) {
			t.Errorf("want %q, got %s: %q", want, verdict.Status, verdict.Reasons)
		}
	}
}
