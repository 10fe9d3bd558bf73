package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// describe fills in the view's result. Possible is the number of positions that stock generated for it.
func (v *View) describe(possible int) {
	v.describeEvents()
	v.Identical, v.Alternatives, v.Slices = len(v.Alignments) > 0, v.cell.pair.scorer.k, v.describeSlices()
	var mass float64
	var sameBest int
	var flips []float64
	var shortLists []int32
	var fit ScaleFit
	for _, a := range v.Alignments {
		v.Identical = v.Identical && a.Identical
		v.Unaligned, v.Forced = v.Unaligned+a.Unaligned, v.Forced || a.Response.Forced
		mass, sameBest = mass+a.MassSum, sameBest+a.SameBest
		flips, shortLists = append(flips, a.FlipMargins...), append(shortLists, a.ShortLists...)
		fit.Add(a.Fit)
		trace := a.trace(v.cell.pair.requests, v.cell.Repeats(v, a))
		if a.Response.PromptTokens != nil && len(a.KL) > 0 {
			v.LongestContext = max(v.LongestContext, trace.PromptTokens+len(a.KL)-1)
		}
		for i, kl := range a.KL {
			if !math.IsNaN(float64(kl)) {
				v.LongestDecode = max(v.LongestDecode, a.Depth(i)+1)
			}
		}
		v.Traces = append(v.Traces, trace)
	}
	v.FlipMarginNats = stat.Describe(flips)
	v.LogitScale, v.LogitScaleFit = fit.Solve()
	if len(v.Slices) == 0 {
		return
	}

	byPrompt := v.Cross.Clusters(All, Every)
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

func (v *View) describeEvents() {
	phase, requests, gross := v.cell.phase, v.cell.pair.requests, promptsWith(Gross, v.Cross.events)
	v.Gross = result.Gross{
		Requests:       requests.IDs(func(prompt int) bool { return gross[prompt] }),
		Recurring:      requests.IDs(func(prompt int) bool { return gross[prompt] && phase.GrossSightings[prompt] > 1 }),
		WorstNats:      v.Cross.worst.GrossNats,
		StockWorstNats: phase.TeacherWorst.GrossNats, StockWorstKL: phase.TeacherWorst.PositionKL,
	}
	if phase.TeacherWorst.compared {
		v.StockTotalKL = new(phase.TeacherWorst.TotalKL)
	}
	if counts := v.Matched(Gross, Gross); counts != nil {
		v.Gross.MatchedPrompts, v.Gross.StockAnswers = counts.Patched, counts.StockAnswers
		v.Gross.StockPrompts = &counts.Stock
	}
	if counts := v.Matched(Spike, NearSpike); counts != nil && counts.Patched > 0 {
		v.Spikes = counts
	}
}

func (v *View) bins() (bins []result.Bin) {
	const most = 32
	length := len(v.Cross.ByPosition)
	width := (length + most - 1) / most
	for from := 0; from < length; from += width {
		pick := func(t *Tally) []stat.Cluster {
			return t.ByPosition[min(from, len(t.ByPosition)):min(from+width, len(t.ByPosition))]
		}
		if mean := LargestMean(pick, v.Cross); mean != nil {
			noise := LargestMean(pick, v.TeacherRepeats...)
			bins = append(bins, result.Bin{From: from, To: min(from+width, length) - 1, Mean: *mean, Noise: noise})
		}
	}
	return bins
}

func (a *Alignment) trace(requests *source.Requests, repeats []float32) result.Trace {
	trace := result.Trace{
		Request: requests.Prompts[a.Request.PromptIndex], Run: a.Response.Run, Start: a.Response.Start,
		Sequence: a.Response.Sequence, CacheHit: a.CacheHit(), SharedPrefix: a.Request.SharedPrefix,
		KL: a.KL, TotalKL: a.Total().Sum, Prefilled: make([]bool, len(a.KL)), Sent: a.Request.ID, Impurity: a.Impurity,
		Repeats: repeats, RepeatedJump: a.RepeatedJump, PromptTokens: stat.OrZero(a.Response.PromptTokens),
	}
	if a.GrossNats > 0 {
		trace.Gross = &result.GrossEvent{Position: a.Notable, Nats: a.GrossNats}
		if a.Notable < len(a.KL) && a.KL[a.Notable] > 0 {
			trace.Gross.KL = float64(a.KL[a.Notable])
		}
	}
	for i := range a.KL {
		trace.Prefilled[i] = a.Depth(i) == 0
	}
	return trace
}
