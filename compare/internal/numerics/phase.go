// Package numerics measures how far a candidate's next-token distributions are from a teacher's, and how far each
// is from itself. The teacher is the side whose tokens are followed and whose distribution KL is taken under.
package numerics

import (
	"cmp"
	"maps"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Pair walks two captures pass by pass, keeping only the few passes that later ones are compared with.
type Pair struct {
	teacher, candidate *source.Source
	reference          *source.Source // nil if there is none
	requests           *source.Requests
	scorer             scorer
	lost               error // why a response could not be taken back from its shelf
}

// NewPair prepares the comparison of two captures of one workload.
// The reference, which may be nil, must have followed the teacher.
func NewPair(teacher, candidate, reference *source.Source) *Pair {
	vocabulary := maps.Clone(candidate.Vocabulary)
	maps.Copy(vocabulary, teacher.Vocabulary)
	return &Pair{
		teacher: teacher, candidate: candidate, reference: reference, requests: teacher.Sent,
		scorer: scorer{k: teacher.Workload.TopLogprobs, vocabulary: vocabulary},
	}
}

// Reader supplies the responses of one cell, and sees each pair of them, so that other checks share the one reading.
type Reader interface {
	// EachUsable visits those responses of a pass that can be compared.
	EachUsable(side *source.Source, key record.PassKey, visit source.Visitor) error
	// SeePair is told of each two freely generated answers that were aligned. It says whether they can be compared.
	SeePair(request *source.Request, teacher, candidate *record.Response, agreed int, sameRun bool) bool
}

// Phase is the comparison of one phase at all its levels.
type Phase struct {
	Cells []*Cell // in the order of the levels
	// GrossSightings counts, by prompt, the comparisons with the teacher in which the candidate has a gross event.
	GrossSightings map[int]int
	// TeacherWorst is against itself, at any level; nil if it was never repeated. Rare events are weighed against
	// this, because one level alone may have too few to show that the teacher has them too.
	TeacherWorst *Extremes
	Rounding     *Rounding // nil unless the teacher was probed

	roundingEvents []events // the teacher's, in the probe or else in twins
	probed         []*Alignment
	reference      references // the lowest level's, while the higher ones share it
}

// Extremes are the largest events of some comparisons.
type Extremes struct {
	GrossNats  float64 // 0 if there is no gross event
	PositionKL float64
	TotalKL    float64 // of one answer
}

// including is the extremes of the tally too. It stays nil while nothing was compared.
func (e *Extremes) including(t *Tally) *Extremes {
	if len(t.events) == 0 {
		return e
	} else if e == nil {
		e = &Extremes{}
	}
	return &Extremes{max(e.GrossNats, t.worstNats), max(e.PositionKL, t.positionKL), max(e.TotalKL, t.totalKL)}
}

// withJump is the extremes of one more position too.
func (e *Extremes) withJump(kl float64) *Extremes {
	all := *cmp.Or(e, &Extremes{})
	return &Extremes{max(all.GrossNats, grossness(kl, 0)), max(all.PositionKL, kl), max(all.TotalKL, kl)}
}

// HasSpikes says that single positions stand far out, as where rounding sends a token to another expert.
func (e *Extremes) HasSpikes() bool { return e != nil && e.PositionKL > threshold.SpikeKL }

// ComparePhase compares a phase, with a reader for each level.
func (p *Pair) ComparePhase(name string, readerAt func(level int) Reader) (*Phase, error) {
	phase := &Phase{GrossSightings: map[int]int{}}
	levels := p.teacher.Workload.LevelsOf(name, p.teacher.Schedule.Levels)
	var lowest *source.Shelf
	for i, level := range levels {
		cell := &Cell{pair: p, phase: phase, reader: readerAt(level), key: record.PassKey{Phase: name, Level: level}}
		cell.repeats = map[twinKey][]float32{}
		firstRun, err := cell.compare(lowest)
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
		acrossLevels := p.tallyOf(p.alignAll(lowest, firstRun, false))
		cell.addTeacherRepeat(acrossLevels)
		if i == 1 {
			phase.Cells[0].addTeacherRepeat(acrossLevels)
		}
	}
	if p.lost != nil {
		return nil, p.lost
	}
	phase.reference = references{}
	phase.conclude(p)
	return phase, nil
}

// conclude finds the teacher's worst, now that all of its own noise is known, and tallies the candidate's positions.
func (p *Phase) conclude(pair *Pair) {
	if p.Rounding = pair.newRounding(p.probed); p.Rounding.steady() {
		p.TeacherWorst, p.roundingEvents = p.TeacherWorst.including(p.Rounding.Tally), p.Rounding.events
	}
	for _, cell := range p.Cells {
		for _, view := range cell.Views {
			for _, repeat := range view.TeacherRepeats {
				p.TeacherWorst = p.TeacherWorst.including(repeat)
			}
		}
	}
	for _, cell := range p.Cells {
		// Percentiles are taken of a copy, for which there is room now that the kept passes are gone.
		cell.LogprobDifference, cell.logprobDifferences = stat.Describe(cell.logprobDifferences), nil
		for i, view := range cell.Views {
			view.tally(i == 0)
			if view.Name == record.Twin {
				p.learnFromTwins(cell, view)
			}
			for _, comparison := range view.Cross.events {
				for prompt := range comparison.prompts[Gross] {
					p.GrossSightings[prompt]++
				}
			}
		}
	}
}

// Followed reports whether the candidate's teacher-forced passes saw this teacher's tokens.
func (p *Pair) Followed() bool { return p.candidate.Schedule.Baseline == p.teacher.ID }

// TokenText is how either side spells a token; empty if neither does.
func (p *Pair) TokenText(id int32) string { return p.scorer.vocabulary[id] }

// EntryTexts is how each entry of a response is spelt.
func (p *Pair) EntryTexts(response *record.Response) []string { return p.scorer.entryTexts(response) }

func (p *Pair) newTally() *Tally { return newTally(len(p.requests.Prompts)) }

func (p *Pair) tallyOf(alignments []*Alignment) *Tally {
	tally := p.newTally()
	tally.add(alignments)
	return tally
}

// answer is the kept response to a request, or nil. Failing to read one makes ComparePhase fail, since the evidence
// would be incomplete.
func (p *Pair) answer(kept *source.Shelf, request *source.Request) *record.Response {
	response, err := kept.Get(request)
	p.lost = cmp.Or(p.lost, err)
	return response
}

// byRequest is an empty list of alignments, with a place for each request.
func (p *Pair) byRequest() []*Alignment { return make([]*Alignment, len(p.requests.All)) }

// alignAll compares two kept passes. If forced, the second was given the tokens of the first.
func (p *Pair) alignAll(first, second *source.Shelf, forced bool) []*Alignment {
	alignments := p.byRequest()
	for i, request := range p.requests.All {
		a, b := p.answer(first, request), p.answer(second, request)
		if a != nil && b != nil && (!forced || sameScript(a, b)) {
			alignments[i] = p.scorer.align(request, a, b, forced)
		}
	}
	return alignments
}
