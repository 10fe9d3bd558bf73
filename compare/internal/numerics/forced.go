package numerics

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// compareForcedViews reads the passes in which a side was given its tokens.
func (c *Cell) compareForcedViews(first firstRuns, lowest *source.Shelf) error {
	if c.pair.Followed() {
		if err := c.compareFollowed(first, lowest); err != nil {
			return err
		}
		if err := c.compareScored(); err != nil {
			return err
		}
	}
	if err := c.compareRescored(first); err != nil || !c.pair.Followed() || !c.pair.selfTaught() {
		return err
	}
	script := first.teacher
	if c.pair.candidate.Schedule.OneScript && lowest != nil {
		script = lowest
	}
	if err := c.compareTwins(record.Twin, script); err != nil {
		return err
	}
	return c.compareTwins(record.TwinScored, script)
}

// selfTaught says that the teacher's own forced passes saw its own tokens, and not those of another capture.
func (p *Pair) selfTaught() bool { return p.teacher.Schedule.Baseline == "" }

func (c *Cell) has(side *source.Source, view record.View) bool {
	return side.Pass(c.passKey(view, 1)) != nil
}

// compareFollowed sets the candidate's followed pass against the answers whose tokens it was given.
// The teacher's own followed pass is the view's noise.
func (c *Cell) compareFollowed(first firstRuns, lowest *source.Shelf) error {
	p, script := c.pair, first.teacher
	if !c.has(p.candidate, record.Followed) {
		return nil
	}
	view, taught := c.newView(record.Followed), script
	if p.selfTaught() {
		own, err := c.read(p.teacher, record.Followed, 1)
		if err != nil {
			return err
		}
		if p.candidate.Schedule.OneScript && lowest != nil {
			// The tokens are the lowest level's, but only the teacher's pass at this level had this level's kernels.
			script, taught = lowest, own
		}
		c.addForcedNoise(view, script, own)
	}
	cross, repeats, asRepeat := p.byRequest(), p.byRequest(), c.followsAsRepeat()
	err := c.each(p.candidate, record.Followed, 1, func(request *source.Request, response *record.Response) error {
		if cross[request.Index] = c.alignTaught(view, taught, request, response); asRepeat {
			repeats[request.Index] = c.repeatIn(first.candidate, script, request, response)
		}
		return nil
	})
	if view.passes = [][]*Alignment{cross}; err != nil {
		return err
	} else if asRepeat {
		c.Partings = p.tallyOf(repeats)
	}
	return c.compareEnds(view, taught)
}

// compareEnds adds the last tokens of the teacher's answers that following did not reach.
func (c *Cell) compareEnds(view *View, taught *source.Shelf) error {
	return c.each(c.pair.candidate, record.Rescored, 2, func(request *source.Request, end *record.Response) error {
		if answer := c.pair.answer(taught, request); continues(answer, end) {
			whole := splice(answer, end)
			whole.PassKey = c.passKey(record.Followed, 1)
			aligned := c.alignAcross(view, request, answer, whole, true)
			aligned.Unaligned = 0 // the start of the answer has counted them
			view.passes[0] = append(view.passes[0], aligned)
			c.consider(Suspect{aligned, answer, whole})
		}
		return nil
	})
}

// compareScored compares the two sides' scoring of the teacher's tokens as a prompt.
func (c *Cell) compareScored() error {
	p := c.pair
	if !p.selfTaught() || !c.has(p.teacher, record.Scored) || !c.has(p.candidate, record.Scored) {
		return nil
	}
	scored, err := c.read(p.teacher, record.Scored, 1)
	if err != nil {
		return err
	}
	again, err := c.read(p.teacher, record.Scored, 2)
	view := c.newView(record.Scored)
	if c.addForcedNoise(view, scored, again); err != nil {
		return err
	}
	cross, err := c.alignForced(view, scored, record.Scored, 1)
	view.passes = [][]*Alignment{cross}
	return err
}

// alignForced reads a pass of the candidate, and gives its alignments by request.
func (c *Cell) alignForced(view *View, taught *source.Shelf, name record.View, run int) ([]*Alignment, error) {
	alignments := c.pair.byRequest()
	return alignments, c.each(c.pair.candidate, name, run,
		func(request *source.Request, response *record.Response) error {
			alignments[request.Index] = c.alignTaught(view, taught, request, response)
			return nil
		})
}

// alignTaught is nil unless the candidate's response had the tokens of the teacher's.
func (c *Cell) alignTaught(
	view *View, taught *source.Shelf, request *source.Request, response *record.Response,
) *Alignment {
	teacher := c.pair.answer(taught, request)
	if !sameScript(teacher, response) {
		return nil
	}
	aligned := c.alignAcross(view, request, teacher, response, true)
	c.consider(Suspect{aligned, teacher, response})
	return aligned
}

// sameScript says that a forced response can be set against the teacher's. Without token ids, a server scores its
// own tokenisation of the teacher's text, which may be another. One that takes shorter prompts scores only its start.
func sameScript(teacher, forced *record.Response) bool {
	if teacher == nil || forced == nil || forced.Border > 0 {
		return false
	}
	return forced.View != record.Scored ||
		slices.Equal(teacher.IDs[:min(len(teacher.IDs), len(forced.IDs))], forced.IDs)
}

func (c *Cell) addForcedNoise(view *View, script, own *source.Shelf) {
	view.TeacherRepeats = []*Tally{c.pair.tallyOf(c.pair.alignAll(script, own, true))}
}

// compareRescored sets the end of each free answer of the candidate, which it reached in one unbroken decode, against
// its own scoring of the same tokens after a fresh prefill. The other views have shown that scoring to be like the
// teacher's or not. The same comparison on the teacher is the view's noise.
func (c *Cell) compareRescored(first firstRuns) error {
	differs := func(view *View) bool {
		return slices.ContainsFunc(slices.Concat(view.passes...),
			func(a *Alignment) bool { return a != nil && !a.Identical })
	}
	if !c.has(c.pair.candidate, record.Rescored) || !slices.ContainsFunc(c.Views, differs) {
		return nil // answers that are identical were compared to their ends
	}
	answers, err := c.script(c.pair.candidate, first.candidate)
	if err != nil {
		return err
	}
	var suspects []Suspect
	alignSide := func(side *source.Source, free *source.Shelf) ([]*Alignment, error) {
		alignments := c.pair.byRequest()
		return alignments, c.each(side, record.Rescored, 1, func(request *source.Request, end *record.Response) error {
			if answer := c.pair.answer(free, request); continues(answer, end) {
				whole := splice(answer, end)
				alignments[request.Index] = c.pair.scorer.align(request, whole, answer, true)
				if side == c.pair.candidate {
					suspects = mostDivergent(suspects, Suspect{alignments[request.Index], whole, answer})
				}
			}
			return nil
		})
	}
	cross, err := alignSide(c.pair.candidate, answers)
	if err != nil {
		return err
	}
	noise, err := alignSide(c.pair.teacher, first.teacher)
	// Where the teacher's own prefill and decode disagree by more than any margin allows for, the same gap in the
	// candidate says nothing of the patch.
	alike := threshold.RoundingFactor * c.pair.tallyOf(noise).meanKL()
	if err != nil || alike > threshold.MarginCeiling && c.pair.tallyOf(cross).meanKL() <= alike {
		return err
	}
	view := c.newView(record.Rescored)
	view.passes, view.TeacherRepeats = [][]*Alignment{cross}, []*Tally{c.pair.tallyOf(noise)}
	for _, suspect := range suspects {
		c.consider(suspect)
	}
	return nil
}

// continues says that an answer has all the tokens that a response with a moved border took as its prompt.
func continues(answer, moved *record.Response) bool {
	return answer != nil && moved.Border <= answer.Aligned
}

// splice puts the answer's entries before the border in front of a response, so that its positions are the answer's.
func splice(answer, moved *record.Response) *record.Response {
	whole := *moved
	whole.Tokens, whole.Aligned = record.Tokens{}, moved.Border+moved.Aligned
	whole.Decoded = append(make([]int32, moved.Border), moved.Decoded...)
	whole.Decoded = grow(whole.Decoded, moved.Border+len(moved.IDs))
	from := source.Cursor{Tokens: &answer.Tokens}
	for i := range moved.Border + len(moved.IDs) {
		if i == moved.Border {
			from = source.Cursor{Tokens: &moved.Tokens}
		}
		entry := from.Next()
		whole.Append(entry.ID, entry.Logprob, entry.TopIDs, entry.TopLogprobs)
	}
	return &whole
}
