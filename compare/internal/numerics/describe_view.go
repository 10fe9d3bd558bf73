package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// describe fills in the view's result. Possible is the number of positions that stock generated for it.
func (v *viewReading) describe(possible int) {
	v.describeEvents()
	v.Identical, v.Alternatives, v.Slices = len(v.alignments) > 0, v.cell.pair.scorer.k, v.describeSlices()
	var mass float64
	var sameBest int
	var flips []float64
	var shortLists []int32
	var fit scaleFit
	for _, a := range v.alignments {
		v.Identical = v.Identical && a.identical
		v.Unaligned, v.Forced = v.Unaligned+a.unaligned, v.Forced || a.response.Forced
		mass, sameBest = mass+a.massSum, sameBest+a.sameBest
		flips, shortLists = append(flips, a.flipMargins...), append(shortLists, a.shortLists...)
		fit.add(a.fit)
		trace := a.trace(v.cell.pair.requests, v.cell.repeatsOf(v, a))
		if a.response.PromptTokens != nil && len(a.kl) > 0 {
			v.LongestContext = max(v.LongestContext, trace.PromptTokens+len(a.kl)-1)
		}
		for i, kl := range a.kl {
			if !math.IsNaN(float64(kl)) {
				v.LongestDecode = max(v.LongestDecode, a.depth(i)+1)
			}
		}
		v.Traces = append(v.Traces, trace)
	}
	v.FlipMarginNats = stat.Describe(flips)
	v.LogitScale, v.LogitScaleFit = fit.solve()
	if len(v.Slices) == 0 {
		return
	}

	byPrompt := v.cross.part(sliceAll, everyPosition).observed
	total := stat.Pool(byPrompt)
	scored := float64(total.Count)
	if v.Coverage = scored / float64(max(possible, total.Count, 1)); v.Name.IsTwin() {
		v.Coverage = float64(v.Whole().ObservedKL.DistinctPositions) / float64(max(possible, 1))
	}
	v.MassCovered, v.Top1Agreement = new(mass/scored), new(float64(sameBest)/scored)
	if slices.Sort(shortLists); len(shortLists) > total.Count/20 {
		v.Alternatives = int(shortLists[total.Count/20]) // the 5th percentile
	}
	for prompt, cluster := range byPrompt {
		if share := cluster.Sum / total.Sum; share > v.DominantShare {
			v.DominantRequest, v.DominantShare = v.cell.pair.requests.Prompts[prompt], share
			v.DominantMeanKL = cluster.Sum / float64(cluster.Count)
		}
	}
	v.ByPosition = v.bins()
}

func (v *viewReading) describeEvents() {
	phase, requests, gross := v.cell.phase, v.cell.pair.requests, promptsWith(grossEvent, v.cross.events)
	v.Gross = result.Gross{
		Requests:       requests.IDs(func(prompt int) bool { return gross[prompt] }),
		Recurring:      requests.IDs(func(prompt int) bool { return gross[prompt] && phase.grossSightings[prompt] > 1 }),
		WorstNats:      v.cross.worst.grossNats,
		StockWorstNats: phase.stockWorst.grossNats, StockWorstKL: phase.stockWorst.positionKL,
	}
	if phase.stockWorst.compared {
		v.StockTotalKL = new(phase.stockWorst.totalKL)
	}
	if counts := v.matched(grossEvent, grossEvent); counts != nil {
		v.Gross.MatchedPrompts, v.Gross.StockAnswers = counts.Patched, counts.StockAnswers
		v.Gross.StockPrompts = &counts.Stock
	}
	if counts := v.matched(spikeEvent, nearSpikeEvent); counts != nil && counts.Patched > 0 {
		v.Spikes = counts
	}
}

func (v *viewReading) bins() (bins []result.Bin) {
	const most = 32
	length := len(v.cross.byPosition)
	width := (length + most - 1) / most
	for from := 0; from < length; from += width {
		pick := func(t *tally) []stat.Cluster {
			return t.byPosition[min(from, len(t.byPosition)):min(from+width, len(t.byPosition))]
		}
		if mean := largestMean(pick, v.cross); mean != nil {
			noise := largestMean(pick, v.stockRepeats...)
			bins = append(bins, result.Bin{From: from, To: min(from+width, length) - 1, Mean: *mean, Noise: noise})
		}
	}
	return bins
}

func (a *alignment) trace(requests *source.Requests, repeats []float32) result.Trace {
	trace := result.Trace{
		Request: requests.Prompts[a.request.PromptIndex], Sequence: a.response.Sequence,
		CacheHit: a.cacheHit(), SharedPrefix: a.request.SharedPrefix, Alone: a.request.Alone,
		KL: a.kl, TotalKL: a.total().Sum, Prefilled: make([]bool, len(a.kl)), Sent: a.request.ID, Impurity: a.impurity,
		Repeats: repeats, RepeatedJump: a.repeatedJump, PromptTokens: stat.OrZero(a.response.PromptTokens),
	}
	if a.grossNats > 0 {
		trace.Gross = &result.GrossEvent{Position: a.notable, Nats: a.grossNats}
		if a.notable < len(a.kl) && a.kl[a.notable] > 0 {
			trace.Gross.KL = float64(a.kl[a.notable])
		}
	}
	for i := range a.kl {
		trace.Prefilled[i] = a.depth(i) == 0
	}
	return trace
}
