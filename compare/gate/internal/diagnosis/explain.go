package diagnosis

import (
	"slices"

	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// confines says that the fault is absent where c does not hold, on more evidence than chance would give.
func (f *field) confines(c *condition) bool {
	inside, outside := f.split(c, func(mask) bool { return true })
	return outside.cleanBeside(inside) && beyondChance(c.ofPrompt, outside, inside, threshold.ConditionChance)
}

func (f *field) split(c *condition, within func(mask) bool) (inside, outside region) {
	inside = f.region(func(m mask) bool { return within(m) && m&c.bit != 0 })
	outside = f.region(func(m mask) bool { return within(m) && m&c.bit == 0 })
	return inside, outside
}

// beyondChance says that the clean region is large enough to have shown the fault, had it been as frequent there as in
// the affected one.
func beyondChance(byPrompt bool, clean, affected region, level float64) bool {
	units, divergent, tried := affected.responses, affected.divergentResponses, clean.responses
	if byPrompt {
		units, divergent, tried = affected.prompts, affected.divergentPrompts, clean.prompts
	}
	// Fisher's exact test with no divergent unit on one side: the chance that all of them fall on the other.
	chance := 1.0
	for i := range divergent {
		chance *= float64(units-i) / float64(units+tried-i)
	}
	return chance < level && float64(clean.positions)*affected.rate() >= threshold.TellingPositions
}

// explain returns the conditions that the fault needs. Those that the data cannot tell apart form one group.
func (f *field) explain() (groups [][]*condition) {
	confining := slices.DeleteFunc(slices.Clone(f.conditions), func(c *condition) bool { return !f.confines(c) })
	// needed says that the fault is absent where other holds and c does not, so c adds something to other.
	needed := func(c, other *condition) bool {
		both, without := f.split(c, func(m mask) bool { return m&other.bit != 0 })
		// A threshold that was fitted to the data can leave out a few mild answers by chance, so it needs many clean prompts.
		if c.fitted && !other.ofPrompt && without.prompts < threshold.SlicePrompts {
			return false
		}
		return without.cleanBeside(both) &&
			beyondChance(c.ofPrompt && other.ofPrompt, without, both, threshold.RefinementChance)
	}
	// refuted says that the fault does show where other holds and c does not, so the fault does not need c.
	refuted := func(c, other *condition) bool {
		both, without := f.split(c, func(m mask) bool { return m&other.bit != 0 })
		return without.divergent >= threshold.TellingPositions && without.rate() > both.rate()/4 ||
			without.divergentResponses >= threshold.TellingPositions && without.divergentShare() > both.divergentShare()/3
	}
	kept := slices.DeleteFunc(slices.Clone(confining), func(c *condition) bool {
		return slices.ContainsFunc(confining, func(other *condition) bool {
			// other replaces c if it holds up itself, and either says more than c or shows c to be wrong.
			return other != c && !refuted(other, c) && (needed(other, c) && !needed(c, other) || refuted(c, other))
		})
	})
	for _, c := range kept {
		alike := slices.IndexFunc(groups, func(group []*condition) bool {
			return !needed(c, group[0]) && !needed(group[0], c)
		})
		if alike < 0 {
			groups = append(groups, []*condition{c})
		} else {
			groups[alike] = append(groups[alike], c)
		}
	}
	// The tests above are of pairs. With three or more, drop a condition that adds nothing to all the others together.
	for i := len(groups) - 1; i >= 0 && len(groups) > 2; i-- {
		others := allOf(groups) &^ groups[i][0].bit
		both, without := f.split(groups[i][0], func(m mask) bool { return m&others == others })
		if !without.cleanBeside(both) || !beyondChance(false, without, both, threshold.RefinementChance) {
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
