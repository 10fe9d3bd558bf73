package main

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

// A part of the bench may hold no harmless change of a model, from which that rule's limit comes.
func TestPerplexityKLIsJudgedOnlyAgainstALimit(t *testing.T) {
	pair := func(faulty bool, perplexityKL float64) *kernelPair {
		return &kernelPair{kernelChange: kernelChange{label: map[bool]string{false: "harmless", true: "fault"}[faulty]}, model: "s8", verdict: &result.Verdict{},
			perplexityKL: &perplexityKL, kl: 10, noise: 1}
	}
	otherRules := func(pairs ...*kernelPair) string {
		var out strings.Builder
		writeKernelTables(&out, pairs)
		_, table, _ := strings.Cut(out.String(), "### Other rules")
		table, _, _ = strings.Cut(table, "###")
		return table
	}
	if table := otherRules(pair(true, 3)); strings.Contains(table, "Faults") {
		t.Errorf("judged without a limit:%s", table)
	}
	if table := otherRules(pair(true, 3), pair(false, 1)); !strings.Contains(table, "| 0 (0%) | 1 (100%) |\n") {
		t.Errorf("three times the harmless change does not fail:%s", table)
	}
}
