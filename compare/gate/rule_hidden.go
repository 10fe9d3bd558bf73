package gate

import (
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// logprobsHidden holds back a level where tokens came without logprobs, if that is the patch's doing or if the
// answers part at such a token.
func logprobsHidden(s subject) []ruling {
	hidden := s.evidence().HiddenLogprobs
	if hidden == nil {
		return nil
	}
	byPatch := hidden.Stock == 0 && hidden.Patched > 0 ||
		s.chanceOfExcess(hidden.Patched, hidden.Stock) < threshold.Chance
	if !byPatch && len(hidden.OtherText) == 0 {
		return nil
	}
	why := say("%s on the patched server and %d on stock got tokens without logprobs",
		prose.Plural(hidden.Patched, "prompt"), hidden.Stock)
	if len(hidden.OtherText) > 0 {
		why += say(", and on %d the text differs at such a token (request %q)", len(hidden.OtherText),
			hidden.OtherText[0])
	}
	why += ". Most likely speculation hid the logprobs: turn off speculative decoding on both servers to have " +
		"those tokens scored. A parser of tool calls can hide them too, " +
		"and so can SGLang's chat route without --follow."
	return []ruling{{topic: "hidden", weight: float64(len(hidden.OtherText)), status: result.Inconclusive, why: why}}
}
