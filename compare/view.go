package compare

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// viewTally gathers one view of one cell.
type viewTally struct {
	name         record.View
	cross        *tally   // patched against stock
	stockRepeats []*tally // stock against itself, one per way of repeating it
	patchedNoise []*tally

	alignments []*alignment // those of cross
}

// addCross pools one comparison of a patched pass with stock's.
func (v *viewTally) addCross(alignments []*alignment, late bool) {
	v.cross.add(alignments, late)
	for _, a := range alignments {
		if a != nil {
			v.alignments = append(v.alignments, a)
		}
	}
}

func (v *viewTally) stockGross() (comparisons []promptSet) {
	for _, repeat := range v.stockRepeats {
		comparisons = append(comparisons, repeat.gross...)
	}
	return comparisons
}

// phaseGross is what the rare events of one view are weighed against.
type phaseGross struct {
	sightings        map[int]int // per prompt, the comparisons of patched with stock that show one
	stockWorstNats   float64
	stockSustainedKL *float64
}

// finish measures the view. Possible is the number of positions that stock generated for it.
func (v *viewTally) finish(requests *requestSet, k, possible int, phase phaseGross) *View {
	view := &View{Name: v.name, Identical: len(v.alignments) > 0, Alternatives: k, Slices: v.slices(), StockSustainedKL: phase.stockSustainedKL}
	var mass float64
	var sameBest int
	var flips []float64
	var fewTop []int32
	var fit scaleFit
	for _, a := range v.alignments {
		view.Identical = view.Identical && a.identical
		view.Unaligned += a.unaligned
		view.Gross.WorstNats = max(view.Gross.WorstNats, a.grossNats)
		mass, sameBest = mass+a.massSum, sameBest+a.sameBest
		flips, fewTop = append(flips, a.flipMargins...), append(fewTop, a.fewTop...)
		fit.add(a.fit)
		trace := a.trace(requests)
		if a.response.PromptTokens != nil && len(a.kl) > 0 {
			view.LongestContext = max(view.LongestContext, trace.PromptTokens+len(a.kl)-1)
		}
		view.Traces = append(view.Traces, trace)
	}
	view.FlipMarginNats = stat.Describe(flips)
	view.LogitScale, view.LogitScaleFit = fit.solve()
	v.finishGross(&view.Gross, requests, phase)
	if len(view.Slices) == 0 {
		return view
	}

	total := pooled(v.cross.clusters[sliceAll][0])
	scored := float64(total.Count)
	view.Coverage = scored / float64(max(possible, total.Count))
	view.MassCovered, view.Top1Agreement = new(mass/scored), new(float64(sameBest)/scored)
	if slices.Sort(fewTop); len(fewTop) > total.Count/20 {
		view.Alternatives = int(fewTop[total.Count/20])
	}
	for prompt, cluster := range v.cross.clusters[sliceAll][0] {
		if share := cluster.Sum / total.Sum; share > view.DominantShare {
			view.DominantRequest, view.DominantShare = requests.prompts[prompt], share
			view.DominantMeanKL = cluster.Sum / float64(cluster.Count)
		}
	}
	view.ByPosition = v.bins()
	return view
}

func (v *viewTally) slices() []*Slice {
	all := []*Slice{}
	whole := pooled(v.cross.clusters[sliceAll][0])
	for number := range sliceCount {
		divergence := v.divergence(number, 0)
		// A slice that is the whole view would only be the same test again.
		if divergence == nil || number != sliceAll && number < sliceFirstBand && divergence.ObservedKL.Positions == whole.Count {
			continue
		}
		slice := describeSlice(number)
		slice.All, slice.Uncertain = *divergence, v.divergence(number, 1)
		all = append(all, slice)
	}
	return all
}

func (v *viewTally) divergence(slice, subset int) *Divergence {
	estimate := v.cross.estimate(slice, subset)
	if estimate == nil {
		return nil
	}
	if slice == sliceLate {
		slice = sliceAll // noise is between runs, so no run has its own
	}
	pick := func(t *tally) []stat.Cluster { return t.clusters[slice][subset] }
	return &Divergence{ObservedKL: *estimate, Noise: largestMean(v.stockRepeats, pick), PatchedNoise: largestMean(v.patchedNoise, pick)}
}

func (v *viewTally) finishGross(gross *Gross, requests *requestSet, phase phaseGross) {
	all := grossPrompts(v.cross.gross, len(v.cross.gross))
	gross.Requests = requests.ids(func(prompt int) bool { return all[prompt] })
	gross.Recurring = requests.ids(func(prompt int) bool { return all[prompt] && phase.sightings[prompt] > 1 })
	gross.StockWorstNats = phase.stockWorstNats
	stock := v.stockGross()
	// The comparisons with most events go first, so that matching the counts never hides stock's.
	slices.SortStableFunc(stock, func(a, b promptSet) int { return len(b) - len(a) })
	if matched := min(len(stock), len(v.cross.gross)); matched > 0 {
		gross.MatchedPrompts = len(grossPrompts(v.cross.gross[len(v.cross.gross)-matched:], matched))
		gross.StockPrompts = new(len(grossPrompts(stock, matched)))
	}
}

func (v *viewTally) bins() (bins []Bin) {
	const most = 32
	length := len(v.cross.byPosition)
	width := (length + most - 1) / most
	for from := 0; from < length; from += width {
		pick := func(t *tally) []stat.Cluster {
			return t.byPosition[min(from, len(t.byPosition)):min(from+width, len(t.byPosition))]
		}
		if mean := largestMean([]*tally{v.cross}, pick); mean != nil {
			bins = append(bins, Bin{From: from, To: min(from+width, length) - 1, Mean: *mean, Noise: largestMean(v.stockRepeats, pick)})
		}
	}
	return bins
}

func (a *alignment) trace(requests *requestSet) Trace {
	trace := Trace{
		Request: requests.prompts[a.request.prompt], Run: a.response.Run, Start: a.response.Start, Sequence: a.response.Sequence,
		CacheHit: a.cacheHit(), SharedPrefix: a.request.sharedPrefix, KL: a.kl, SustainedKL: a.sustainedKL(), Prefilled: make([]bool, len(a.kl)),
	}
	if a.response.PromptTokens != nil {
		trace.PromptTokens = *a.response.PromptTokens
	}
	for i := range a.kl {
		trace.Prefilled[i] = a.prefilled(i)
	}
	return trace
}
