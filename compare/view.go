package compare

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/numerics"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// view describes what the numerics tallied. Possible is the number of positions that stock generated for it.
func (p *pair) view(tallied *numerics.View, possible int, phase *numerics.Phase) *View {
	view := &View{
		Name: tallied.Name, Identical: len(tallied.Alignments) > 0, Alternatives: p.stock.Workload.TopLogprobs,
		Slices: slicesOf(tallied), Gross: p.gross(tallied, phase),
		StockSustainedKL: phase.TeacherSustainedKL, StockTotalKL: phase.TeacherTotalKL,
	}
	var mass float64
	var sameBest int
	var flips []float64
	var shortLists []int32
	var fit numerics.ScaleFit
	for _, a := range tallied.Alignments {
		view.Identical = view.Identical && a.Identical
		view.Unaligned += a.Unaligned
		mass, sameBest = mass+a.MassSum, sameBest+a.SameBest
		flips, shortLists = append(flips, a.FlipMargins...), append(shortLists, a.ShortLists...)
		fit.Add(a.Fit)
		trace := p.trace(a)
		if a.Response.PromptTokens != nil && len(a.KL) > 0 {
			view.LongestContext = max(view.LongestContext, trace.PromptTokens+len(a.KL)-1)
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
	view.Coverage = scored / float64(max(possible, total.Count))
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

var namedSlices = map[numerics.Slice]Slice{
	numerics.All:          {Kind: SliceAll, Name: "all positions"},
	numerics.FirstToken:   {Kind: SliceFirstToken, Name: "tokens that come from prefill"},
	numerics.Decode:       {Kind: SliceDecode, Name: "decoded tokens"},
	numerics.CacheHit:     {Kind: SliceCacheHit, Name: "requests that reuse a cached prefix"},
	numerics.SharedPrefix: {Kind: SliceSharedPrefix, Name: "requests that share a prefix"},
}

func describeSlice(number numerics.Slice) *Slice {
	from, to, isBand := number.Band()
	if !isBand {
		return new(namedSlices[number])
	}
	name := fmt.Sprintf("contexts of %d to %d tokens", from, to)
	if from == 0 {
		name = fmt.Sprintf("contexts under %d tokens", to+1)
	}
	return &Slice{Kind: SliceContext, Name: name, FromContext: from, ToContext: to}
}

func slicesOf(tallied *numerics.View) []*Slice {
	all := []*Slice{}
	whole := stat.Pool(tallied.Cross.Clusters(numerics.All, numerics.Every))
	add := func(slice *Slice, cross *numerics.Tally, number numerics.Slice) {
		divergence := divergenceOf(tallied, cross, number, numerics.Every)
		if divergence == nil {
			return
		}
		// A slice that is the whole view would only repeat its test. A band stays, to show which lengths were tested.
		if divergence.ObservedKL.Positions == whole.Count && slice.Kind != SliceAll && slice.Kind != SliceContext {
			return
		}
		slice.All, slice.Uncertain = *divergence, divergenceOf(tallied, cross, number, numerics.Uncertain)
		all = append(all, slice)
	}
	for number := range numerics.SliceCount {
		add(describeSlice(number), tallied.Cross, number)
	}
	for _, run := range tallied.WorstRuns {
		add(&Slice{Kind: SliceRun, Name: fmt.Sprintf("run %d", run.Number)}, run.Tally, numerics.All)
	}
	if tallied.LastRun != nil {
		add(&Slice{Kind: SliceLate, Name: "the last run"}, tallied.LastRun.Tally, numerics.All)
	}
	return all
}

// divergenceOf sets a slice of cross beside the view's noise there. It is nil for a slice without positions.
func divergenceOf(
	view *numerics.View, cross *numerics.Tally, slice numerics.Slice, subset numerics.Subset,
) *Divergence {
	pick := func(t *numerics.Tally) []stat.Cluster { return t.Clusters(slice, subset) }
	clusters := slices.DeleteFunc(slices.Clone(pick(cross)), func(c stat.Cluster) bool { return c.Count == 0 })
	if len(clusters) == 0 {
		return nil
	}
	spread := stat.ClusteredMean(clusters)
	return &Divergence{
		ObservedKL: ObservedKL{
			Estimate:  *newEstimate(spread.Centre, len(clusters), spread),
			Positions: stat.Pool(clusters).Count, DistinctPositions: cross.DistinctPositions(slice, subset),
		},
		Noise:        numerics.LargestMean(view.TeacherRepeats, pick),
		PatchedNoise: numerics.LargestMean(view.CandidateRepeats, pick),
	}
}

func (p *pair) gross(tallied *numerics.View, phase *numerics.Phase) Gross {
	all := tallied.GrossPrompts()
	gross := Gross{
		Requests:       p.requests.IDs(func(prompt int) bool { return all[prompt] }),
		Recurring:      p.requests.IDs(func(prompt int) bool { return all[prompt] && phase.GrossSightings[prompt] > 1 }),
		StockWorstNats: phase.TeacherWorstNats,
	}
	for _, a := range tallied.Alignments {
		gross.WorstNats = max(gross.WorstNats, a.GrossNats)
	}
	if patched, stock, ok := tallied.MatchedGross(); ok {
		gross.MatchedPrompts, gross.StockPrompts = patched, &stock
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

func (p *pair) trace(a *numerics.Alignment) Trace {
	trace := Trace{
		Request: p.requests.Prompts[a.Request.PromptIndex], Run: a.Response.Run, Start: a.Response.Start,
		Sequence: a.Response.Sequence, CacheHit: a.CacheHit(), SharedPrefix: a.Request.SharedPrefix,
		KL: a.KL, SustainedKL: a.SustainedKL(), TotalKL: a.Total().Sum, Prefilled: make([]bool, len(a.KL)),
	}
	if a.Response.PromptTokens != nil {
		trace.PromptTokens = *a.Response.PromptTokens
	}
	for i := range a.KL {
		trace.Prefilled[i] = a.Prefilled(i)
	}
	return trace
}
