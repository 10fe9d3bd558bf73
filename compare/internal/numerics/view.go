package numerics

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// View gathers the positions of one cell that were obtained in one way.
type View struct {
	*result.View
	cell       *Cell
	Alignments []*Alignment // the candidate against the teacher
	Cross      *Tally       // the same, pooled
	// TeacherRepeats has a tally for each way in which the teacher was set against itself: its noise.
	TeacherRepeats   []*Tally
	CandidateRepeats []*Tally
	// LastRun and WorstRuns are single runs of Cross, so that a fault in one run is not diluted by the others.
	// WorstRuns holds the few earlier runs with most KL, and none that merely repeats another.
	LastRun   *Run
	WorstRuns []*Run

	passes [][]*Alignment // by request, until the phase is whole and they can be tallied
	tokens *tokenMarks
}

// tally pools the view's passes. A free view's are its runs, in order.
func (v *View) tally(free bool) {
	for i, pass := range v.passes {
		if free {
			v.addRun(i+1, pass)
		}
		v.Cross.add(pass)
		v.Alignments = append(v.Alignments, slices.DeleteFunc(pass, isNil)...)
	}
	v.passes = nil
}

func isNil(a *Alignment) bool { return a == nil }

// Run is the candidate against the teacher in one run. It is judged as a whole, so it has no other slice than All.
type Run struct {
	Number int
	*Tally
}

// addRun takes the runs in order.
func (v *View) addRun(number int, alignments []*Alignment) {
	run := &Run{number, v.cell.pair.newTally()}
	run.unsliced = true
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
