package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
)

func TestNoPositionsNeverPasses(t *testing.T) {
	t.Parallel()
	for reason, strip := range map[string]func(*compare.Cell){
		"only one side":     func(cell *compare.Cell) { cell.Patched, cell.Comparison = nil, nil },
		"no top-k logprobs": func(cell *compare.Cell) { cell.Comparison.Evidence = nil },
	} {
		result := compared(t, spec{}, spec{})
		strip(result.Cells[0])
		verdict := verdictOn(t, result)
		if verdict.Status != gate.Inconclusive || !strings.Contains(verdict.Reasons[0], reason) {
			t.Errorf("got %s, want inconclusive with %q: %q", verdict.Status, reason, verdict.Reasons)
		}
	}
}
