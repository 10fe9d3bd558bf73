package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// firstRuns are each side's first free run. The patched side's is kept only if it scored those tokens again.
type firstRuns struct{ stock, patched *source.Shelf }

// readRun visits the answers of one free run, and adds their comparison with the side's previous run to repeats.
func (c *cellReading) readRun(
	side *source.Source, run int, previous *source.Shelf, repeats *tally, visit func(*source.Request, *record.Response),
) {
	alignments := c.pair.byRequest()
	for request, response := range c.answers(side, side.Schedule.FreeView(), run) {
		if earlier := previous.Get(request); earlier != nil {
			alignments[request.Index] = c.pair.scorer.align(request, earlier, response, false)
		}
		visit(request, response)
	}
	repeats.add(alignments)
}

// compareFree sets each freely generated run of the patched side against stock's run of the same number.
func (c *cellReading) compareFree() (first firstRuns) {
	p := c.pair
	stockRuns, patchedRuns := c.freeRuns(p.stock), c.freeRuns(p.patched)
	view := c.newView(p.stock.Schedule.FreeView())
	c.stockRuns, c.patchedRuns = p.newTally(), p.newTally()
	view.patchedRepeats, c.partings = []*tally{c.patchedRuns}, c.patchedRuns

	keepsFirst := c.has(p.patched, record.Rescored) || c.followsAsRepeat()
	var stock, patched *source.Shelf
	for run := 1; run <= max(stockRuns, patchedRuns); run++ {
		previousStock, previousPatched := stock, patched
		stock, patched = p.stock.NewShelf(), p.patched.NewShelf()
		entries := 0
		c.readRun(p.stock, run, previousStock, c.stockRuns, func(request *source.Request, response *record.Response) {
			if entries += len(response.IDs); run == 1 {
				c.firstRunPositions += request.Generated(response)
			}
			stock.Keep(request, response)
		})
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
		c.readRun(p.patched, run, previousPatched, c.patchedRuns, func(request *source.Request, b *record.Response) {
			if a := against.Get(request); a != nil {
				cross[request.Index] = c.comparePair(request, a, b, run <= stockRuns)
			}
			if run < patchedRuns || patched == first.patched {
				patched.Keep(request, b)
			}
		})
		view.passes = append(view.passes, cross)
	}
	return first
}

func (c *cellReading) comparePair(request *source.Request, a, b *record.Response, sameRun bool) *alignment {
	aligned := c.views[0].align(request, a, b, false)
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

func (c *cellReading) freeRuns(side *source.Source) int { return side.FreeRuns(c.passKey("", 0)) }
