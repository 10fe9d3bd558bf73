package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
)

func TestNoPositionsNeverPasses(t *testing.T) {
	t.Parallel()
	for reason, strip := range map[string]func(*compare.Cell){
		"only one side":   func(cell *compare.Cell) { cell.Patched, cell.Comparison = nil, nil },
		"has no logprobs": func(cell *compare.Cell) { cell.Comparison.Evidence = nil },
	} {
		result := compared(t, spec{}, spec{})
		strip(result.Cells[0])
		verdict := verdictOn(t, result)
		if verdict.Status != gate.Inconclusive || !strings.Contains(verdict.Reasons[0], reason) {
			t.Errorf("got %s, want inconclusive with %q: %q", verdict.Status, reason, verdict.Reasons)
		}
	}
}

func TestAnExtraPhaseNeedsOneComparedAnswer(t *testing.T) {
	t.Parallel()
	for failing, want := range map[int]gate.Status{31: gate.Pass, 32: gate.Inconclusive} {
		side := spec{Levels: []int{1, 4}, Edit: func(prompt int, r *record.Response) {
			if r.Level == 4 && prompt < failing {
				failRequest(r)
			}
		}}
		result := compared(t, side, side)
		result.Cells[1].Supplement = true
		verdict := verdictOn(t, result)
		said := strings.Contains(strings.Join(verdict.Reasons, "\n"), "nothing could be compared")
		if verdict.Status != want || said != (want == gate.Inconclusive) {
			t.Errorf("with %d of 32 requests failing on both sides, got %s: %q", failing, verdict.Status, verdict.Reasons)
		}
	}
}
