package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestNoPositionsNeverPasses(t *testing.T) {
	t.Parallel()
	for reason, strip := range map[string]func(*result.Cell){
		"only one side":   func(cell *result.Cell) { cell.Patched, cell.Comparison = nil, nil },
		"has no logprobs": func(cell *result.Cell) { cell.Comparison.Evidence = nil },
	} {
		measured := compared(t, spec{}, spec{})
		strip(measured.Cells[0])
		verdict := verdictOn(t, measured)
		if verdict.Status != result.Inconclusive || !strings.Contains(verdict.Reasons[0], reason) {
			t.Errorf("got %s, want inconclusive with %q: %q", verdict.Status, reason, verdict.Reasons)
		}
	}
}

func TestAnExtraPhaseNeedsOneComparedAnswer(t *testing.T) {
	t.Parallel()
	for failing, want := range map[int]result.Status{31: result.Pass, 32: result.Inconclusive} {
		side := spec{Levels: []int{1, 4}, Edit: func(prompt int, r *record.Response) {
			if r.Level == 4 && prompt < failing {
				failRequest(r)
			}
		}}
		measured := compared(t, side, side)
		measured.Cells[1].Supplement = true
		verdict := verdictOn(t, measured)
		said := strings.Contains(strings.Join(verdict.Reasons, "\n"), "nothing could be compared")
		if verdict.Status != want || said != (want == result.Inconclusive) {
			t.Errorf("with %d of 32 requests failing on both sides, got %s: %q", failing, verdict.Status, verdict.Reasons)
		}
	}
}
