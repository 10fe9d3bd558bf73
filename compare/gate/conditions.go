package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// rareShare is the share of divergent answers under which a fault counts as rare.
const rareShare = 0.2

// condition is a candidate trigger of a fault.
type condition struct {
	finding Finding // its Summary is a phrase such as "in decoded tokens"
	holds   func(trace levelTrace, position int) bool
	bit     mask
	// ofPrompt marks a property of the prompt: its runs are one piece of evidence, not several.
	ofPrompt bool
	// fitted marks a condition that a few bad answers would meet by chance.
	fitted bool
}

func (f *field) candidates() (all []*condition) {
	add := func(kind, phrase string, holds func(levelTrace, int) bool) *condition {
		c := &condition{finding: Finding{Kind: kind, Summary: phrase}, holds: holds, bit: 1 << len(all)}
		all = append(all, c)
		return c
	}
	from := func(kind string, quantity func(levelTrace, int) int, phrase func(from, below int) string) (*condition, int) {
		start, below, found := f.threshold(quantity)
		if !found {
			return &condition{}, 0
		}
		c := add(kind, phrase(start, below), func(t levelTrace, i int) bool { return quantity(t, i) >= start })
		c.fitted = true
		return c, start
	}

	if affected, clean := f.affectedLevels(); len(clean) > 0 {
		kind, phrase := kindBatchShape, fmt.Sprintf("at concurrency %s, not at %s", listLevels(affected), listLevels(clean))
		if slices.Max(clean) < affected[0] {
			kind, phrase = kindConcurrency, fmt.Sprintf("at concurrency %d and above, not at %s", affected[0], listLevels(clean))
		}
		add(kind, phrase, func(t levelTrace, _ int) bool { return slices.Contains(affected, t.level) }).finding.MinConcurrency = &affected[0]
	}
	context, start := from(kindContextLength, func(t levelTrace, i int) int { return t.PromptTokens + i }, func(from, below int) string {
		if below < from-1 {
			return fmt.Sprintf("from a context length between %d and %d tokens", below+1, from)
		}
		return fmt.Sprintf("from a context of %d tokens", from)
	})
	context.ofPrompt, context.finding.MinContextTokens = true, &start
	aged, age := from(kindAfterRequests, func(t levelTrace, _ int) int { return t.Sequence }, func(from, _ int) string {
		return fmt.Sprintf("after the server has had about %d requests", from)
	})
	if aged.finding.MinRequests = &age; aged.holds != nil && f.recoversAfter(age) {
		all = all[:len(all)-1]
	}
	add(kindDecodeOnly, "in decoded tokens, not in those that come from prefill", func(t levelTrace, i int) bool { return !t.Prefilled[i] }).fitted = true
	add(kindPrefillOnly, "in tokens that come from prefill, not in decoded ones", func(t levelTrace, i int) bool { return t.Prefilled[i] }).fitted = true
	if f.view == record.Followed || f.view == record.Scored {
		return all
	}
	prompt, length := from(kindPromptLength, func(t levelTrace, _ int) int { return t.PromptTokens }, func(from, below int) string {
		return fmt.Sprintf("with prompts of %d tokens or more, not with those of up to %d", from, below)
	})
	prompt.ofPrompt, prompt.finding.MinContextTokens = true, &length
	add(kindCacheHit, "on a prefix-cache hit", func(t levelTrace, _ int) bool { return t.CacheHit }).ofPrompt = true
	add(kindSharedPrefix, "in requests that share a prefix with others", func(t levelTrace, _ int) bool { return t.SharedPrefix }).ofPrompt = true
	return all
}

func (f *field) affectedLevels() (affected, clean []int) {
	levels, hottest := f.byLevel(nil), count{}
	for _, level := range slices.Sorted(maps.Keys(levels)) {
		if levels[level].meanKL() > hottest.meanKL() {
			hottest = levels[level]
		}
	}
	for _, level := range slices.Sorted(maps.Keys(levels)) {
		// A level that meets the trigger only now and then is affected all the same.
		if isClean(levels[level], hottest) && levels[level].gross <= hottest.gross/50 {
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

// recoversAfter says that some level is clean after so many requests. Decay with age would spare none,
// and a fault of concurrency also begins at some request: the first of its level.
func (f *field) recoversAfter(requests int) bool {
	const fewestPositions = 64
	levels := f.byLevel(func(trace levelTrace) bool { return trace.Sequence >= requests })
	for _, part := range levels {
		for _, other := range levels {
			if part.positions >= fewestPositions && isClean(part, other) {
				return true
			}
		}
	}
	return false
}

// confines says that the fault is absent where c does not hold, on more evidence than chance would give.
func (f *field) confines(c *condition) bool {
	inside, outside := f.split(c, func(mask) bool { return true })
	return isClean(outside.count, inside.count) && beyondChance(c.ofPrompt, outside, inside, 1e-3)
}

func (f *field) split(c *condition, within func(mask) bool) (inside, outside region) {
	return f.region(func(m mask) bool { return within(m) && m&c.bit != 0 }), f.region(func(m mask) bool { return within(m) && m&c.bit == 0 })
}

// beyondChance says that clean would have shown the fault, had it been there at affected's rate.
func beyondChance(byPrompt bool, clean, affected region, level float64) bool {
	units, hot, tried := affected.responses, affected.hotResponses, clean.responses
	if byPrompt {
		units, hot, tried = affected.prompts, affected.hotPrompts, clean.prompts
	}
	// Fisher's exact test with no hot unit on one side: the chance that all of them fall on the other.
	chance := 1.0
	for i := range hot {
		chance *= float64(units-i) / float64(units+tried-i)
	}
	return chance < level && float64(clean.positions)*affected.rate() >= 4
}

// explain returns the conditions that the fault needs. Those that the data cannot tell apart form one group.
func (f *field) explain() (groups [][]*condition) {
	confining := slices.DeleteFunc(slices.Clone(f.conditions), func(c *condition) bool { return !f.confines(c) })
	// needed says that the fault is absent where other holds and c does not, so c adds something to other.
	needed := func(c, other *condition) bool {
		both, without := f.split(c, func(m mask) bool { return m&other.bit != 0 })
		// A fitted cut can always be moved past the few mildest answers.
		if c.fitted && !other.ofPrompt && without.prompts < leastSlicePrompts {
			return false
		}
		return isClean(without.count, both.count) && beyondChance(c.ofPrompt && other.ofPrompt, without, both, 0.01)
	}
	// refuted says that the fault does show there.
	refuted := func(c, other *condition) bool {
		both, without := f.split(c, func(m mask) bool { return m&other.bit != 0 })
		return without.hot >= 4 && without.rate() > both.rate()/4
	}
	kept := slices.DeleteFunc(slices.Clone(confining), func(c *condition) bool {
		return slices.ContainsFunc(confining, func(other *condition) bool {
			return other != c && (needed(other, c) && !needed(c, other) && !refuted(other, c) || refuted(c, other) && !refuted(other, c))
		})
	})
	for _, c := range kept {
		twin := slices.IndexFunc(groups, func(group []*condition) bool { return !needed(c, group[0]) && !needed(group[0], c) })
		if twin < 0 {
			groups = append(groups, []*condition{c})
		} else {
			groups[twin] = append(groups[twin], c)
		}
	}
	// A condition can add to each of two others and nothing to both together.
	for i := len(groups) - 1; i >= 0 && len(groups) > 2; i-- {
		others := allOf(groups) &^ groups[i][0].bit
		both, without := f.split(groups[i][0], func(m mask) bool { return m&others == others })
		if !isClean(without.count, both.count) || !beyondChance(false, without, both, 0.01) {
			groups = slices.Delete(groups, i, i+1)
		}
	}
	return groups
}

// allOf is the mask of positions that meet every group's condition.
func allOf(groups [][]*condition) (all mask) {
	for _, group := range groups {
		all |= group[0].bit
	}
	return all
}

func (f *field) describe(group []*condition) Finding {
	inside, outside := f.split(group[0], func(mask) bool { return true })
	figures := fmt.Sprintf("in the %s view, mean KL is %s nats there and %s elsewhere", f.view, nats(inside.meanKL()), nats(outside.meanKL()))
	if len(group) == 1 {
		finding := group[0].finding
		finding.Summary = "Only " + finding.Summary + ": " + figures + "."
		return finding
	}
	var phrases []string
	for _, c := range group {
		phrases = append(phrases, "only "+c.finding.Summary)
	}
	return Finding{Kind: kindAmbiguous, Summary: "The data cannot tell whether it goes wrong " + strings.Join(phrases, "; or ") + ": " +
		figures + ". `inferpair locate` or --suite thorough can separate them."}
}

func (f *field) describeRare(confined bool, inside, whole region) Finding {
	if !confined {
		inside = whole
		// The few prompts may be all that reach a condition, such as the longest ones.
		for _, c := range f.conditions {
			if with, without := f.split(c, func(mask) bool { return true }); c.ofPrompt && isClean(without.count, with.count) && 2*with.hotResponses > with.responses {
				return Finding{Kind: kindAmbiguous, Summary: fmt.Sprintf("It goes wrong on only %s. The data cannot tell whether that is their content, "+
					"or whether it goes wrong %s; `inferpair locate` can.", plural(with.hotPrompts, "prompt"), c.finding.Summary)}
			}
		}
	}
	hot := max(inside.hotResponses, 1)
	summary := fmt.Sprintf("About one request in %.0f diverges (%d of %d answers)", float64(inside.responses)/float64(hot), hot, inside.responses)
	switch repeats := float64(inside.responses) / float64(inside.prompts); {
	case repeats < 2 || hot < 2:
	case float64(hot) >= 0.75*repeats*float64(inside.hotPrompts):
		summary += ", on the same " + plural(inside.hotPrompts, "prompt") + " each time"
	default:
		summary += ", spread over " + plural(inside.hotPrompts, "prompt")
	}
	return Finding{Kind: kindRareRequests, Summary: summary + "."}
}
