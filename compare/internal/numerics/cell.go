package numerics

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// Cell is the comparison of one phase at one level.
type Cell struct {
	Views []*View   // the freely generated view first
	Worst []Suspect // a few prompts, the most divergent first
	// LogprobDifferences are absolute, for the chosen tokens as far as two answers of one run agree.
	LogprobDifferences []float64
	// FirstRunPositions is how many tokens the teacher generated in the run that forced views follow.
	FirstRunPositions int
	// TeacherRuns and CandidateRuns set each free run of a side against its previous one.
	TeacherRuns, CandidateRuns *Tally

	pair   *Pair
	phase  *Phase
	reader Reader
	key    record.PassKey // only its phase and level are set

	reference references
}

// Suspect is a pair of responses that is among a cell's most divergent.
type Suspect struct {
	*Alignment
	Teacher, Candidate *record.Response
}

// firstRuns are each side's first free run. The candidate's is kept only if it scored that run again.
type firstRuns struct{ teacher, candidate responses }

// compare reads every pass of the cell that has logprobs, and returns the teacher's first free run.
// Lowest is that of the lowest level, or nil in that level's own cell.
func (c *Cell) compare(lowest responses) (responses, error) {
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
		view.Band, view.tokens = view.tokens.band(), nil
	}
	c.addTeacherRepeat(c.TeacherRuns)
	return first.teacher, nil
}

func (c *Cell) each(side *source.Source, view record.View, run int, visit source.Visitor) error {
	return c.reader.EachUsable(side, c.passKey(view, run), func(request *source.Request, response *record.Response) error {
		if side == c.pair.teacher {
			c.phase.suspicions.seeTeacher(request, response)
		}
		return visit(request, response)
	})
}

// script is the answers of a side whose tokens its teacher-forced passes were given: as a rule, its first free run.
func (c *Cell) script(side *source.Source, firstRun responses) (responses, error) {
	if side.ScriptView() != record.Scripted {
		return firstRun, nil
	}
	return c.read(side, record.Scripted, 1)
}

// read keeps a whole pass.
func (c *Cell) read(side *source.Source, view record.View, run int) (responses, error) {
	all := make(responses, len(c.pair.requests.All))
	return all, c.each(side, view, run, all.keep)
}

// alignAcross compares a response of the candidate with one of the teacher, for a view.
func (c *Cell) alignAcross(view *View, request *source.Request, a, b *record.Response, forced bool) *Alignment {
	scorer := &c.pair.scorer
	scorer.tokens, scorer.reference = view.tokens, c.reference
	aligned := scorer.align(request, a, b, forced)
	scorer.tokens, scorer.reference = nil, references{}
	aligned.keepContexts(a)
	return aligned
}

func (c *Cell) passKey(view record.View, run int) record.PassKey {
	return record.PassKey{View: view, Phase: c.key.Phase, Level: c.key.Level, Run: run}
}

func (c *Cell) newView(name record.View) *View {
	view := &View{Name: name, Cross: c.pair.newTally(), tokens: &tokenMarks{}}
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
// It releases the previous run's responses as it goes.
func (c *Cell) readRun(side *source.Source, run int, previous responses, repeats *Tally, visit source.Visitor) error {
	alignments := make([]*Alignment, len(previous))
	err := c.each(side, side.Schedule.FreeView(), run, func(request *source.Request, response *record.Response) error {
		if earlier := previous[request.Index]; earlier != nil {
			alignments[request.Index] = c.pair.scorer.align(request, earlier, response, false)
			previous[request.Index] = nil
		}
		return visit(request, response)
	})
	if side == c.pair.teacher {
		c.phase.addRepeat(repeats, alignments)
	} else {
		repeats.add(alignments)
	}
	return err
}

// compareFree sets each freely generated run of the candidate against the teacher's run of the same number.
func (c *Cell) compareFree() (first firstRuns, err error) {
	p, count := c.pair, len(c.pair.requests.All)
	teacherRuns, candidateRuns := p.teacher.Schedule.FreeRuns(), p.candidate.Schedule.FreeRuns()
	view, betweenRuns, candidateRepeats := c.newView(p.teacher.Schedule.FreeView()), p.newTally(), p.newTally()
	view.CandidateRepeats = []*Tally{candidateRepeats}
	c.TeacherRuns, c.CandidateRuns = betweenRuns, candidateRepeats

	if p.candidate.Pass(c.passKey(record.Rescored, 1)) != nil {
		first.candidate = make(responses, count)
	}
	teacher, candidate := make(responses, count), make(responses, count)
	for run := 1; run <= max(teacherRuns, candidateRuns); run++ {
		previousTeacher, previousCandidate := teacher, candidate
		teacher, candidate = make(responses, count), make(responses, count)
		if err := c.readRun(p.teacher, run, previousTeacher, betweenRuns, teacher.keep); err != nil {
			return first, err
		}
		if run == 1 {
			first.teacher = slices.Clone(teacher)
		}
		against := teacher
		if run > teacherRuns {
			against = first.teacher // the candidate's further runs are evidence too
		}
		cross := make([]*Alignment, count)
		compare := func(request *source.Request, response *record.Response) (err error) {
			if run < candidateRuns {
				candidate[request.Index] = response
			}
			if run == 1 && first.candidate != nil {
				first.candidate[request.Index] = response
			}
			if taught := against[request.Index]; taught != nil {
				cross[request.Index], err = c.comparePair(view, request, taught, response, run <= teacherRuns)
			}
			return err
		}
		if err := c.readRun(p.candidate, run, previousCandidate, candidateRepeats, compare); err != nil {
			return first, err
		}
		view.passes = append(view.passes, cross)
	}
	for i, response := range first.teacher {
		if response != nil {
			c.FirstRunPositions += p.requests.All[i].Generated(response)
		}
	}
	return first, nil
}

func (r responses) keep(request *source.Request, response *record.Response) error {
	r[request.Index] = response
	return nil
}

func (c *Cell) comparePair(
	view *View, request *source.Request, a, b *record.Response, sameRun bool,
) (*Alignment, error) {
	aligned := c.alignAcross(view, request, a, b, false)
	if err := c.reader.SeePair(request, a, b, aligned.Prefix, sameRun); err != nil || request.BothEmpty(a, b) {
		return nil, err
	}
	aligned.Paired = sameRun
	c.consider(Suspect{aligned, a, b})
	if sameRun {
		// Past the scored entries, equal ids at one index need not be the same position of the answer.
		for i := range min(aligned.Prefix, len(aligned.KL)) {
			c.LogprobDifferences = append(c.LogprobDifferences, math.Abs(float64(a.Logprobs[i])-float64(b.Logprobs[i])))
		}
	}
	return aligned, nil
}

// consider keeps the few most divergent prompts, each with its worst pair of responses.
func (c *Cell) consider(suspect Suspect) {
	const kept = 4
	if suspect.Identical || suspect.notableScore == 0 {
		return
	}
	worst := append(c.Worst, suspect)
	slices.SortStableFunc(worst, func(a, b Suspect) int {
		return cmp.Or(cmp.Compare(b.notableScore, a.notableScore), a.Request.Index-b.Request.Index)
	})
	seen := source.PromptSet{}
	worst = slices.DeleteFunc(worst, func(s Suspect) bool {
		again := seen[s.Request.PromptIndex]
		seen[s.Request.PromptIndex] = true
		return again
	})
	c.Worst = worst[:min(len(worst), kept)]
}
