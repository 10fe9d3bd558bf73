// Package numerics measures how far a candidate's next-token distributions are from a teacher's, and how far each
// is from itself. The teacher is the side whose tokens are followed and whose distribution KL is taken under.
package numerics

import (
	"maps"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// Pair walks two captures pass by pass, keeping only the few passes that later ones are compared with.
type Pair struct {
	teacher, candidate *source.Source
	requests           *source.Requests
	scorer             scorer
}

// NewPair prepares the comparison of two captures of one workload.
func NewPair(teacher, candidate *source.Source) *Pair {
	vocabulary := maps.Clone(candidate.Vocabulary)
	maps.Copy(vocabulary, teacher.Vocabulary)
	return &Pair{teacher, candidate, teacher.Sent, scorer{k: teacher.Workload.TopLogprobs, vocabulary: vocabulary}}
}

// Reader supplies the responses of one cell, and sees each pair of them, so that other checks share the one reading.
type Reader interface {
	// EachUsable visits those responses of a pass that can be compared.
	EachUsable(side *source.Source, key record.PassKey, visit source.Visitor) error
	// SeePair is told of each two freely generated answers that were aligned. An error ends the comparison.
	SeePair(request *source.Request, teacher, candidate *record.Response, agreed int, sameRun bool) error
}

// Phase is the comparison of one phase at all its levels.
type Phase struct {
	Cells []*Cell // in the order of the levels
	// GrossSightings counts, by prompt, the comparisons with the teacher in which the candidate has a gross event.
	GrossSightings map[int]int
	// The teacher's largest gross event, stretch and answer's KL against itself, at any level. Rare events are weighed
	// against these, because one level alone may have too few to show that the teacher has them too.
	TeacherWorstNats                   float64
	TeacherSustainedKL, TeacherTotalKL *float64 // nil if the teacher was never repeated
}

// ComparePhase compares a phase, with a reader for each level.
func (p *Pair) ComparePhase(name string, readerAt func(level int) Reader) (*Phase, error) {
	phase := &Phase{GrossSightings: map[int]int{}}
	var lowest responses
	for i, level := range p.teacher.Schedule.Levels {
		cell := &Cell{pair: p, reader: readerAt(level), key: record.PassKey{Phase: name, Level: level}}
		firstRun, err := cell.compare()
		if err != nil {
			return nil, err
		}
		phase.Cells = append(phase.Cells, cell)
		if i == 0 {
			lowest = firstRun
			continue
		}
		// Another batch size reorders sums just as a harmless kernel does, so the teacher's difference between a
		// level and the lowest is noise. The lowest level has none below it, and borrows that of the next.
		acrossLevels := p.newTally()
		acrossLevels.add(p.alignAll(lowest, firstRun))
		cell.addTeacherRepeat(acrossLevels)
		if i == 1 {
			phase.Cells[0].addTeacherRepeat(acrossLevels)
		}
	}
	for _, cell := range phase.Cells {
		for _, view := range cell.Views {
			phase.addRareEvents(view)
		}
	}
	return phase, nil
}

func (p *Phase) addRareEvents(view *View) {
	for _, repeat := range view.TeacherRepeats {
		p.TeacherWorstNats = max(p.TeacherWorstNats, repeat.worstNats)
		if repeat.pairs > 0 {
			p.TeacherSustainedKL = atLeast(p.TeacherSustainedKL, repeat.sustainedKL)
			p.TeacherTotalKL = atLeast(p.TeacherTotalKL, repeat.totalKL)
		}
	}
	for _, prompts := range view.Cross.gross {
		for prompt := range prompts {
			p.GrossSightings[prompt]++
		}
	}
}

// atLeast raises a largest value that may not have been set yet.
func atLeast(largest *float64, value float64) *float64 {
	if largest != nil && *largest >= value {
		return largest
	}
	return &value
}

// Followed reports whether the candidate's teacher-forced passes saw this teacher's tokens.
func (p *Pair) Followed() bool { return p.candidate.Schedule.Baseline == p.teacher.ID }

// TokenText is how either side spells a token; empty if neither does.
func (p *Pair) TokenText(id int32) string { return p.scorer.vocabulary[id] }

// EntryTexts is how each entry of a response is spelt.
func (p *Pair) EntryTexts(response *record.Response) []string { return p.scorer.entryTexts(response) }

func (p *Pair) newTally() *Tally { return newTally(len(p.requests.Prompts)) }

// responses are a pass's usable responses, by request index.
type responses []*record.Response

func (p *Pair) alignAll(first, second responses) []*Alignment {
	alignments := make([]*Alignment, len(first))
	for i := range first {
		if first[i] != nil && second[i] != nil {
			alignments[i] = p.scorer.align(p.requests.All[i], first[i], second[i], false)
		}
	}
	return alignments
}
