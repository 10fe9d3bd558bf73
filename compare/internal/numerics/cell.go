package numerics

import (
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
	// partings shows where the patched side parts from itself. It is patchedRuns, unless that had no second run.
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

// compare reads every pass of the cell that has logprobs, and returns stock's first free run.
// Lowest is that of the lowest level, or nil in that level's own cell.
func (c *cellReading) compare(lowest *source.Shelf) *source.Shelf {
	c.readReference()
	first := c.compareFree()
	scripts := firstRuns{c.script(c.pair.stock, first.stock), first.patched}
	c.compareForcedViews(scripts, lowest)
	if lowest == nil {
		c.readProbe(scripts.stock)
	}
	for _, view := range c.views {
		if band := view.tokens.band(); band.Off > 0 {
			view.TokenBand = &band
		}
		view.tokens = nil
	}
	c.addStockRepeat(c.stockRuns)
	c.closeReference()
	return first.stock
}

func (c *cellReading) answers(side *source.Source, view record.View, run int) source.Answers {
	return c.reader.Usable(side, c.passKey(view, run))
}

// script holds the answers whose tokens a side's forced passes had to say. As a rule, that is its first free run.
func (c *cellReading) script(side *source.Source, firstRun *source.Shelf) *source.Shelf {
	if side.ScriptView() != record.Scripted {
		return firstRun
	}
	return c.read(side, record.Scripted, 1)
}

// read keeps a whole pass.
func (c *cellReading) read(side *source.Source, view record.View, run int) *source.Shelf {
	return side.Shelve(c.answers(side, view, run))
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
