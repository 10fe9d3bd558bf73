package numerics

import (
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// View gathers the positions of one cell that were obtained in one way.
type View struct {
	Name       record.View
	Alignments []*Alignment // the candidate against the teacher
	Cross      *Tally       // the same, pooled
	// TeacherRepeats has a tally for each way in which the teacher was set against itself: its noise.
	TeacherRepeats   []*Tally
	CandidateRepeats []*Tally
}

// addCross pools one comparison of a candidate's pass with the teacher's.
func (v *View) addCross(alignments []*Alignment, lastRun bool) {
	v.Cross.add(alignments, lastRun)
	for _, a := range alignments {
		if a != nil {
			v.Alignments = append(v.Alignments, a)
		}
	}
}

// GrossPrompts are the prompts on which the candidate has a gross event.
func (v *View) GrossPrompts() source.PromptSet { return union(v.Cross.gross) }

// MatchedGross counts the prompts with a gross event, for the candidate and for the teacher against itself. More
// comparisons find more events, so both counts are over the same number of them. It is not ok if a side has none.
func (v *View) MatchedGross() (candidate, teacher int, ok bool) {
	var repeats []source.PromptSet
	for _, repeat := range v.TeacherRepeats {
		repeats = append(repeats, repeat.gross...)
	}
	// If some of the teacher's comparisons must be left out, those with fewest events go, in the candidate's favour.
	slices.SortStableFunc(repeats, func(a, b source.PromptSet) int { return len(b) - len(a) })
	matched := min(len(repeats), len(v.Cross.gross))
	return len(union(v.Cross.gross[len(v.Cross.gross)-matched:])), len(union(repeats[:matched])), matched > 0
}

func union(sets []source.PromptSet) source.PromptSet {
	all := source.PromptSet{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}
