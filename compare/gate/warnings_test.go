package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func TestDraftsOnOneSideAreASignThatThePatchRan(t *testing.T) {
	measured := compared(t, spec{}, spec{})
	measured.Cells[0].Patched.DraftAcceptance = new(0.5)
	if warnings := strings.Join(verdictOn(t, measured).Warnings, "\n"); strings.Contains(warnings, "no sign") {
		t.Error(warnings)
	}
}

func TestWarnings(t *testing.T) {
	for want, patched := range map[string]spec{"no sign that the patch ran": {}, "over 10 times as far as stock's own noise": diverging(3e-4, nil)} {
		if warnings := strings.Join(judged(t, spec{}, patched).Warnings, "\n"); !strings.Contains(warnings, want) {
			t.Errorf("no warning with %q in %q", want, warnings)
		}
	}
}

func TestUnsteadinessOnlyInBatchesIsNotCalledNondeterminism(t *testing.T) {
	t.Parallel()
	for from, want := range map[int]string{1: "The patch is not deterministic", 4: "which requests share a batch"} {
		patched := diverging(1e-7, func(at position) bool { return secondRun(at) && at.Level >= from })
		warnings := strings.Join(judged(t, spec{Levels: []int{1, 4}}, patched).Warnings, "\n")
		if !strings.Contains(warnings, want) {
			t.Errorf("unsteady from concurrency %d: got %q, want %q", from, warnings, want)
		}
	}
}

func TestOnlyAPatchThatLosesRepeatabilityIsWarnedOf(t *testing.T) {
	t.Parallel()
	unsteady := diverging(1e-7, secondRun)
	for _, test := range []struct {
		stock, patched spec
		warned         bool
	}{{spec{}, unsteady, true}, {unsteady, unsteady, false}, {spec{}, diverging(1e-7, nil), false}} {
		verdict := judged(t, test.stock, test.patched)
		warnings := strings.Join(verdict.Warnings, "\n")
		if verdict.Status != result.Pass || strings.Contains(warnings, "stock repeats itself exactly") != test.warned {
			t.Errorf("got %s with %q", verdict.Status, warnings)
		}
	}
}
