package numerics

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// compareForcedViews reads the passes in which a side was given its tokens.
func (c *cellReading) compareForcedViews(first firstRuns, lowest *source.Shelf) error {
	if c.pair.Followed() {
		if err := c.compareFollowed(first, lowest); err != nil {
			return err
		}
		if err := c.compareScored(); err != nil {
			return err
		}
	}
	if err := c.compareRescored(first); err != nil || !c.pair.Followed() || !c.pair.followsOwnTokens() {
		return err
	}
	script := first.stock
	if c.pair.patched.Schedule.OneScript && lowest != nil {
		script = lowest
	}
	if err := c.compareTwins(record.Twin, script); err != nil {
		return err
	}
	return c.compareTwins(record.TwinScored, script)
}

// followsOwnTokens says that stock's own forced passes saw its own tokens, and not those of another capture.
func (p *Pair) followsOwnTokens() bool { return p.stock.Schedule.Baseline == "" }

func (c *cellReading) has(side *source.Source, view record.View) bool {
	return side.Pass(c.passKey(view, 1)) != nil
}

// compareFollowed sets the patched side's followed pass against the answers whose tokens it was given.
// Stock's own followed pass is the view's noise.
func (c *cellReading) compareFollowed(first firstRuns, lowest *source.Shelf) error {
	p, script := c.pair, first.stock
	if !c.has(p.patched, record.Followed) {
		return nil
	}
	view, stockAnswers := c.newView(record.Followed), script
	if p.followsOwnTokens() {
		own, err := c.read(p.stock, record.Followed, 1)
		if err != nil {
			return err
		}
		if p.patched.Schedule.OneScript && lowest != nil {
			// The tokens are the lowest level's, but only stock's pass at this level had this level's kernels.
			script, stockAnswers = lowest, own
		}
		c.addForcedNoise(view, script, own)
	}
	cross, repeats, asRepeat := p.byRequest(), p.byRequest(), c.followsAsRepeat()
	err := c.each(p.patched, record.Followed, 1, func(request *source.Request, response *record.Response) error {
		if cross[request.Index] = c.alignGiven(view, stockAnswers, request, response); asRepeat {
			repeats[request.Index] = c.repeatIn(first.patched, script, request, response)
		}
		return nil
	})
	if view.passes = [][]*alignment{cross}; err != nil {
		return err
	} else if asRepeat {
		c.partings = p.tallyOf(repeats)
	}
	return c.compareEnds(view, stockAnswers)
}

// compareEnds adds the last tokens of stock's answers that following did not reach.
func (c *cellReading) compareEnds(view *viewReading, stockAnswers *source.Shelf) error {
	return c.each(c.pair.patched, record.Rescored, 2, func(request *source.Request, end *record.Response) error {
		if answer := c.pair.answer(stockAnswers, request); continues(answer, end) {
			whole := splice(answer, end)
			whole.PassKey = c.passKey(record.Followed, 1)
			aligned := c.alignAcross(view, request, answer, whole, true)
			aligned.unaligned = 0 // the start of the answer has counted them
			view.passes[0] = append(view.passes[0], aligned)
			c.consider(divergentPair{aligned, answer, whole})
		}
		return nil
	})
}

// compareScored compares the two sides' scoring of stock's tokens as a prompt.
func (c *cellReading) compareScored() error {
	p := c.pair
	if !p.followsOwnTokens() || !c.has(p.stock, record.Scored) || !c.has(p.patched, record.Scored) {
		return nil
	}
	scored, err := c.read(p.stock, record.Scored, 1)
	if err != nil {
		return err
	}
	again, err := c.read(p.stock, record.Scored, 2)
	view := c.newView(record.Scored)
	if c.addForcedNoise(view, scored, again); err != nil {
		return err
	}
	cross, err := c.alignForced(view, scored, record.Scored, 1)
	view.passes = [][]*alignment{cross}
	return err
}

// alignForced reads a pass of the patched side, and gives its alignments by request.
func (c *cellReading) alignForced(view *viewReading, stockAnswers *source.Shelf, name record.View, run int) ([]*alignment, error) {
	alignments := c.pair.byRequest()
	return alignments, c.each(c.pair.patched, name, run,
		func(request *source.Request, response *record.Response) error {
			alignments[request.Index] = c.alignGiven(view, stockAnswers, request, response)
			return nil
		})
}

// alignGiven is nil unless the patched side's response had the tokens of stock's.
func (c *cellReading) alignGiven(
	view *viewReading, stockAnswers *source.Shelf, request *source.Request, response *record.Response,
) *alignment {
	stock := c.pair.answer(stockAnswers, request)
	if !sameScript(stock, response) {
		return nil
	}
	aligned := c.alignAcross(view, request, stock, response, true)
	c.consider(divergentPair{aligned, stock, response})
	return aligned
}

// sameScript says that a forced response can be set against stock's. Without token ids, a server scores its
// own tokenisation of stock's text, which may be another. One that takes shorter prompts scores only its start.
func sameScript(stock, forced *record.Response) bool {
	if stock == nil || forced == nil || forced.Border > 0 {
		return false
	}
	return forced.View != record.Scored ||
		slices.Equal(stock.IDs[:min(len(stock.IDs), len(forced.IDs))], forced.IDs)
}

func (c *cellReading) addForcedNoise(view *viewReading, script, own *source.Shelf) {
	view.stockRepeats = []*tally{c.pair.tallyOf(c.pair.alignAll(script, own, true))}
}

// compareRescored sets the end of each free answer of the patched side, which it reached in one unbroken decode,
// against its own scoring of the same tokens after a fresh prefill. The other views have shown that scoring to be like
// stock's or not. The same comparison on stock is the view's noise.
func (c *cellReading) compareRescored(first firstRuns) error {
	differs := func(view *viewReading) bool {
		return slices.ContainsFunc(slices.Concat(view.passes...),
			func(a *alignment) bool { return a != nil && !a.identical })
	}
	if !c.has(c.pair.patched, record.Rescored) || !slices.ContainsFunc(c.views, differs) {
		return nil // answers that are identical were compared to their ends
	}
	answers, err := c.script(c.pair.patched, first.patched)
	if err != nil {
		return err
	}
	var divergent []divergentPair
	alignSide := func(side *source.Source, free *source.Shelf) ([]*alignment, error) {
		alignments := c.pair.byRequest()
		return alignments, c.each(side, record.Rescored, 1, func(request *source.Request, end *record.Response) error {
			if answer := c.pair.answer(free, request); continues(answer, end) {
				whole := splice(answer, end)
				alignments[request.Index] = c.pair.scorer.align(request, whole, answer, true)
				if side == c.pair.patched {
					divergent = mostDivergent(divergent, divergentPair{alignments[request.Index], whole, answer})
				}
			}
			return nil
		})
	}
	cross, err := alignSide(c.pair.patched, answers)
	if err != nil {
		return err
	}
	noise, err := alignSide(c.pair.stock, first.stock)
	// Where stock's own prefill and decode disagree by more than any margin allows for, the same gap in the
	// patched side says nothing of the patch.
	alike := threshold.RoundingFactor * c.pair.tallyOf(noise).meanKL()
	if err != nil || alike > threshold.MarginCeiling && c.pair.tallyOf(cross).meanKL() <= alike {
		return err
	}
	view := c.newView(record.Rescored)
	view.passes, view.stockRepeats = [][]*alignment{cross}, []*tally{c.pair.tallyOf(noise)}
	for _, pair := range divergent {
		c.consider(pair)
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
