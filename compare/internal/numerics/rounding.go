package numerics

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// rounding is stock against itself in the rounding probe, where prefill computes tokens that it had decoded. It holds
// only the answers in which that changed some bit: the others say nothing of how far a changed bit carries.
type rounding struct {
	probe   *result.RoundingProbe // nil unless stock was probed
	changed *tally
	mean    *float64       // of the KL; nil if no bit changed
	rates   *roundingRates // likewise
}

// roundingRates are the KL that rounding gives a position for each unit of its impurity, with its spikes and with them
// cut down. They carry the probe over to positions that it did not score, such as the less certain first of an answer.
type roundingRates struct{ whole, smooth float64 }

func (p *Pair) newRounding(probed []*alignment) (r rounding) {
	if len(probed) == 0 {
		return r
	}
	changed := slices.DeleteFunc(slices.Clone(probed), func(a *alignment) bool { return a.identical })
	r.probe, r.changed = &result.RoundingProbe{Answers: len(probed), Changed: len(changed)}, p.tallyOf(changed)
	all := r.changed.part(sliceAll, everyPosition)
	if total := stat.Pool(all.observed); total.Count > 0 {
		r.mean = new(total.Mean())
	}
	if impurity := all.totalImpurity(); impurity > 0 {
		r.rates = &roundingRates{stat.Pool(all.observed).Sum / impurity, stat.Pool(all.smooth).Sum / impurity}
	}
	return r
}

// steady says that the probe found rounding, and not a stock whose prefill and decode disagree.
// Such a stock's rare events excuse none of the patched side's.
func (r rounding) steady() bool { return r.mean != nil && *r.mean <= threshold.MarginCeiling }

// readProbe reads stock's rounding probe, which it took on the lowest level's first run.
func (c *cellReading) readProbe(first *source.Shelf) {
	stock, probed := c.pair.stock, c.pair.byRequest()
	longer := stock.Shelve(c.aside(stock, record.Probe, 1))
	for request, moved := range c.aside(stock, record.Probe, 2) {
		if answer := cmp.Or(longer.Get(request), first.Get(request)); continues(answer, moved) {
			probed[request.Index] = c.pair.scorer.align(request, answer, splice(answer, moved), true)
		}
	}
	c.phase.probed = slices.DeleteFunc(probed, isNil)
}

// aside reads a pass that the other side did not take. Its failures are passed over, because they would otherwise
// excuse the same failures of the patched side in the passes that both sides took.
func (c *cellReading) aside(side *source.Source, view record.View, run int) source.Answers {
	return func(yield func(*source.Request, *record.Response) bool) {
		for request, response := range side.Answers(c.passKey(view, run)) {
			if response.Error == nil && response.Aligned > 0 && !yield(request, response) {
				return
			}
		}
	}
}
