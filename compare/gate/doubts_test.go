package gate_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

// withAdded adds the followed view, and two inquiries that each have a branch of every prompt.
func withAdded(side spec, id string, prompts int) spec {
	side.Prompts, side.Forced = prompts, []record.PassKey{
		{View: record.Followed, Level: 1, Run: 1}, {View: record.Added, Level: 1, Run: 1}, {View: record.Added, Level: 1,
			Run: 2},
	}
	side = edited(side, func(r *record.Response) {
		if r.View == record.Added {
			r.Request += fmt.Sprint("+", r.Run)
		}
	})
	return finishing(side, func(m *record.Manifest) {
		if m.ID, m.Inquiries = id, make([]record.Inquiry, 2); id != "stock" {
			m.Schedule.Baseline = "stock"
		}
		for i := range 2 * prompts {
			parent, inquiry := fmt.Sprint("p", i/2), &m.Inquiries[i%2]
			branch := record.Branch{ID: fmt.Sprint(parent, "+", i%2+1), Parent: parent, Level: 1, MaxTokens: 16}
			inquiry.Branches = append(inquiry.Branches, branch)
		}
	})
}

// oddPrompt has one answer that diverges throughout, by less than would fail a patch alone.
var oddPrompt = diverging(0.005, func(at position) bool { return at.Prompt == 3 })

func TestAnOddAnswerAsksForPromptsLikeAllOthersToo(t *testing.T) {
	t.Parallel()
	doubts := judged(t, spec{}, oddPrompt).Doubts
	if len(doubts) == 0 || slices.ContainsFunc(doubts, func(doubt gate.Doubt) bool { return len(doubt.Like) < 32 }) {
		t.Errorf("got %+v", doubts)
	}
}

func TestAddedPrompts(t *testing.T) {
	stock := withAdded(spec{Probabilities: usual}, "stock", 32)
	ownFirstTokens := func(kl float64) spec {
		return withAdded(diverging(kl, func(at position) bool { return at.Index == 0 && at.View != record.Added }),
			"patched", 32)
	}
	addedOnce := func(at position) bool { return once(at) && at.View == record.Added }
	numericsCases{
		"clear a slice that was just over": {stock: stock, patched: ownFirstTokens(0.0021), want: gate.WithinTolerance},
		"do not thin out a fault": {
			stock: stock, patched: ownFirstTokens(0.003), want: gate.NumericsUndecided, reason: "workload's own prompts",
		},
		"do not make up for too few": {
			stock: withAdded(spec{Probabilities: usual}, "stock", 8), patched: withAdded(diverging(1e-4, nil), "patched", 8),
			want: gate.NumericsUndecided, reason: "only 8 distinct prompts",
		},
		"share the stretch of their parent": {
			stock: stock, patched: withAdded(oddPrompt, "patched", 32), want: gate.NumericsUndecided, reason: "alone has",
		},
		"are not seen twice": {
			stock: stock, patched: withAdded(replacing(grossFlip, addedOnce), "patched", 32),
			want: gate.NumericsUndecided, reason: "can be chance",
		},
	}.check(t)
}
