package numerics

import (
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// twinRates bound the KL that stock's rounding gives a position for each unit of its impurity. They lie far apart
// where a lead moves the model much more than rounding does.
type twinRates struct{ least, most float64 }

// learnFromTwins takes what a view of twins shows of stock's own rounding: its size, and its rare events unless a
// steady probe has those at first hand.
func (p *phaseReading) learnFromTwins(cell *cellReading, view *viewReading) {
	part := view.cross.part(sliceAll, everyPosition)
	byPrompt := stat.Reached(part.stockNoise)
	if len(byPrompt) < threshold.SlicePrompts || part.totalImpurity() == 0 {
		return
	}
	// A patch that changes how much the lead is heeded, as a factor on the logits does, also moves the estimate. So it
	// counts only as far as the difference does not repeat, and as the patched side has such rounding too.
	estimate := stat.SignedMean(byPrompt, 1)
	least, most, _ := estimate.Bounds(1)
	proven := min(estimate.Mean, 2*least) // it is taken as it is, like the probe's, once it is known to within a half
	random := view.cross.meanKL() - stat.SignedMean(part.systematic, 1).Mean
	noise, probed := max(min(proven, random, 2*random-least), 0), p.rounding.mean
	if probed != nil && noise > threshold.ProbeShortfall**probed {
		return
	}
	perImpurity := float64(stat.Pool(part.observed).Count) / part.totalImpurity()
	cell.twinNoise = &twinRates{noise * perImpurity, max(min(most, random, 2*random-least), noise) * perImpurity}
	if noise <= view.cross.meanKL()/2 || p.rounding.steady() && noise <= threshold.RoundingFactor**probed {
		return
	}
	own := eventsOf(nil)
	for _, a := range view.alignments {
		own.note(a.request.PromptIndex, a.stockJump, a.stockJump > threshold.GrossKL)
		// A comparison of two roundings has the flips of both, and this has only stock's.
		own.differing[a.request.PromptIndex] += a.total().Count / 2
		p.stockWorst.include(extremes{true, grossness(a.stockJump, 0), a.stockJump, a.stockJump})
	}
	p.roundingEvents = append(p.roundingEvents, own)
}
