package numerics

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// compareForcedViews reads the passes in which a side was given its tokens, by their rows in the table of views.
func (c *cellReading) compareForcedViews(first firstRuns, lowest *source.Shelf) {
	script, bothWereGiven := first.stock, c.pair.Followed() && c.pair.followsOwnTokens()
	if c.pair.patched.Schedule.OneScript && lowest != nil {
		script = lowest
	}
	if c.pair.Followed() {
		c.compareFollowed(first, lowest)
	}
	for _, row := range record.Views {
		if bothWereGiven && row.Ask != record.Generate && row.Run == 1 && !row.Own && row.View != record.Followed {
			c.compareGiven(row.View, script)
		}
	}
	c.compareRescored(first)
	for _, row := range record.Views {
		if bothWereGiven && row.Part == record.Twins {
			c.compareTwins(row.View, script)
		}
	}
}

// followsOwnTokens says that stock's own forced passes saw its own tokens, and not those of another capture.
func (p *Pair) followsOwnTokens() bool { return p.stock.Schedule.Baseline == "" }

func (c *cellReading) has(side *source.Source, view record.View) bool {
	return side.Pass(c.passKey(view, 1)) != nil
}

// compareFollowed sets the patched side's followed pass against the answers whose tokens it was given.
// Stock's own followed pass is the view's noise.
func (c *cellReading) compareFollowed(first firstRuns, lowest *source.Shelf) {
	p, script := c.pair, first.stock
	if !c.has(p.patched, record.Followed) {
		return
	}
	view, stockAnswers := c.newView(record.Followed), script
	if p.followsOwnTokens() {
		own := c.read(p.stock, record.Followed, 1)
		if p.patched.Schedule.OneScript && lowest != nil {
			// The tokens are the lowest level's, but only stock's pass at this level had this level's kernels.
			script, stockAnswers = lowest, own
		}
		c.addForcedNoise(view, script, own)
	}
	cross, repeats, asRepeat := p.byRequest(), p.byRequest(), c.followsAsRepeat()
	for request, response := range c.answers(p.patched, record.Followed, 1) {
		if cross[request.Index] = view.alignGiven(request, stockAnswers.Get(request), response); asRepeat {
			repeats[request.Index] = c.repeatIn(first.patched, script, request, response)
		}
	}
	if view.passes = [][]*alignment{cross}; asRepeat {
		c.partings = p.tallyOf(repeats)
	}
	c.compareEnds(view, stockAnswers)
}

// compareEnds adds the last tokens of stock's answers that following did not reach.
func (c *cellReading) compareEnds(view *viewReading, stockAnswers *source.Shelf) {
	for request, end := range c.answers(c.pair.patched, record.Rescored, 2) {
		if answer := stockAnswers.Get(request); continues(answer, end) {
			whole := splice(answer, end)
			whole.PassKey = c.passKey(record.Followed, 1)
			aligned := view.align(request, answer, whole, true)
			aligned.unaligned = 0 // the start of the answer has counted them
			view.passes[0] = append(view.passes[0], aligned)
			c.consider(divergentPair{aligned, answer, whole})
		}
	}
}

// compareGiven compares a view in which both sides were given stock's tokens. Stock's second run, if it has one, is the
// view's noise.
func (c *cellReading) compareGiven(name record.View, script *source.Shelf) {
	p := c.pair
	if !c.has(p.stock, name) || !c.has(p.patched, name) {
		return
	}
	read := func(side *source.Source, run int) source.Answers {
		return func(yield func(*source.Request, *record.Response) bool) {
			for request, response := range c.answers(side, name, run) {
				if response.Prefilled > 0 {
					answer := p.scriptOf(script, request)
					if !continues(answer, response) {
						continue
					}
					response = splice(answer, response)
				}
				if !yield(request, response) {
					return
				}
			}
		}
	}
	view, stockAnswers, cross := c.newView(name), p.stock.Shelve(read(p.stock, 1)), p.byRequest()
	c.addForcedNoise(view, stockAnswers, p.stock.Shelve(read(p.stock, 2)))
	for request, response := range read(p.patched, 1) {
		cross[request.Index] = view.alignGiven(request, stockAnswers.Get(request), response)
	}
	view.passes = [][]*alignment{cross}
}

// alignGiven is nil unless the patched side's response had the tokens of stock's.
func (v *viewReading) alignGiven(request *source.Request, stock, patched *record.Response) *alignment {
	if !sameScript(stock, patched) {
		return nil
	}
	aligned := v.align(request, stock, patched, true)
	v.cell.consider(divergentPair{aligned, stock, patched})
	return aligned
}

// sameScript says that a forced response can be set against stock's. Without token ids, a server scores its
// own tokenisation of stock's text, which may be another. One that takes shorter prompts scores only its start.
func sameScript(stock, forced *record.Response) bool {
	if stock == nil || forced == nil || forced.Prefilled != stock.Prefilled {
		return false
	}
	return !forced.View.ScoresPrompt() ||
		slices.Equal(stock.IDs[:min(len(stock.IDs), len(forced.IDs))], forced.IDs)
}

func (c *cellReading) addForcedNoise(view *viewReading, script, own *source.Shelf) {
	view.stockRepeats = []*tally{c.pair.tallyOf(c.pair.alignAll(script, own, true))}
}

// compareRescored sets the end of each free answer of the patched side, which it reached in one unbroken decode,
// against its own scoring of the same tokens after a fresh prefill. The other views have shown that scoring to be like
// stock's or not. The same comparison on stock is the view's noise.
func (c *cellReading) compareRescored(first firstRuns) {
	differs := func(view *viewReading) bool {
		return slices.ContainsFunc(slices.Concat(view.passes...),
			func(a *alignment) bool { return a != nil && !a.identical })
	}
	if !c.has(c.pair.patched, record.Rescored) || !slices.ContainsFunc(c.views, differs) {
		return // answers that are identical were compared to their ends
	}
	var divergent []divergentPair
	alignSide := func(side *source.Source, free *source.Shelf) []*alignment {
		alignments := c.pair.byRequest()
		for request, end := range c.answers(side, record.Rescored, 1) {
			if answer := free.Get(request); continues(answer, end) {
				whole := splice(answer, end)
				alignments[request.Index] = c.pair.scorer.align(request, whole, answer, true)
				if side == c.pair.patched {
					divergent = mostDivergent(divergent, divergentPair{alignments[request.Index], whole, answer})
				}
			}
		}
		return alignments
	}
	cross := alignSide(c.pair.patched, c.script(c.pair.patched, first.patched))
	noise := c.pair.tallyOf(alignSide(c.pair.stock, first.stock))
	// Where stock's own prefill and decode disagree by more than any margin allows for, the same gap in the patched side
	// says nothing of the patch.
	alike := threshold.RoundingFactor * noise.meanKL()
	if alike > threshold.MarginCeiling && c.pair.tallyOf(cross).meanKL() <= alike {
		return
	}
	view := c.newView(record.Rescored)
	view.passes, view.stockRepeats = [][]*alignment{cross}, []*tally{noise}
	for _, pair := range divergent {
		c.consider(pair)
	}
}

// continues says that an answer has all the tokens that were prefilled for a later response, as part of its prompt.
func continues(answer, moved *record.Response) bool {
	return answer != nil && moved.Prefilled <= answer.Aligned
}

// splice puts the answer's entries for those prefilled tokens in front of the response, so that its positions are the
// answer's.
func splice(answer, moved *record.Response) *record.Response {
	whole := *moved
	whole.Tokens, whole.Aligned = record.Tokens{}, moved.Prefilled+moved.Aligned
	whole.Decoded = append(make([]int32, moved.Prefilled), moved.Decoded...)
	whole.Decoded = grow(whole.Decoded, moved.Prefilled+len(moved.IDs))
	from := source.Cursor{Tokens: &answer.Tokens}
	for i := range moved.Prefilled + len(moved.IDs) {
		if i == moved.Prefilled {
			from = source.Cursor{Tokens: &moved.Tokens}
		}
		entry := from.Next()
		whole.Append(entry.ID, entry.Logprob, entry.TopIDs, entry.TopLogprobs)
	}
	return &whole
}
