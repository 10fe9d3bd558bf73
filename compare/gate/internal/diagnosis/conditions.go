package diagnosis

import (
	"fmt"
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// condition is a candidate trigger of a fault.
type condition struct {
	finding result.Finding // its Summary is a phrase such as "in decoded tokens"
	holds   func(trace levelTrace, position int) bool
	bit     mask
	// ofPrompt marks a property of the prompt: its runs are one piece of evidence, not several.
	ofPrompt bool
	// fitted marks a condition that is easily met by chance: its threshold was chosen to fit, or it is one of only two
	// cases.
	fitted bool
}

// quantity is something about a position that a fault may need enough of.
type quantity func(trace levelTrace, position int) int

var (
	decodeOnly = result.Finding{
		Kind: result.FindingDecodeOnly, Summary: "in decoded tokens, not in those that come from prefill",
	}
	prefillOnly = result.Finding{
		Kind: result.FindingPrefillOnly, Summary: "in tokens that come from prefill, not in decoded ones",
	}
)

// candidates lists the conditions worth testing, each fitted to the field.
func (f *field) candidates() []*condition {
	all := []*condition{f.ofLevels(), f.ofContextLength(), f.ofDepth(), f.ofPeriod(), f.ofAge(), {
		finding: decodeOnly,
		holds:   func(t levelTrace, i int) bool { return !t.Prefilled[i] }, fitted: true,
	}, {
		finding: prefillOnly,
		holds:   func(t levelTrace, i int) bool { return t.Prefilled[i] }, fitted: true,
	}}
	cacheHit := &condition{
		finding: result.Finding{Kind: result.FindingCacheHit, Summary: "on a prefix-cache hit"},
		holds:   func(t levelTrace, _ int) bool { return t.CacheHit }, ofPrompt: true,
	}
	switch f.view {
	case record.Scored:
		all = append(all, cacheHit) // it has hits only where they were meant
	case record.Timed, record.Untimed:
		all = append(all, f.ofPromptLength(), cacheHit, &condition{
			finding: result.Finding{Kind: result.FindingSharedPrefix, Summary: "in requests that share a prefix with others"},
			holds:   func(t levelTrace, _ int) bool { return t.SharedPrefix }, ofPrompt: true,
		})
	default: // following sends other prompts than the workload's, and uses the cache differently
	}
	all = slices.DeleteFunc(all, func(c *condition) bool { return c == nil })
	for i, c := range all {
		c.bit = 1 << i
	}
	return all
}

// atLeast is the fitted condition that a length has reached a value.
func atLeast(length quantity, from int, finding result.Finding) *condition {
	holds := func(t levelTrace, i int) bool { return length(t, i) >= from }
	return &condition{finding: finding, holds: holds, fitted: true, ofPrompt: true}
}

// ofLevels, like the functions after it, is nil if no such condition splits the field.
func (f *field) ofLevels() *condition {
	affected, clean := f.affectedLevels()
	if len(clean) == 0 {
		return nil
	}
	return &condition{
		finding: levelFinding(affected, clean),
		holds:   func(t levelTrace, _ int) bool { return slices.Contains(affected, t.level) },
	}
}

// levelFinding takes two lists of levels in rising order.
func levelFinding(affected, clean []int) result.Finding {
	kind, where := result.FindingBatchShape, prose.Numbers(affected)
	if slices.Max(clean) < affected[0] {
		kind, where = result.FindingConcurrency, fmt.Sprintf("%d and above", affected[0])
	}
	phrase := fmt.Sprintf("at concurrency %s, not at %s", where, prose.Numbers(clean))
	return result.Finding{Kind: kind, Summary: phrase, MinConcurrency: &affected[0]}
}

func (f *field) ofContextLength() *condition {
	context := func(t levelTrace, i int) int { return t.PromptTokens + i }
	from, below, found := f.onset(context)
	if !found {
		return nil
	}
	phrase := fmt.Sprintf("from a context of %d tokens", from)
	if below < from-1 {
		phrase = fmt.Sprintf("from a context length between %d and %d tokens", below+1, from)
	}
	return atLeast(context, from,
		result.Finding{Kind: result.FindingContextLength, Summary: phrase, MinContextTokens: &from})
}

func (f *field) ofPromptLength() *condition {
	length := func(t levelTrace, _ int) int { return t.PromptTokens }
	from, below, found := f.onset(length)
	if !found {
		return nil
	}
	phrase := fmt.Sprintf("with prompts of %d tokens or more, not with those of up to %d", from, below)
	return atLeast(length, from,
		result.Finding{Kind: result.FindingPromptLength, Summary: phrase, MinContextTokens: &from})
}

func (f *field) ofDepth() *condition {
	depth := func(t levelTrace, i int) int { return t.depth[i] }
	from, below, found := f.onset(depth)
	if !found || from < threshold.LeastDepth {
		return nil
	}
	phrase := fmt.Sprintf("from decode step %d of a request", from)
	if below < from-1 {
		phrase = fmt.Sprintf("from a decode step between %d and %d of a request", below+1, from)
	}
	return atLeast(depth, from,
		result.Finding{Kind: result.FindingDecodeDepth, Summary: phrase, MinDecodedTokens: &from})
}

func (f *field) ofPeriod() *condition {
	period, remainder, found := f.period()
	if !found {
		return nil
	}
	holds, prompts := func(t levelTrace, i int) bool { return (t.PromptTokens+i)%period == remainder },
		map[string]bool{}
	f.eachPosition(func(trace, position int, one count) {
		if one.divergent > 0 && holds(f.traces[trace], position) {
			prompts[f.traces[trace].Request] = true
		}
	})
	if len(prompts) < threshold.TellingPositions {
		return nil // any one position has a remainder
	}
	phrase := fmt.Sprintf("where the context has %dn + %d tokens", period, remainder)
	return &condition{
		finding: result.Finding{Kind: result.FindingContextPeriod, Summary: phrase, ContextPeriod: &period,
			ContextRemainder: &remainder},
		holds: holds, fitted: true,
	}
}

func (f *field) ofAge() *condition {
	age := func(t levelTrace, _ int) int { return t.Sequence }
	from, _, found := f.onset(age)
	if !found || f.recoversAfter(from) {
		return nil
	}
	phrase := fmt.Sprintf("after the server has had about %d requests", from)
	c := atLeast(age, from, result.Finding{Kind: result.FindingAfterRequests, Summary: phrase, MinRequests: &from})
	c.ofPrompt = false // each run of a prompt comes at another age
	return c
}

func (f *field) affectedLevels() (affected, clean []int) {
	levels, worst := f.byLevel(nil), count{}
	for _, level := range slices.Sorted(maps.Keys(levels)) {
		if levels[level].excess() > worst.excess() {
			worst = levels[level]
		}
	}
	for _, level := range slices.Sorted(maps.Keys(levels)) {
		// A level that meets the trigger only now and then has a low mean, but its few gross positions give it away.
		if isClean(levels[level], worst) && levels[level].gross <= worst.gross/50 {
			clean = append(clean, level)
		} else {
			affected = append(affected, level)
		}
	}
	if len(affected) == 0 {
		return nil, nil
	}
	return affected, clean
}

// recoversAfter says that some level is clean after so many requests, which rules out the server's age as the cause.
// A fault of concurrency can look like one of age, because it begins with the first request of its level.
func (f *field) recoversAfter(requests int) bool {
	levels := f.byLevel(func(trace levelTrace) bool { return trace.Sequence >= requests })
	for _, part := range levels {
		for _, other := range levels {
			if part.positions >= threshold.RecoveryPositions && isClean(part, other) {
				return true
			}
		}
	}
	return false
}
