package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

// failedChecks names the checks that failed, each with its level.
func failedChecks(verdict result.Verdict) (failed []string) {
	for _, check := range verdict.Checks {
		if check.Status == result.Fail {
			failed = append(failed, check.Gate+" "+check.Level)
		}
	}
	return failed
}

func TestFailedRequestInAFileFailsButSaysNothingOfNumerics(t *testing.T) {
	const results = "../../fixtures/results/"
	verdict := readMeteredReport(t, "1", "compare", results+"vllm-e2e-tail.json",
		results+"vllm-one-failure.json").Verdict
	failed := failedChecks(verdict)
	if !slices.Equal(failed, []string{"errors 1"}) || verdict.Numerics != result.NumericsUndecided {
		t.Errorf("failed %q, with the numerics %s", failed, verdict.Numerics)
	}
}

func TestLlamaBenchSlowdownFails(t *testing.T) {
	table := func(prefill, decode float64) string {
		return writeFile(t, "bench.md", fmt.Sprintf("| model | test | t/s |\n| - | -: | -: |\n"+
			"| m | pp512 | %.2f ± 10.00 |\n| m | tg128 | %.2f ± 0.50 |\n", prefill, decode))
	}
	for _, c := range []struct {
		prefill, decode float64
		exit            string
		failed          []string
	}{
		{900, 50, "1", []string{"throughput 1-pp512"}},
		{1000, 45, "1", []string{"throughput 1-tg128"}},
		{990, 51, "3", nil},
	} {
		verdict := readMeteredReport(t, c.exit, "compare", table(1000, 50), table(c.prefill, c.decode)).Verdict
		if failed := failedChecks(verdict); !slices.Equal(failed, c.failed) {
			t.Errorf("at %v and %v tokens/s failed %q, want %q", c.prefill, c.decode, failed, c.failed)
		}
	}
}
