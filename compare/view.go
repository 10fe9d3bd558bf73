package compare

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/numerics"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// view describes what the numerics tallied. Possible is the number of positions that stock generated for it.
func (p *pair) view(parts slicer, possible int, cell *numerics.Cell, phase *numerics.Phase) *View {
	tallied := parts.view
	view := &View{
		Name: tallied.Name, Identical: len(tallied.Alignments) > 0, Alternatives: p.stock.Workload.TopLogprobs,
		Slices: parts.slices(),
		Gross:  p.gross(tallied, phase),
	}
	if worst := phase.TeacherWorst; worst != nil {
		view.StockTotalKL = &worst.TotalKL
		view.Gross.StockWorstNats, view.Gross.StockWorstKL = worst.GrossNats, worst.PositionKL
	}
	if match, ok := tallied.Matched(numerics.Spike, numerics.NearSpike, phase); ok && match.Candidate > 0 {
		view.Spikes = &Spikes{match.Candidate, match.Teacher, match.TeacherAnswers}
	}
	if tallied.Band.Off > 0 {
		view.TokenBand = (*TokenBand)(&tallied.Band)
	}
	var mass float64
	var sameBest int
	var flips []float64
	var shortLists []int32
	var fit numerics.ScaleFit
	for _, a := range tallied.Alignments {
		view.Identical = view.Identical && a.Identical
		view.Unaligned, view.Forced = view.Unaligned+a.Unaligned, view.Forced || a.Response.Forced
		mass, sameBest = mass+a.MassSum, sameBest+a.SameBest
		flips, shortLists = append(flips, a.FlipMargins...), append(shortLists, a.ShortLists...)
		fit.Add(a.Fit)
		trace := p.trace(a, cell.Repeats(tallied, a))
		if a.Response.PromptTokens != nil && len(a.KL) > 0 {
			view.LongestContext = max(view.LongestContext, trace.PromptTokens+len(a.KL)-1)
		}
		for i, kl := range a.KL {
			if !math.IsNaN(float64(kl)) {
				view.LongestDecode = max(view.LongestDecode, a.Depth(i)+1)
			}
		}
		view.Traces = append(view.Traces, trace)
	}
	view.FlipMarginNats = stat.Describe(flips)
	view.LogitScale, view.LogitScaleFit = fit.Solve()
	if len(view.Slices) == 0 {
		return view
	}

	byPrompt := tallied.Cross.Clusters(numerics.All, numerics.Every)
	total := stat.Pool(byPrompt)
	scored := float64(total.Count)
	if view.Coverage = scored / float64(max(possible, total.Count, 1)); tallied.Name.IsTwin() {
		view.Coverage = float64(view.Slices[0].All.ObservedKL.DistinctPositions) / float64(max(possible, 1))
	}
	view.MassCovered, view.Top1Agreement = new(mass/scored), new(float64(sameBest)/scored)
	if slices.Sort(shortLists); len(shortLists) > total.Count/20 {
		view.Alternatives = int(shortLists[total.Count/20]) // the 5th percentile
	}
	for prompt, cluster := range byPrompt {
		if share := cluster.Sum / total.Sum; share > view.DominantShare {
			view.DominantRequest, view.DominantShare = p.requests.Prompts[prompt], share
			view.DominantMeanKL = cluster.Sum / float64(cluster.Count)
		}
	}
	view.ByPosition = binsOf(tallied)
	return view
}

func (p *pair) gross(tallied *numerics.View, phase *numerics.Phase) Gross {
	all := tallied.GrossPrompts()
	gross := Gross{
		Requests:  p.requests.IDs(func(prompt int) bool { return all[prompt] }),
		Recurring: p.requests.IDs(func(prompt int) bool { return all[prompt] && phase.GrossSightings[prompt] > 1 }),
	}
	for _, a := range tallied.Alignments {
		gross.WorstNats = max(gross.WorstNats, a.GrossNats)
	}
	if match, ok := tallied.Matched(numerics.Gross, numerics.Gross, phase); ok {
		gross.MatchedPrompts, gross.StockPrompts, gross.StockAnswers = match.Candidate, &match.Teacher,
			match.TeacherAnswers
	}
	return gross
}

func binsOf(tallied *numerics.View) (bins []Bin) {
	const most = 32
	length := len(tallied.Cross.ByPosition)
	width := (length + most - 1) / most
	for from := 0; from < length; from += width {
		pick := func(t *numerics.Tally) []stat.Cluster {
			return t.ByPosition[min(from, len(t.ByPosition)):min(from+width, len(t.ByPosition))]
		}
		if mean := numerics.LargestMean([]*numerics.Tally{tallied.Cross}, pick); mean != nil {
			noise := numerics.LargestMean(tallied.TeacherRepeats, pick)
			bins = append(bins, Bin{From: from, To: min(from+width, length) - 1, Mean: *mean, Noise: noise})
		}
	}
	return bins
}

func (p *pair) trace(a *numerics.Alignment, repeats []float32) Trace {
	trace := Trace{
		Request: p.requests.Prompts[a.Request.PromptIndex], Run: a.Response.Run, Start: a.Response.Start,
		Sequence: a.Response.Sequence, CacheHit: a.CacheHit(), SharedPrefix: a.Request.SharedPrefix,
		KL: a.KL, TotalKL: a.Total().Sum, Prefilled: make([]bool, len(a.KL)), Sent: a.Request.ID, Impurity: a.Impurity,
		Repeats: repeats, RepeatedJump: a.RepeatedJump,
	}
	if a.GrossNats > 0 {
		trace.Gross = &GrossEvent{Position: a.Notable, Nats: a.GrossNats}
		if a.Notable < len(a.KL) && a.KL[a.Notable] > 0 {
			trace.Gross.KL = float64(a.KL[a.Notable])
		}
	}
	if a.Response.PromptTokens != nil {
		trace.PromptTokens = *a.Response.PromptTokens
	}
	for i := range a.KL {
		trace.Prefilled[i] = a.Depth(i) == 0
	}
	return trace
}

func roundingProbe(rounding *numerics.Rounding) *RoundingProbe {
	if rounding == nil {
		return nil
	}
	return &RoundingProbe{Answers: rounding.Probed, Changed: rounding.Changed}
}
