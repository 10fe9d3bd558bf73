package gate

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

// abilitiesLost holds back a patched server that cannot do what the same kind of stock server can. The capture asks
// both sides only for what both support, so the loss would otherwise just make the test easier.
func abilitiesLost(s subject) []ruling {
	stock, patched := s.result.Stock, s.result.Patched
	if stock.Schedule == nil || patched.Schedule == nil || stock.Server.Dialect != patched.Server.Dialect {
		return nil
	}
	had, has := stock.Server.Supports, patched.Server.Supports
	var lost lostAbilities
	for _, ability := range []struct {
		name     string
		had, has bool
	}{
		{"a fixed length", had.IgnoreEOS, has.IgnoreEOS},
		{"prompt scoring", slices.Contains(stock.Schedule.Forced, record.Scored), has.PromptScoring},
		{"cache bypass", had.CacheControl, has.CacheControl},
		{"token ids in logprobs", had.TokenIDs, has.TokenIDs},
		{"token-id prompts", had.TokenIDPrompts, has.TokenIDPrompts},
		{"tokenising", had.Tokenize, has.Tokenize},
		// A capture of an earlier release records neither of the next two abilities. So they count as lost only if this
		// capture was taken against stock, and thus probed alike.
		{"forced decoding", patched.Schedule.OneScript, has.ForcedDecoding},
		{"token ids on its own route", had.NativeTokenIDs && patched.Schedule.Baseline != "",
			has.NativeTokenIDs || has.TokenIDs},
	} {
		if ability.had && !ability.has {
			lost = append(lost, ability.name)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return []ruling{{topic: "abilities", status: Inconclusive, why: lost}}
}

type lostAbilities []string

func (l lostAbilities) String() string {
	return "The patched server failed the probe for " + prose.List(l) + ", which stock has, so less was tested. " +
		"`inferpair probe` on each shows the difference; restore it, or turn it off on both."
}
