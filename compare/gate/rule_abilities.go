package gate

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// abilitiesLost holds back a patched server that cannot do what the same kind of stock server can. The capture asks
// both sides only for what both support, so the loss would otherwise just make the test easier.
func abilitiesLost(s subject) (rulings []ruling) {
	stock, patched := s.result.Stock, s.result.Patched
	if stock.Schedule == nil || patched.Schedule == nil || stock.Server.Dialect != patched.Server.Dialect {
		return nil
	}
	had, has := stock.Server.Supports, patched.Server.Supports
	var lost []string
	for _, ability := range []struct {
		name     string
		had, has bool
	}{
		{"a stated context limit", stock.Server.ContextLimit > 0, patched.Server.ContextLimit > 0},
		{"a fixed length", had.IgnoreEOS, has.IgnoreEOS},
		{"prompt scoring", slices.Contains(stock.Schedule.Forced, record.Scored), has.PromptScoring},
		{"cache bypass", had.BypassesCache(record.Chat), has.BypassesCache(record.Chat)},
		{"token ids in logprobs", had.TokenIDs, has.TokenIDs},
		{"token-id prompts", had.TokenIDPrompts, has.TokenIDPrompts},
		{"images", had.Images, has.Images},
		{"an adapter", true, !slices.ContainsFunc(stock.Server.Adapters,
			func(name string) bool { return !slices.Contains(patched.Server.Adapters, name) })},
		{"tokenising", had.Tokenize, has.Tokenize},
		// Another engine may have such a quirk and the same logits. Within one version, it is the patch's doing.
		{"the model's own logprobs", stock.Server.Version != "" && stock.Server.Version == patched.Server.Version &&
			stock.Server.Logprobs == record.LogprobsSteady && stock.Server.LogprobQuirks("") == nil,
			patched.Server.LogprobQuirks("") == nil},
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
	if len(lost) > 0 {
		rulings = holdBack("abilities", "The patched server failed the probe for %s, which stock has, so less was "+
			"tested. `inferpair probe` on each shows the difference; restore it, or turn it off on both.", prose.List(lost))
	}
	if lowered := limitsLowered(s); len(lowered) > 0 {
		rulings = append(rulings, holdBack("abilities", "The patched server %s. So it serves less, and less could be "+
			"tested. Restore that, or lower it on both.", prose.List(lowered))...)
	}
	return rulings
}

// limitsLowered names the amounts of which the patched server offers less than stock.
func limitsLowered(s subject) (lowered []string) {
	stock, patched := s.result.Stock.Server, s.result.Patched.Server
	for _, limit := range []struct {
		name     string
		had, has int
	}{{"context", stock.ContextLimit, patched.ContextLimit}, {"prompt", stock.PromptLimit, patched.PromptLimit}} {
		if limit.has > 0 && float64(limit.has) < threshold.KeptLength*float64(limit.had) {
			lowered = append(lowered, fmt.Sprintf("has a %s limit of %d tokens where stock has %d",
				limit.name, limit.has, limit.had))
		}
	}
	// A server lists no more alternatives than it is asked for, and against a baseline it is asked for the workload's.
	asked := math.MaxInt
	if workload := s.result.Patched.Workload; !s.result.Design.Paired && workload != nil && workload.TopLogprobs > 0 {
		asked = workload.TopLogprobs
	}
	for _, route := range []struct {
		name     record.API
		had, has int
	}{
		{record.Completions, stock.Supports.CompletionsLogprobs, patched.Supports.CompletionsLogprobs},
		{record.Chat, stock.Supports.ChatLogprobs, patched.Supports.ChatLogprobs},
	} {
		if route.has < min(route.had, asked) && !s.result.TextOnly {
			return append(lowered, fmt.Sprintf("lists %s a token on the %s API where stock lists %d",
				prose.Plural(route.has, "alternative"), route.name, route.had))
		}
	}
	return lowered
}
