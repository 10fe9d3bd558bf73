package numerics

import (
	"maps"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// Event is a kind of rare event at a single position.
type Event int

// The kinds, from largest to smallest. An event also counts as each smaller kind.
const (
	Gross Event = iota
	Spike
	NearSpike // one that a patch within the margin could turn into a spike
	eventCount
)

// events are those of one comparison of two passes.
type events struct {
	prompts [eventCount]source.PromptSet // with an event of each kind
	// These count each prompt's positions that were scored, and those of them from the first that differs in any bit.
	scored, differing map[int]int
}

func eventsOf(alignments []*Alignment) events {
	found := events{[eventCount]source.PromptSet{{}, {}, {}}, map[int]int{}, map[int]int{}}
	for _, a := range slices.DeleteFunc(slices.Clone(alignments), isNil) {
		prompt, scored := a.Request.PromptIndex, a.Total().Count
		found.note(prompt, a.notableScore, a.GrossNats > 0)
		if found.scored[prompt] = max(found.scored[prompt], scored); !a.Identical {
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

// Matched counts the prompts with one kind of event for the candidate, and another for the teacher. More comparisons
// find more events, so both counts are over the same number of them. It is nil if a side has none.
func (v *View) Matched(kind, teachers Event) *result.Spikes {
	repeats := slices.Clone(v.cell.phase.roundingEvents)
	for _, repeat := range v.TeacherRepeats {
		repeats = append(repeats, repeat.events...)
	}
	// If some of the teacher's comparisons must be left out, those with fewest events go, in the candidate's favour.
	slices.SortStableFunc(repeats, func(a, b events) int { return len(b.prompts[teachers]) - len(a.prompts[teachers]) })
	matched := min(len(repeats), len(v.Cross.events))
	if matched == 0 {
		return nil
	}
	match := &result.Spikes{}
	// A fault in one run must not be thinned out by further clean ones, so that run counts whole.
	match.Patched = expectedPrompts(kind, v.Cross.events, matched)
	for _, run := range v.Cross.events {
		match.Patched = max(match.Patched, len(run.prompts[kind]))
	}
	match.Stock = len(promptsWith(teachers, repeats[:matched]))
	// If stock comes nowhere near a spike, longer comparisons would find none either.
	if len(promptsWith(NearSpike, repeats)) > 0 {
		match.StockAnswers = max(answersWorth(repeats, v.Cross.events), match.Stock)
	}
	return match
}

// answersWorth is the teacher's chances of an event, counted in answers of the candidate's length. Only a position at
// which the teacher differs from itself is a chance: the rounding probe scores only the ends of some answers, and a
// repeat that gives the same bits could not have had an event.
func answersWorth(teacher, candidate []events) int {
	length, answers := longestByPrompt(candidate, func(e events) map[int]int { return e.scored })
	chances, prompts := longestByPrompt(teacher, func(e events) map[int]int { return e.differing })
	worth := min(prompts, int(math.Round(float64(chances*answers)/float64(max(length, 1)))))
	// Without this floor, a teacher with almost no such positions would make any rate of the candidate's look like
	// chance.
	return max(worth, min(answers, threshold.Prompts))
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
func expectedPrompts(kind Event, comparisons []events, chosen int) int {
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

func promptsWith(kind Event, comparisons []events) source.PromptSet {
	all := source.PromptSet{}
	for _, comparison := range comparisons {
		maps.Copy(all, comparison.prompts[kind])
	}
	return all
}
