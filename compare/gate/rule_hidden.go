package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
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
	weight := float64(len(hidden.OtherText))
	return []ruling{{topic: "hidden", weight: weight, status: Inconclusive, why: hiddenSeen{hidden}}}
}

type hiddenSeen struct{ *compare.HiddenLogprobs }

func (h hiddenSeen) String() string {
	text := fmt.Sprintf("%s on the patched server and %d on stock got tokens without logprobs",
		prose.Plural(h.Patched, "prompt"), h.Stock)
	if len(h.OtherText) > 0 {
		text += fmt.Sprintf(", and on %d the text differs at such a token (request %q)", len(h.OtherText),
			h.OtherText[0])
	}
	return text + ". Most likely speculation hid the logprobs: turn off speculative decoding on both servers to have " +
		"those tokens scored. A parser of tool calls can hide them too, " +
		"and so can SGLang's chat route without --follow."
}
