package compare

import (
	"slices"
	"testing"

	"github.com/inferpair/inferpair/compare/internal/timing"
)

func TestPrefillIsGivenByPromptLength(t *testing.T) {
	few := []timing.Prompt{{Tokens: 1000, TTFTS: 0.5}, {Tokens: 600, TTFTS: 0.25}, {Tokens: 1000, TTFTS: 1.5}}
	if got, want := prefillByLength(few), []Prefill{{600, 1, 0.25, 2400}, {1000, 2, 1, 1000}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	var many []timing.Prompt
	for _, tokens := range []int{60, 62, 64, 66, 68, 250, 253, 259, 262} {
		many = append(many, timing.Prompt{Tokens: tokens, TTFTS: 0.5})
	}
	if got, want := prefillByLength(many), []Prefill{{64, 5, 0.5, 128}, {256, 4, 0.5, 512}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
