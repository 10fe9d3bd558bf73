package numerics

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// saying is an answer that chooses between tokens 0 and 1, with these probabilities for token 0.
func saying(probabilities ...float64) *record.Response {
	r := &record.Response{Aligned: len(probabilities), Finish: "length"}
	for _, p := range probabilities {
		ids, logprobs := []int32{0, 1}, []float32{float32(math.Log(p)), float32(math.Log(1 - p))}
		if p < 0.5 {
			slices.Reverse(ids)
			slices.Reverse(logprobs)
		}
		r.Append(ids[0], logprobs[0], ids, logprobs)
	}
	return r
}

func coinKL(p, q float64) float64 { return p*math.Log(p/q) + (1-p)*math.Log((1-p)/(1-q)) }

func aligned(a, b *record.Response, forced bool) *alignment {
	return (&scorer{k: 2}).align(&source.Request{}, a, b, forced)
}

func TestFreeAnswersAreComparedUpToTheirFirstFlip(t *testing.T) {
	got := aligned(saying(0.8, 0.8, 0.6, 0.9), saying(0.8, 0.7, 0.4, 0.6), false)
	if len(got.kl) != 3 || got.prefix != 2 || got.sameUpTo != 1 || got.sameBest != 2 || got.identical || got.grossNats != 0 {
		t.Fatalf("got %+v", got)
	}
	for i, want := range []float64{0, coinKL(0.8, 0.7), coinKL(0.6, 0.4)} {
		near(t, fmt.Sprint("the KL at ", i), float64(got.kl[i]), want)
	}
	near(t, "the margin of the flip", got.flipMargins[0], math.Log(0.6/0.4))
}

func TestForcedAnswersAreComparedPastAFlip(t *testing.T) {
	got := aligned(saying(0.6, 0.9), saying(0.4, 0.6), true)
	near(t, "the total", got.total().Sum, coinKL(0.6, 0.4)+coinKL(0.9, 0.6))
}

func TestAConfidentFlipIsGross(t *testing.T) {
	got := aligned(saying(0.7, 0.9), saying(0.7, 0.2), false)
	// Stock prefers its token 9 to 1, which is more than the KL of 1.15.
	if near(t, "the gross event", got.grossNats, math.Log(9)); got.notable != 1 {
		t.Errorf("it is at position %d", got.notable)
	}
}

func TestPrefilledTokensAreNotScored(t *testing.T) {
	answer, end := saying(0.8, 0.8, 0.8), saying(0.7)
	end.Prefilled = 2
	got := aligned(answer, splice(answer, end), true)
	if total := got.total(); len(got.kl) != 3 || total.Count != 1 {
		t.Fatalf("KL by position is %v; want only the last", got.kl)
	}
	near(t, "the last KL", float64(got.kl[2]), coinKL(0.8, 0.7))
}

func TestAPromptCountsByTheChanceThatChosenRunsHoldItsEvent(t *testing.T) {
	runs := []events{eventsOf(nil), eventsOf(nil), eventsOf(nil), eventsOf(nil)}
	for prompt := range 8 {
		runs[prompt%4].note(prompt, 1, true) // in one run of four
	}
	for _, run := range runs {
		run.note(8, 1, true) // in all
	}
	for chosen, want := range map[int]int{1: 3, 2: 5, 4: 9} {
		if got := expectedPrompts(grossEvent, runs, chosen); got != want {
			t.Errorf("%d runs hold %d prompts, want %d", chosen, got, want)
		}
	}
}
