package numerics

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// Cell is the comparison of one phase at one level.
type Cell struct {
	Views []*View   // the freely generated view first
	Worst []Suspect // a few prompts, the most divergent first
	// FirstRunPositions is how many tokens the teacher generated in the run that forced views follow.
	FirstRunPositions int
	// TeacherRuns and CandidateRuns set each free run of a side against its previous one.
	TeacherRuns, CandidateRuns *Tally
	// Partings shows where the candidate parts from itself. It is CandidateRuns, unless that had no second run.
	Partings  *Tally
	TwinNoise *TwinRates // nil without twins

	pair   *Pair
	phase  *Phase
	reader Reader
	cell   *result.Cell // which it fills in

	reference          references // held only while the cell is read
	logprobDifferences []float64  // of the chosen tokens as far as two answers agree, until the phase is whole
	againstReference   Extremes
	repeats            map[twinKey][]float32
}

// Suspect is a pair of responses that is among a cell's most divergent.
type Suspect struct {
	*Alignment
	Teacher, Candidate *record.Response
}

// firstRuns are each side's first free run. The candidate's is kept only if it scored those tokens again.
type firstRuns struct{ teacher, candidate *source.Shelf }

// compare reads every pass of the cell that has logprobs, and returns the teacher's first free run.
// Lowest is that of the lowest level, or nil in that level's own cell.
func (c *Cell) compare(lowest *source.Shelf) (*source.Shelf, error) {
	if err := c.readReference(); err != nil {
		return nil, err
	}
	first, err := c.compareFree()
	if err != nil {
		return nil, err
	}
	scripts := first
	if scripts.teacher, err = c.script(c.pair.teacher, first.teacher); err != nil {
		return nil, err
	}
	if err := c.compareForcedViews(scripts, lowest); err != nil {
		return nil, err
	}
	if lowest == nil {
		if err := c.readProbe(scripts.teacher); err != nil {
			return nil, err
		}
	}
	for _, view := range c.Views {
		if band := view.tokens.band(); band.Off > 0 {
			view.TokenBand = &band
		}
		view.tokens = nil
	}
	c.addTeacherRepeat(c.TeacherRuns)
	c.closeReference()
	return first.teacher, nil
}

func (c *Cell) each(side *source.Source, view record.View, run int, visit source.Visitor) error {
	return c.reader.EachUsable(side, c.passKey(view, run), visit)
}

// script is the answers of a side whose tokens its teacher-forced passes were given: as a rule, its first free run.
func (c *Cell) script(side *source.Source, firstRun *source.Shelf) (*source.Shelf, error) {
	if side.ScriptView() != record.Scripted {
		return firstRun, nil
	}
	return c.read(side, record.Scripted, 1)
}

// read keeps a whole pass.
func (c *Cell) read(side *source.Source, view record.View, run int) (*source.Shelf, error) {
	all := c.pair.requests.NewShelf()
	return all, c.each(side, view, run, all.Keep)
}

// alignAcross compares a response of the candidate with one of the teacher, for a view.
func (c *Cell) alignAcross(view *View, request *source.Request, a, b *record.Response, forced bool) *Alignment {
	scorer := &c.pair.scorer
	scorer.tokens, scorer.referee = view.tokens, c.refereeFor(request, a)
	aligned := scorer.align(request, a, b, forced)
	scorer.tokens, scorer.referee = nil, nil
	return aligned
}

func (c *Cell) passKey(view record.View, run int) record.PassKey {
	return record.PassKey{View: view, Phase: c.phase.name, Level: c.cell.Level, Run: run}
}

func (c *Cell) newView(name record.View) *View {
	view := &View{View: &result.View{Name: name}, cell: c, Cross: c.pair.newTally(), tokens: &tokenMarks{}}
	c.Views = append(c.Views, view)
	return view
}

// addTeacherRepeat counts a repeat of the teacher's free runs as noise in every view. It applies to the forced views
// too, because their requests fall into other batches than those of the run that they are compared with.
func (c *Cell) addTeacherRepeat(repeat *Tally) {
	for _, view := range c.Views {
		view.TeacherRepeats = append(view.TeacherRepeats, repeat)
	}
}

// readRun reads one free run and adds its comparison with the side's previous run to repeats.
func (c *Cell) readRun(
	side *source.Source, run int, previous *source.Shelf, repeats *Tally, visit source.Visitor,
) error {
	alignments := c.pair.byRequest()
	err := c.each(side, side.Schedule.FreeView(), run, func(request *source.Request, response *record.Response) error {
		if earlier := c.pair.answer(previous, request); earlier != nil {
			alignments[request.Index] = c.pair.scorer.align(request, earlier, response, false)
		}
		return visit(request, response)
	})
	repeats.add(alignments)
	return err
}

// compareFree sets each freely generated run of the candidate against the teacher's run of the same number.
func (c *Cell) compareFree() (first firstRuns, err error) {
	p := c.pair
	teacherRuns, candidateRuns := p.teacher.Schedule.FreeRuns(), p.candidate.Schedule.FreeRuns()
	view, betweenRuns, candidateRepeats := c.newView(p.teacher.Schedule.FreeView()), p.newTally(), p.newTally()
	view.CandidateRepeats = []*Tally{candidateRepeats}
	c.TeacherRuns, c.CandidateRuns, c.Partings = betweenRuns, candidateRepeats, candidateRepeats

	keepsFirst := c.has(p.candidate, record.Rescored) || c.followsAsRepeat()
	var teacher, candidate *source.Shelf
	for run := 1; run <= max(teacherRuns, candidateRuns); run++ {
		previousTeacher, previousCandidate := teacher, candidate
		teacher, candidate = p.requests.NewShelf(), p.requests.NewShelf()
		entries := 0
		keep := func(request *source.Request, response *record.Response) error {
			if entries += len(response.IDs); run == 1 {
				c.FirstRunPositions += request.Generated(response)
			}
			return teacher.Keep(request, response)
		}
		if err := c.readRun(p.teacher, run, previousTeacher, betweenRuns, keep); err != nil {
			return first, err
		}
		if run == 1 {
			if first.teacher = teacher; keepsFirst {
				first.candidate = candidate
			}
		}
		c.logprobDifferences = slices.Grow(c.logprobDifferences, entries) // growing bit by bit would leave many copies
		against := teacher
		if run > teacherRuns {
			against = first.teacher // the candidate's further runs are evidence too
		}
		cross := p.byRequest()
		compare := func(request *source.Request, response *record.Response) (err error) {
			if taught := p.answer(against, request); taught != nil {
				cross[request.Index] = c.comparePair(view, request, taught, response, run <= teacherRuns)
			}
			if run < candidateRuns || candidate == first.candidate {
				err = candidate.Keep(request, response)
			}
			return err
		}
		if err := c.readRun(p.candidate, run, previousCandidate, candidateRepeats, compare); err != nil {
			return first, err
		}
		view.passes = append(view.passes, cross)
	}
	return first, nil
}

func (c *Cell) comparePair(view *View, request *source.Request, a, b *record.Response, sameRun bool) *Alignment {
	aligned := c.alignAcross(view, request, a, b, false)
	if !c.reader.SeePair(request, a, b, aligned.Prefix, sameRun) {
		return nil
	}
	aligned.Paired = sameRun
	c.consider(Suspect{aligned, a, b})
	if sameRun {
		// Past the scored entries, equal ids at one index need not be the same position of the answer.
		for i := range min(aligned.Prefix, len(aligned.KL)) {
			c.logprobDifferences = append(c.logprobDifferences, math.Abs(float64(a.Logprobs[i])-float64(b.Logprobs[i])))
		}
	}
	return aligned
}

func (c *Cell) consider(suspect Suspect) { c.Worst = mostDivergent(c.Worst, suspect) }

// mostDivergent adds a suspect to a list of the few most divergent prompts, each with its worst pair of responses.
func mostDivergent(worst []Suspect, suspect Suspect) []Suspect {
	const kept = 4
	if suspect.Identical || suspect.notableScore == 0 {
		return worst
	}
	worst = append(worst, suspect)
	slices.SortStableFunc(worst, func(a, b Suspect) int {
		return cmp.Or(cmp.Compare(b.notableScore, a.notableScore), a.Request.Index-b.Request.Index)
	})
	seen := source.PromptSet{}
	worst = slices.DeleteFunc(worst, func(s Suspect) bool {
		again := seen[s.Request.PromptIndex]
		seen[s.Request.PromptIndex] = true
		return again
	})
	return worst[:min(len(worst), kept)]
}
