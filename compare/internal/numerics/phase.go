// Package numerics measures how far the patched side's next-token distributions are from stock's, and how far each side
// is from itself. It is stock's tokens that are followed, and stock's distribution that KL is taken under.
package numerics

import (
	"cmp"
	"maps"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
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
	name  string
	Cells []*Cell // in the order of the levels
	// GrossSightings counts, by prompt, the comparisons with the teacher in which the candidate has a gross event.
	GrossSightings map[int]int
	// TeacherWorst is against itself, at any level. Rare events are weighed against
	// this, because one level alone may have too few to show that the teacher has them too.
	TeacherWorst Extremes
	rounding     Rounding

	roundingEvents []events // the teacher's, in the probe or else in twins
	probed         []*Alignment
	reference      references // the lowest level's, while the higher ones share it
}

// Extremes are the largest events of some comparisons.
type Extremes struct {
	compared   bool    // there was at least one
	GrossNats  float64 // 0 if there is no gross event
	PositionKL float64
	TotalKL    float64 // of one answer
}

func (e *Extremes) include(other Extremes) {
	e.compared, e.GrossNats = e.compared || other.compared, max(e.GrossNats, other.GrossNats)
	e.PositionKL, e.TotalKL = max(e.PositionKL, other.PositionKL), max(e.TotalKL, other.TotalKL)
}

// ComparePhase compares a phase, with a reader for each of its cells. It fills in their comparisons, which must have an
// Evidence.
func (p *Pair) ComparePhase(name string, cells []*result.Cell, readers []Reader) error {
	phase := &Phase{name: name, GrossSightings: map[int]int{}}
	var lowest *source.Shelf
	for i := range cells {
		cell := &Cell{pair: p, phase: phase, reader: readers[i], cell: cells[i], repeats: map[twinKey][]float32{}}
		firstRun, err := cell.compare(lowest)
		if err != nil {
			return err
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
		return p.lost
	}
	phase.reference = references{}
	phase.conclude(p)
	for _, cell := range phase.Cells {
		cell.describe()
	}
	return nil
}

// conclude finds the teacher's worst, now that all of its own noise is known, and tallies the candidate's positions.
func (p *Phase) conclude(pair *Pair) {
	if p.rounding = pair.newRounding(p.probed); p.rounding.steady() {
		p.TeacherWorst, p.roundingEvents = p.rounding.changed.worst, p.rounding.changed.events
	}
	for _, cell := range p.Cells {
		for _, view := range cell.Views {
			for _, repeat := range view.TeacherRepeats {
				p.TeacherWorst.include(repeat.worst)
			}
		}
	}
	for _, cell := range p.Cells {
		if pair.scorer.k > 0 {
			cell.cell.Comparison.CommonPrefixLogprobAbsDif = stat.Describe(cell.logprobDifferences)
		}
		cell.logprobDifferences = nil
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

func (p *Pair) newTally() *Tally {
	return &Tally{prompts: len(p.requests.Prompts), differing: source.PromptSet{}}
}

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
