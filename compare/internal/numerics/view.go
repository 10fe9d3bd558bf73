package numerics

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// View gathers the positions of one cell that were obtained in one way.
type View struct {
	Name       record.View
	Alignments []*Alignment // the candidate against the teacher
	Cross      *Tally       // the same, pooled
	// TeacherRepeats has a tally for each way in which the teacher was set against itself: its noise.
	TeacherRepeats   []*Tally
	CandidateRepeats []*Tally
	// Band is the range of token ids that the candidate most steadily treats otherwise than the teacher.
	Band TokenBand

	// LastRun and WorstRuns are single runs of Cross, so that a fault in one run is not diluted by the others.
	// WorstRuns holds the few earlier runs with most KL, and none that merely repeats another.
	LastRun   *Run
	WorstRuns []*Run

	passes [][]*Alignment // by request, until the phase is whole and they can be tallied
	tokens *tokenMarks
	added  []*Alignment // of the prompts that inquiries added
	// addedAgain are the teacher against itself on those prompts.
	addedAgain []*Alignment
}

// tally pools the view's passes. A free view's are its runs, in order. The added prompts join the first pass but no
// run.
func (v *View) tally(free bool) {
	for i, pass := range v.passes {
		if free {
			v.addRun(i+1, pass)
		}
		if i == 0 {
			pass = append(pass, v.added...)
		}
		v.Cross.add(pass)
		v.Alignments = append(v.Alignments, slices.DeleteFunc(pass, isNil)...)
	}
	v.passes, v.added = nil, nil
}

func isNil(a *Alignment) bool { return a == nil }

// Run is the candidate against the teacher in one run.
type Run struct {
	Number int
	*Tally
}

// addRun takes the runs in order.
func (v *View) addRun(number int, alignments []*Alignment) {
	run := &Run{number, newTally(v.Cross.prompts)}
	if run.add(alignments); run.pairs == 0 {
		return
	}
	if v.LastRun != nil {
		v.WorstRuns = append(v.WorstRuns, v.LastRun)
	}
	v.LastRun = run
	v.WorstRuns = slices.DeleteFunc(v.WorstRuns, func(earlier *Run) bool {
		return slices.Equal(earlier.Clusters(All, Every), run.Clusters(All, Every))
	})
	slices.SortStableFunc(v.WorstRuns, func(a, b *Run) int { return cmp.Compare(b.meanKL(), a.meanKL()) })
	v.WorstRuns = v.WorstRuns[:min(len(v.WorstRuns), threshold.EarlierRuns)]
}

// GrossPrompts are the prompts on which the candidate has a gross event.
func (v *View) GrossPrompts() source.PromptSet { return union(v.Cross.events[Gross]) }

// Matched counts the prompts with one kind of event for the candidate, and with another for the teacher against
// itself. More comparisons find more events, so both counts are over the same number of them.
// It is not ok if a side has none.
func (v *View) Matched(kind, teachers Event, rounding *Rounding) (candidate, teacher int, ok bool) {
	var repeats []source.PromptSet
	for _, repeat := range v.TeacherRepeats {
		repeats = append(repeats, repeat.events[teachers]...)
	}
	if rounding.steady() {
		repeats = append(repeats, rounding.events[teachers]...)
	}
	// If some of the teacher's comparisons must be left out, those with fewest events go, in the candidate's favour.
	slices.SortStableFunc(repeats, func(a, b source.PromptSet) int { return len(b) - len(a) })
	matched := min(len(repeats), len(v.Cross.events[kind]))
	// A fault in one run must not be thinned out by further clean ones, so that run counts whole.
	candidate = expectedUnion(v.Cross.events[kind], matched)
	for _, run := range v.Cross.events[kind] {
		candidate = max(candidate, len(run))
	}
	return candidate, len(union(append(repeats[:matched], eventsOf(v.addedAgain)[teachers]))), matched > 0
}

// expectedUnion is how many prompts a random choice of so many of the sets would hold, on average. Unlike any one
// choice, it does not depend on the run in which an event fell.
func expectedUnion(sets []source.PromptSet, chosen int) int {
	sightings := map[int]int{}
	for _, set := range sets {
		for prompt := range set {
			sightings[prompt]++
		}
	}
	var expected float64
	for _, seen := range slices.Sorted(maps.Values(sightings)) {
		missed := 1.0 // the chance that no chosen set has the prompt
		for i := range chosen {
			missed *= float64(max(len(sets)-seen-i, 0)) / float64(len(sets)-i)
		}
		expected += 1 - missed
	}
	return int(math.Round(expected))
}

func union(sets []source.PromptSet) source.PromptSet {
	all := source.PromptSet{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}
