package numerics

import (
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// describe puts what the logprobs show into the cell's comparison, once the whole phase has been tallied.
func (c *cellReading) describe() {
	comparison, evidence, free := c.out.Comparison, c.out.Comparison.Evidence, c.views[0]
	evidence.Views = []*result.View{}
	evidence.StockUnsteady, evidence.PatchedUnsteady = c.stockRuns.differingPrompts(), c.patchedRuns.differingPrompts()
	if c.pair.scorer.k == 0 {
		comparison.Scope = "Text and speed only: no logprob was compared, so equal text does not show equal arithmetic."
		return
	}
	comparison.Scope = fmt.Sprintf("KL is taken from the top %d logprobs, where both sides had the same context. "+
		"The KL over the whole vocabulary can be larger, and never smaller.", c.pair.scorer.k)
	comparison.RoundingNoise, evidence.RoundingProbe = c.phase.rounding.mean, c.phase.rounding.probe
	for _, pair := range c.worst {
		evidence.Worst = append(evidence.Worst, c.pair.scorer.tokenDiff(pair))
	}
	free.describe(c.describeFreeAnswers())
	for _, view := range c.views {
		if view != free {
			view.describe(c.firstRunPositions)
		}
		if view.Name == record.Followed {
			comparison.Reference = view.describeReference()
		}
		evidence.Views = append(evidence.Views, view.View)
	}
	c.describePartings()
	if main := c.out.MainView(); main != nil {
		comparison.ObservedKL = &main.Whole().ObservedKL
	}
	if twins := c.out.SystematicView(); twins != nil {
		comparison.SystematicKL = twins.Whole().Systematic
	}
}

// describeFreeAnswers says how far the sides' own answers agree, and returns how many tokens stock's have in all.
func (c *cellReading) describeFreeAnswers() (positions int) {
	comparison, evidence, free := c.out.Comparison, c.out.Comparison.Evidence, c.views[0]
	var prefixes []float64
	identical := 0
	for _, a := range free.alignments {
		positions, evidence.LongestAnswer = positions+a.possible, max(evidence.LongestAnswer, a.possible)
		if a.paired {
			prefixes = append(prefixes, float64(a.prefix))
			if a.identical {
				identical++
			}
		}
	}
	if len(prefixes) > 0 {
		comparison.IdenticalRequests, comparison.CommonPrefixTokens = &identical, stat.Describe(prefixes)
	}
	evidence.StillIdentical, evidence.StockStillIdentical = free.cross.stillIdentical(), c.stockRuns.stillIdentical()
	return positions
}
