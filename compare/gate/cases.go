package gate

import (
	"slices"

	"github.com/inferpair/inferpair/compare/result"
)

// applyAmongCases gathers rulings as apply does, for a comparison that may be one of a matrix. Each case is another
// chance of a false alarm, so a failure must stand with the error rate shared among them all. One that does not is
// inconclusive. It is never a pass, which is what merely widening the intervals could make of it.
func applyAmongCases(rules []rule, s subject) []ruling {
	rulings := apply(rules, s)
	if s.policy.Cases < 2 || !slices.ContainsFunc(rulings, ruling.fails) {
		return rulings
	}
	s.otherCases = s.policy.Cases - 1
	strict := apply(rules, s)
	for i, alone := range rulings {
		stands := func(r ruling) bool { return r.topic == alone.topic && r.status == result.Fail }
		if alone.status != result.Fail || slices.ContainsFunc(strict, stands) {
			continue
		}
		doubtful := &rulings[i]
		doubtful.status = result.Inconclusive
		doubtful.why = say("%s That would fail alone, but among %d cases it may be chance; take this case again "+
			"with more runs or prompts.", alone.why, s.policy.Cases)
		for _, other := range strict {
			if other.topic == alone.topic && other.status == result.Inconclusive {
				doubtful.doubts = slices.Concat(doubtful.doubts, other.doubts)
				doubtful.speedOpen = other.speedOpen
				doubtful.wantsRuns, doubtful.needsRuns = other.wantsRuns, other.wantsRuns
			}
		}
	}
	return rulings
}
