package numerics

import (
	"maps"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// eventKind is a kind of rare event at a single position.
type eventKind int

// The kinds, from largest to smallest. An event also counts as each smaller kind.
const (
	grossEvent eventKind = iota
	spikeEvent
	nearSpikeEvent // one that a patch within the margin could turn into a spike
	eventCount
)

// events are those of one comparison of two passes.
type events struct {
	prompts [eventCount]source.PromptSet // with an event of each kind
	// These count each prompt's positions that were scored, and those of them from the first that differs in any bit.
	scored, differing map[int]int
}

func eventsOf(alignments []*alignment) events {
	found := events{[eventCount]source.PromptSet{{}, {}, {}}, map[int]int{}, map[int]int{}}
	for _, a := range slices.DeleteFunc(slices.Clone(alignments), isNil) {
		prompt, scored := a.request.PromptIndex, a.total().Count
		found.note(prompt, a.notableScore, a.grossNats > 0)
		if found.scored[prompt] = max(found.scored[prompt], scored); !a.identical {
			found.differing[prompt] = max(found.differing[prompt], scored-a.sameUpTo)
		}
	}
	return found
}

// note takes the largest position of an answer.
func (e *events) note(prompt int, size float64, gross bool) {
	for kind, has := range [eventCount]bool{
		gross, size > threshold.SpikeKL, size > threshold.SpikeKL/threshold.RoundingFactor,
	} {
		if has {
			e.prompts[kind][prompt] = true
		}
	}
}

// matched counts the prompts with one kind of event for the patched side, and another for stock. More comparisons
// find more events, so both counts are over the same number of them. It is nil if a side has none.
func (v *viewReading) matched(kind, stocks eventKind) *result.Spikes {
	repeats := slices.Clone(v.cell.phase.roundingEvents)
	for _, repeat := range v.stockRepeats {
		repeats = append(repeats, repeat.events...)
	}
	// If some of stock's comparisons must be left out, those with fewest events go, in the patched side's favour.
	slices.SortStableFunc(repeats, func(a, b events) int { return len(b.prompts[stocks]) - len(a.prompts[stocks]) })
	matched := min(len(repeats), len(v.cross.events))
	if matched == 0 {
		return nil
	}
	match := &result.Spikes{}
	// A fault in one run must not be thinned out by further clean ones, so that run counts whole.
	match.Patched = expectedPrompts(kind, v.cross.events, matched)
	for _, run := range v.cross.events {
		match.Patched = max(match.Patched, len(run.prompts[kind]))
	}
	match.Stock = len(promptsWith(stocks, repeats[:matched]))
	// If stock comes nowhere near a spike, longer comparisons would find none either. That cannot be said of a probe
	// that was sized for another phase.
	if len(promptsWith(nearSpikeEvent, repeats)) > 0 || v.cell.phase.borrowed {
		match.StockAnswers = max(answersWorth(repeats, v.cross.events), match.Stock)
	}
	return match
}

// answersWorth is stock's chances of an event, counted in answers of the patched side's length. Only a position at
// which stock differs from itself is a chance: the rounding probe scores only the ends of some answers, and a
// repeat that gives the same bits could not have had an event.
func answersWorth(stock, patched []events) int {
	length, answers := longestByPrompt(patched, func(e events) map[int]int { return e.scored })
	chances, prompts := longestByPrompt(stock, func(e events) map[int]int { return e.differing })
	worth := min(prompts, int(math.Round(float64(chances*answers)/float64(max(length, 1)))))
	// Without this floor, a stock with almost no such positions would make any rate of the patched side's look like
	// chance. It is in answers of the usual length, so that longer ones do not count against the patch.
	const usualLength = 128
	floor := threshold.Prompts * usualLength * answers / max(length, usualLength*answers, 1)
	return max(worth, min(answers, max(floor, 1)))
}

// longestByPrompt adds up the most positions that each prompt has in any one comparison.
func longestByPrompt(comparisons []events, of func(events) map[int]int) (positions, prompts int) {
	longest := map[int]int{}
	for _, comparison := range comparisons {
		for prompt, count := range of(comparison) {
			positions += max(count-longest[prompt], 0)
			longest[prompt] = max(longest[prompt], count)
		}
	}
	return positions, len(longest)
}

// expectedPrompts is how many prompts with an event a random choice of so many comparisons would hold, on average.
// Unlike any one choice, it does not depend on the run in which an event fell.
func expectedPrompts(kind eventKind, comparisons []events, chosen int) int {
	sightings := map[int]int{}
	for _, comparison := range comparisons {
		for prompt := range comparison.prompts[kind] {
			sightings[prompt]++
		}
	}
	var expected float64
	for _, seen := range slices.Sorted(maps.Values(sightings)) {
		missed := 1.0 // the chance that no chosen comparison has the prompt
		for i := range chosen {
			missed *= float64(max(len(comparisons)-seen-i, 0)) / float64(len(comparisons)-i)
		}
		expected += 1 - missed
	}
	return int(math.Round(expected))
}

func promptsWith(kind eventKind, comparisons []events) source.PromptSet {
	all := source.PromptSet{}
	for _, comparison := range comparisons {
		maps.Copy(all, comparison.prompts[kind])
	}
	return all
}
