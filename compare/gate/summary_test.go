package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

func TestTheHeadlineSaysThatBothSidesStoppedEarly(t *testing.T) {
	t.Parallel()
	for tokens, want := range map[int]string{
		8:    " is equal), but both sides stopped after 8 of the 2000 tokens asked for. ",
		1500: " Results: Identical (every token and probability is equal). ",
	} {
		side := edited(spec{Prompts: 2, Tokens: 2000}, endAfter(tokens))
		measured := compared(t, side, side)
		var text strings.Builder
		if err := report.Write(&text, report.Text, measured, verdictOn(t, measured), report.Options{}); err != nil {
			t.Fatal(err)
		}
		summary, _, _ := strings.Cut(text.String(), "\n\n")
		if got := strings.Join(strings.Fields(summary), " "); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAtMostIsTheLargestKL(t *testing.T) {
	t.Parallel()
	// Stock's noise at level 4 gives that level the better label, although its KL is the larger.
	stock := diverging(8e-6, func(at position) bool { return at.Level == 4 && at.Run == 2 })
	stock.Levels = []int{1, 4}
	patched := spec{Probabilities: func(at position) []float64 {
		return diverging(map[int]float64{1: 2e-6, 4: 1.6e-5}[at.Level], nil).Probabilities(at)
	}}
	measured := compared(t, stock, patched)
	verdict := verdictOn(t, measured)
	if verdict.Levels["1"].Numerics != result.WithinTolerance || verdict.Levels["4"].Numerics != result.WithinNoise {
		t.Fatalf("the levels are %s and %s", verdict.Levels["1"].Numerics, verdict.Levels["4"].Numerics)
	}
	want := "at most " + prose.Nats(measured.Cells[1].Comparison.ObservedKL.Mean) + " nats, at concurrency 4"
	if !strings.Contains(verdict.Reasons[0], want) {
		t.Errorf("got %q, want %q", verdict.Reasons[0], want)
	}
}
