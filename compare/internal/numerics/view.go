package numerics

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// viewReading gathers the positions of one cell that were obtained in one way.
type viewReading struct {
	*result.View
	cell       *cellReading
	alignments []*alignment // the patched side against stock
	cross      *tally       // the same, pooled
	// stockRepeats has a tally for each way in which stock was set against itself: its noise.
	stockRepeats   []*tally
	patchedRepeats []*tally
	// lastRun and worstRuns are single runs of cross, so that a fault in one run is not diluted by the others.
	// worstRuns holds the few earlier runs with most KL, and none that merely repeats another.
	lastRun   *runTally
	worstRuns []*runTally

	passes [][]*alignment // by request, until the phase is whole and they can be tallied
	tokens *tokenMarks
}

// tally pools the view's passes. A free view's are its runs, in order.
func (v *viewReading) tally(free bool) {
	for i, pass := range v.passes {
		if free {
			v.addRun(i+1, pass)
		}
		v.cross.add(pass)
		v.alignments = append(v.alignments, slices.DeleteFunc(pass, isNil)...)
	}
	v.passes = nil
}

func isNil(a *alignment) bool { return a == nil }

// runTally is the patched side against stock in one run. It is judged as a whole, so it has no other slice than All.
type runTally struct {
	number int
	*tally
}

// addRun takes the runs in order.
func (v *viewReading) addRun(number int, alignments []*alignment) {
	run := &runTally{number, v.cell.pair.newTally()}
	run.unsliced = true
	if run.add(alignments); run.pairs == 0 {
		return
	}
	if v.lastRun != nil {
		v.worstRuns = append(v.worstRuns, v.lastRun)
	}
	v.lastRun = run
	v.worstRuns = slices.DeleteFunc(v.worstRuns, func(earlier *runTally) bool {
		return slices.Equal(earlier.part(sliceAll, everyPosition).observed, run.part(sliceAll, everyPosition).observed)
	})
	slices.SortStableFunc(v.worstRuns, func(a, b *runTally) int { return cmp.Compare(b.meanKL(), a.meanKL()) })
	v.worstRuns = v.worstRuns[:min(len(v.worstRuns), threshold.EarlierRuns)]
}

// align compares a response of the patched side with one of stock's, for this view.
func (v *viewReading) align(request *source.Request, a, b *record.Response, forced bool) *alignment {
	scorer := &v.cell.pair.scorer
	scorer.tokens, scorer.reference = v.tokens, v.cell.referenceCursorFor(request, a)
	aligned := scorer.align(request, a, b, forced)
	scorer.tokens, scorer.reference = nil, nil
	return aligned
}
