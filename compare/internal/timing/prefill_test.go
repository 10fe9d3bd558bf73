package timing

import (
	"slices"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func TestPrefillIsGivenByPromptLength(t *testing.T) {
	prompt := func(tokens int, ttftS float64) *timedAnswer {
		return &timedAnswer{RequestRow: result.RequestRow{PromptTokens: &tokens, TTFTS: &ttftS}}
	}
	row := func(tokens, requests int, ttftS, tokensS float64) result.Prefill {
		return result.Prefill{PromptTokens: tokens, Requests: requests, TTFTS: ttftS, TokensS: tokensS}
	}
	cached, queued := prompt(600, 9), prompt(600, 9)
	cached.cachedTokens, queued.lateS = new(300), new(0.0)
	few := []*timedAnswer{prompt(1000, 0.5), prompt(600, 0.25), prompt(1000, 1.5), cached, queued}
	if got, want := prefillByLength(few), []result.Prefill{row(600, 1, 0.25, 2400), row(1000, 2, 1, 1000)}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	var many []*timedAnswer
	for _, tokens := range []int{60, 62, 64, 66, 68, 250, 253, 259, 262} {
		many = append(many, prompt(tokens, 0.5))
	}
	if got, want := prefillByLength(many), []result.Prefill{row(64, 5, 0.5, 128), row(256, 4, 0.5, 512)}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
