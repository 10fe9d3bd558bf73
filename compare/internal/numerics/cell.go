package numerics

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// cellReading is the comparison of one phase at one level.
type cellReading struct {
	views []*viewReading  // the freely generated view first
	worst []divergentPair // a few prompts, the most divergent first
	// firstRunPositions is how many tokens stock generated in the run that forced views follow.
	firstRunPositions int
	// stockRuns and patchedRuns set each free run of a side against its previous one.
	stockRuns, patchedRuns *tally
	// partings shows where the patched side parts from itself. It is PatchedRuns, unless that had no second run.
	partings  *tally
	twinNoise *twinRates // nil without twins

	pair   *Pair
	phase  *phaseReading
	reader Reader
	out    *result.Cell // which it fills in

	reference          references // held only while the cell is read
	logprobDifferences []float64  // of the chosen tokens as far as two answers agree, until the phase is whole
	againstReference   extremes
	repeats            map[twinKey][]float32
}

// divergentPair is a pair of responses that is among a cell's most divergent.
type divergentPair struct {
	*alignment
	stock, patched *record.Response
}

// firstRuns are each side's first free run. The patched side's is kept only if it scored those tokens again.
type firstRuns struct{ stock, patched *source.Shelf }

// compare reads every pass of the cell that has logprobs, and returns stock's first free run.
// Lowest is that of the lowest level, or nil in that level's own cell.
func (c *cellReading) compare(lowest *source.Shelf) (*source.Shelf, error) {
	if err := c.readReference(); err != nil {
		return nil, err
	}
	first, err := c.compareFree()
	if err != nil {
		return nil, err
	}
	scripts := first
	if scripts.stock, err = c.script(c.pair.stock, first.stock); err != nil {
		return nil, err
	}
	if err := c.compareForcedViews(scripts, lowest); err != nil {
		return nil, err
	}
	if lowest == nil {
		if err := c.readProbe(scripts.stock); err != nil {
			return nil, err
		}
	}
	for _, view := range c.views {
		if band := view.tokens.band(); band.Off > 0 {
			view.TokenBand = &band
		}
		view.tokens = nil
	}
	c.addStockRepeat(c.stockRuns)
	c.closeReference()
	return first.stock, nil
}

func (c *cellReading) each(side *source.Source, view record.View, run int, visit source.Visitor) error {
	return c.reader.EachUsable(side, c.passKey(view, run), visit)
}

// script is the answers of a side whose tokens its forced passes were given: as a rule, its first free run.
func (c *cellReading) script(side *source.Source, firstRun *source.Shelf) (*source.Shelf, error) {
	if side.ScriptView() != record.Scripted {
		return firstRun, nil
	}
	return c.read(side, record.Scripted, 1)
}

// read keeps a whole pass.
func (c *cellReading) read(side *source.Source, view record.View, run int) (*source.Shelf, error) {
	all := c.pair.requests.NewShelf()
	return all, c.each(side, view, run, all.Keep)
}

// alignAcross compares a response of the patched side with one of stock, for a view.
func (c *cellReading) alignAcross(view *viewReading, request *source.Request, a, b *record.Response, forced bool) *alignment {
	scorer := &c.pair.scorer
	scorer.tokens, scorer.reference = view.tokens, c.referenceCursorFor(request, a)
	aligned := scorer.align(request, a, b, forced)
	scorer.tokens, scorer.reference = nil, nil
	return aligned
}

func (c *cellReading) passKey(view record.View, run int) record.PassKey {
	return record.PassKey{View: view, Phase: c.phase.name, Level: c.out.Level, Run: run}
}

func (c *cellReading) newView(name record.View) *viewReading {
	view := &viewReading{View: &result.View{Name: name}, cell: c, cross: c.pair.newTally(), tokens: &tokenMarks{}}
	c.views = append(c.views, view)
	return view
}

// addStockRepeat counts a repeat of stock's free runs as noise in every view. It applies to the forced views
// too, because their requests fall into other batches than those of the run that they are compared with.
func (c *cellReading) addStockRepeat(repeat *tally) {
	for _, view := range c.views {
		view.stockRepeats = append(view.stockRepeats, repeat)
	}
}

// readRun reads one free run and adds its comparison with the side's previous run to repeats.
func (c *cellReading) readRun(
	side *source.Source, run int, previous *source.Shelf, repeats *tally, visit source.Visitor,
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

// compareFree sets each freely generated run of the patched side against stock's run of the same number.
func (c *cellReading) compareFree() (first firstRuns, err error) {
	p := c.pair
	stockRuns, patchedRuns := p.stock.Schedule.FreeRuns(), p.patched.Schedule.FreeRuns()
	view, betweenRuns, patchedRepeats := c.newView(p.stock.Schedule.FreeView()), p.newTally(), p.newTally()
	view.patchedRepeats = []*tally{patchedRepeats}
	c.stockRuns, c.patchedRuns, c.partings = betweenRuns, patchedRepeats, patchedRepeats

	keepsFirst := c.has(p.patched, record.Rescored) || c.followsAsRepeat()
	var stock, patched *source.Shelf
	for run := 1; run <= max(stockRuns, patchedRuns); run++ {
		previousStock, previousPatched := stock, patched
		stock, patched = p.requests.NewShelf(), p.requests.NewShelf()
		entries := 0
		keep := func(request *source.Request, response *record.Response) error {
			if entries += len(response.IDs); run == 1 {
				c.firstRunPositions += request.Generated(response)
			}
			return stock.Keep(request, response)
		}
		if err := c.readRun(p.stock, run, previousStock, betweenRuns, keep); err != nil {
			return first, err
		}
		if run == 1 {
			if first.stock = stock; keepsFirst {
				first.patched = patched
			}
		}
		c.logprobDifferences = slices.Grow(c.logprobDifferences, entries) // growing bit by bit would leave many copies
		against := stock
		if run > stockRuns {
			against = first.stock // the patched side's further runs are evidence too
		}
		cross := p.byRequest()
		compare := func(request *source.Request, response *record.Response) (err error) {
			if stockAnswers := p.answer(against, request); stockAnswers != nil {
				cross[request.Index] = c.comparePair(view, request, stockAnswers, response, run <= stockRuns)
			}
			if run < patchedRuns || patched == first.patched {
				err = patched.Keep(request, response)
			}
			return err
		}
		if err := c.readRun(p.patched, run, previousPatched, patchedRepeats, compare); err != nil {
			return first, err
		}
		view.passes = append(view.passes, cross)
	}
	return first, nil
}

func (c *cellReading) comparePair(view *viewReading, request *source.Request, a, b *record.Response, sameRun bool) *alignment {
	aligned := c.alignAcross(view, request, a, b, false)
	if !c.reader.SeePair(request, a, b, aligned.prefix, sameRun) {
		return nil
	}
	aligned.paired = sameRun
	c.consider(divergentPair{aligned, a, b})
	if sameRun {
		// Past the scored entries, equal ids at one index need not be the same position of the answer.
		for i := range min(aligned.prefix, len(aligned.kl)) {
			c.logprobDifferences = append(c.logprobDifferences, math.Abs(float64(a.Logprobs[i])-float64(b.Logprobs[i])))
		}
	}
	return aligned
}

func (c *cellReading) consider(pair divergentPair) { c.worst = mostDivergent(c.worst, pair) }

// mostDivergent adds a suspect to a list of the few most divergent prompts, each with its worst pair of responses.
func mostDivergent(worst []divergentPair, pair divergentPair) []divergentPair {
	const kept = 4
	if pair.identical || pair.notableScore == 0 {
		return worst
	}
	worst = append(worst, pair)
	slices.SortStableFunc(worst, func(a, b divergentPair) int {
		return cmp.Or(cmp.Compare(b.notableScore, a.notableScore), a.request.Index-b.request.Index)
	})
	seen := source.PromptSet{}
	worst = slices.DeleteFunc(worst, func(s divergentPair) bool {
		again := seen[s.request.PromptIndex]
		seen[s.request.PromptIndex] = true
		return again
	})
	return worst[:min(len(worst), kept)]
}
