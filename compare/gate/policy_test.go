package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
)

func TestLimitForOneLevelReplacesTheOverallOne(t *testing.T) {
	stock := spec{Prompts: 4, Tokens: 4, Runs: 2, Levels: []int{1, 2}}
	patched := spec{SecondsPerToken: func(level, _ int) float64 { return 0.01 / float64(level) }}
	for flags, want := range map[string]result.Status{
		"min-throughput-gain=50":                          result.Fail,
		"min-throughput-gain=50@2":                        result.Pass,
		"min-throughput-gain=50 min-throughput-gain=-1@1": result.Pass,
	} {
		if verdict := judged(t, stock, patched, strings.Fields(flags)...); verdict.Status != want {
			t.Errorf("%s: got %s, want %s: %q", flags, verdict.Status, want, verdict.Reasons)
		}
	}
}

func TestBadPolicyIsRefused(t *testing.T) {
	for _, text := range []string{"", "loose", "-1", "NaN", "Inf"} {
		if _, err := gate.ParseTolerance(text); err == nil {
			t.Errorf("tolerance %q was accepted", text)
		}
	}
	for _, flag := range []string{
		"max-ttft 200ms", "max-ttft p95=200", "max-tpot p42=1s", "max-throughput-drop -5", "max-error-rate NaN",
		"min-throughput-gain 5@0", "speed 5",
	} {
		name, value, _ := strings.Cut(flag, " ")
		if _, err := gate.ParseLimit(name, value); err == nil {
			t.Errorf("--%s was accepted", flag)
		}
	}
	limit, _ := gate.ParseLimit("min-throughput-gain", "5@8")
	if err := (gate.Policy{Limits: []gate.Limit{limit}}).CheckLevels([]int{1, 4}); err == nil {
		t.Error("a limit that gates no level was accepted")
	}
}
