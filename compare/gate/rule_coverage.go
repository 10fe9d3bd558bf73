package gate

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// fewPositionsScored holds back a level where nearly all that was generated went unscored. Many prompts do not make
// up for that, because what they add is always the first few tokens of an answer.
func fewPositionsScored(s subject) []ruling {
	coverage := s.cell.DecodeCoverage()
	if s.result.TextOnly || s.evidence().UsablePairs == 0 || coverage >= threshold.ScoredShare {
		return nil
	}
	if s.cell.Identical() && s.evidence().HiddenLogprobs == nil {
		return nil // every entry was compared bit for bit, whether or not it could be scored
	}
	followed := slices.ContainsFunc(s.evidence().Views, func(v *result.View) bool { return v.Name == record.Followed })

	advice := "Answers part early, and following did not run to score the rest. Turn on --follow, " +
		"or on a server that cannot follow, add prompts and ask for shorter answers."
	switch {
	case s.evidence().HiddenLogprobs != nil:
		advice = "The other tokens came without logprobs; most likely speculation hid them, so turn it off."
	case followed:
		advice = "Raise --follow-budget, or ask for shorter answers: following stops at a character of several " +
			"tokens, and at the first flip of a request with a schema, tools, stop strings or a penalty."
	}
	why := say("only %.0f%% of the generated positions could be scored, and %.0f%% are needed. %s",
		math.Floor(100*coverage), 100*threshold.ScoredShare, advice)
	return []ruling{{topic: "coverage", weight: -coverage, status: result.Inconclusive, why: why}}
}
