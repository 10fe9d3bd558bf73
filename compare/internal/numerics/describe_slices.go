package numerics

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

var namedSlices = map[sliceID]result.Slice{
	sliceAll:          {Kind: result.SliceAll, Name: "all positions"},
	sliceFirstToken:   {Kind: result.SliceFirstToken, Name: "tokens that come from prefill"},
	sliceDecode:       {Kind: result.SliceDecode, Name: "decoded tokens"},
	sliceCacheHit:     {Kind: result.SliceCacheHit, Name: "requests that reuse a cached prefix"},
	sliceSharedPrefix: {Kind: result.SliceSharedPrefix, Name: "requests that share a prefix"},
}

func describeSlice(number sliceID) *result.Slice {
	if from, to, isBand := depthBands.lengths(number); isBand {
		name := fmt.Sprintf("decode steps %d to %d of a request", from, to)
		return &result.Slice{Kind: result.SliceDepth, Name: name, FromDepth: from, ToDepth: to}
	}
	from, to, isBand := contextBands.lengths(number)
	if !isBand {
		return new(namedSlices[number])
	}
	return &result.Slice{Kind: result.SliceContext, Name: prose.Contexts(from, to), FromContext: from, ToContext: to}
}

// describeSlices lists the parts of a view that are judged apart.
func (v *viewReading) describeSlices() []*result.Slice {
	all := []*result.Slice{}
	positions := func(number sliceID) int { return stat.Pool(v.cross.part(number, everyPosition).observed).Count }
	add := func(slice *result.Slice, cross *tally, number sliceID) {
		divergence := v.divergence(cross.part(number, everyPosition), number, everyPosition)
		if divergence == nil {
			return
		}
		// A slice that is the whole view would only repeat its test. A band stays, to show which lengths were tested.
		switch own := divergence.ObservedKL.Positions; {
		case own == positions(sliceAll) && slice.Kind != result.SliceAll && slice.Kind != result.SliceContext:
		case own == positions(sliceDecode) && slice.Kind == result.SliceDepth:
		default:
			slice.All = *divergence
			slice.Uncertain = v.divergence(cross.part(number, uncertainPositions), number, uncertainPositions)
			all = append(all, slice)
		}
	}
	for number := range sliceCount {
		add(describeSlice(number), v.cross, number)
	}
	if worst := v.worstPeriodic(); worst != nil {
		all = append(all, &result.Slice{
			Kind: result.SlicePeriodic, Name: fmt.Sprintf("contexts of %dn + %d tokens", worst.period, worst.remainder),
			Period: worst.period, Remainder: worst.remainder,
			All: *v.divergence(worst.partSums, sliceAll, everyPosition),
		})
	}
	for _, run := range v.worstRuns {
		name := fmt.Sprintf("run %d", run.number)
		add(&result.Slice{Kind: result.SliceRun, Run: run.number, Name: name}, run.tally, sliceAll)
	}
	if v.lastRun != nil {
		add(&result.Slice{Kind: result.SliceLate, Name: "the last run"}, v.lastRun.tally, sliceAll)
	}
	return all
}

// divergence sets a part beside the view's noise in the slice that it is of. It is nil for a part without positions.
func (v *viewReading) divergence(part partSums, slice sliceID, subset subsetID) *result.Divergence {
	observed := meanKL(part.observed, part)
	if observed == nil {
		return nil
	}
	observedOf := func(t *tally) []stat.Cluster { return t.part(slice, subset).observed }
	smoothOf := func(t *tally) []stat.Cluster { return t.part(slice, subset).smooth }
	d := &result.Divergence{
		ObservedKL: *observed, Excess: newSigned(part.excess, 1),
		Systematic:        newSigned(part.systematic, threshold.TwinLooks),
		Impurity:          part.totalImpurity() / float64(observed.Positions),
		RepeatNoise:       largestMean(observedOf, v.stockRepeats...),
		PatchedNoise:      largestMean(observedOf, v.patchedRepeats...),
		SmoothRepeatNoise: stat.OrZero(largestMean(smoothOf, v.stockRepeats...)),
	}
	if v.Gross.StockHasSpikes() && !slices.Equal(part.smooth, part.observed) {
		d.Judged = meanKL(part.smooth, part)
	}
	if probe := v.cell.phase.rounding.rates; probe != nil {
		d.RoundingNoise, d.SmoothRoundingNoise = new(probe.whole*d.Impurity), probe.smooth*d.Impurity
	}
	if twins := v.cell.twinNoise; twins != nil {
		d.TwinNoise, d.MostTwinNoise = new(twins.least*d.Impurity), twins.most*d.Impurity
	}
	d.Noise = stat.Larger(stat.Larger(d.RepeatNoise, d.RoundingNoise), d.TwinNoise)
	return d
}

func meanKL(byPrompt []stat.Cluster, part partSums) *result.ObservedKL {
	clusters := stat.Reached(byPrompt)
	if len(clusters) == 0 {
		return nil
	}
	spread := stat.ClusteredMean(clusters)
	distinct := 0
	for _, longest := range part.longest {
		distinct += longest
	}
	return &result.ObservedKL{
		Estimate:  *result.NewEstimate(spread.Centre, len(clusters), spread),
		Positions: stat.Pool(clusters).Count, DistinctPositions: distinct,
	}
}

// newSigned is nil if no prompt has a position. Its interval allows for so many looks at the data.
func newSigned(byPrompt []stat.Cluster, looks int) *result.Signed {
	if byPrompt = stat.Reached(byPrompt); len(byPrompt) == 0 {
		return nil
	}
	spread := stat.SignedMean(byPrompt, looks)
	signed := &result.Signed{Mean: spread.Mean, Units: len(byPrompt), Positions: stat.Pool(byPrompt).Count, Spread: spread}
	if low, high, ok := spread.Bounds(1); ok {
		signed.CI95 = &result.Interval{low, high}
	}
	return signed
}
