package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

// tokenDiff is a result.TokenDiff with every string made visible and bounded.
type tokenDiff struct {
	Title  string
	Facts  string
	Prompt string
	Before []string
	Sides  [2]diffSide
}

type diffSide struct {
	Name         string
	Tokens       []string
	Alternatives []alternative
}

type alternative struct {
	Text        string
	ID          string
	Logprob     string
	Probability string
	Percent     int  // the width of its bar
	Chosen      bool // by this side
}

// tokenDiffs takes the worst requests of the worst levels.
func (v Variant) tokenDiffs(redacted bool) []tokenDiff {
	const mostDiffs, mostPerLevel = 12, 3
	var diffs []tokenDiff
	for _, level := range v.worstFirst() {
		for _, diff := range firstOf(evidenceOf(level).Worst, min(mostPerLevel, mostDiffs-len(diffs))) {
			diffs = append(diffs, newTokenDiff(level, diff, redacted))
		}
	}
	return diffs
}

func newTokenDiff(level *result.Cell, diff result.TokenDiff, redacted bool) tokenDiff {
	const longestPrompt, mostBefore = 600, 64
	event := "differs at"
	if !diff.Flip {
		event = "same tokens, largest KL at"
	}
	prompt := []rune(diff.Prompt)
	if len(prompt) > longestPrompt {
		prompt = append([]rune("…"), prompt[len(prompt)-longestPrompt:]...)
	}
	shown := tokenDiff{
		Title: fmt.Sprintf("%s at %s: %s position %d", clip(Plain(diff.Request), 80), clip(Plain(level.Name()), 80),
			event, diff.Position),
		Facts: fmt.Sprintf("KL is %s nats there, and %s on average over the request. Compared %s, in run %d.",
			short(diff.KL), short(diff.MeanKL), diff.View.How(), diff.Run),
		Prompt: strings.Join(visibleAll(strings.Split(string(prompt), "\n"), longestPrompt+1), "\n"),
		Before: visibleAll(diff.Before[max(0, len(diff.Before)-mostBefore):], longestToken),
	}
	for role, continuation := range []result.Continuation{diff.Stock, diff.Patched} {
		shown.Sides[role] = newDiffSide(roles[role], continuation, redacted)
	}
	return shown
}

const longestToken = 40

func newDiffSide(name string, continuation result.Continuation, redacted bool) diffSide {
	const mostTokens, mostAlternatives = 32, 10
	side := diffSide{Name: name, Tokens: visibleAll(firstOf(continuation.Tokens, mostTokens), longestToken)}
	chosen := slices.IndexFunc(continuation.Alternatives, func(candidate result.Alternative) bool {
		return len(continuation.Tokens) > 0 && candidate.Text == continuation.Tokens[0]
	})
	for i, candidate := range firstOf(continuation.Alternatives, mostAlternatives) {
		probability := math.Exp(candidate.Logprob)
		shown := alternative{Text: strings.ReplaceAll(spellOut(clip(candidate.Text, longestToken)), " ", "␣"),
			Chosen:  i == chosen,
			Logprob: significant(candidate.Logprob, 3), Probability: cmp.Or(share(&probability), "invalid")}
		if probability > 0 {
			shown.Percent = int(math.Round(100 * min(1, probability)))
		}
		// An id below 0 only stands in for a server that gives none.
		if candidate.ID >= 0 && !redacted {
			shown.ID = strconv.Itoa(int(candidate.ID))
		}
		side.Alternatives = append(side.Alternatives, shown)
	}
	return side
}

func visibleAll(texts []string, longest int) []string {
	return each(texts, func(text string) string { return spellOut(clip(text, longest)) })
}
