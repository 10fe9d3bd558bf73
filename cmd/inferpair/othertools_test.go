package main

import (
	"fmt"
	"slices"
	"strings"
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

func TestALlamaBenchSlowdownIsNamedAndNotCalledProven(t *testing.T) {
	table := func(prefill, decode float64) string {
		return writeFile(t, "bench.md", fmt.Sprintf("| model | test | t/s |\n| - | -: | -: |\n"+
			"| m | pp512 | %.2f ± 10.00 |\n| m | tg128 | %.2f ± 0.50 |\n", prefill, decode))
	}
	for _, c := range []struct {
		prefill, decode float64
		heldBack        []string
	}{{900, 50, []string{"1-pp512"}}, {1000, 45, []string{"1-tg128"}}, {990, 51, nil}} {
		var heldBack []string
		for _, check := range readMeteredReport(t, "3", "compare", table(1000, 50), table(c.prefill, c.decode)).Verdict.Checks {
			if check.Gate == "throughput" && !check.Advisory && strings.Contains(check.Reason, "too large a loss to pass") {
				heldBack = append(heldBack, check.Level)
			}
		}
		if !slices.Equal(heldBack, c.heldBack) {
			t.Errorf("at %v and %v tokens/s held back %q, want %q", c.prefill, c.decode, heldBack, c.heldBack)
		}
	}
}
