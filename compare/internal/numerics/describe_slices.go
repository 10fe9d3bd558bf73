package numerics

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

var namedSlices = map[Slice]result.Slice{
	All:          {Kind: result.SliceAll, Name: "all positions"},
	FirstToken:   {Kind: result.SliceFirstToken, Name: "tokens that come from prefill"},
	Decode:       {Kind: result.SliceDecode, Name: "decoded tokens"},
	CacheHit:     {Kind: result.SliceCacheHit, Name: "requests that reuse a cached prefix"},
	SharedPrefix: {Kind: result.SliceSharedPrefix, Name: "requests that share a prefix"},
}

func describeSlice(number Slice) *result.Slice {
	if from, to, isBand := DepthBands.Range(number); isBand {
		name := fmt.Sprintf("decode steps %d to %d of a request", from, to)
		return &result.Slice{Kind: result.SliceDepth, Name: name, FromDepth: from, ToDepth: to}
	}
	from, to, isBand := ContextBands.Range(number)
	if !isBand {
		return new(namedSlices[number])
	}
	return &result.Slice{Kind: result.SliceContext, Name: prose.Contexts(from, to), FromContext: from, ToContext: to}
}

// describeSlices lists the parts of a view that are judged apart.
func (v *View) describeSlices() []*result.Slice {
	all := []*result.Slice{}
	positions := func(number Slice) int { return stat.Pool(v.Cross.Clusters(number, Every)).Count }
	add := func(slice *result.Slice, cross *Tally, number Slice) {
		divergence := v.divergence(cross.Part(number, Every), number, Every)
		if divergence == nil {
			return
		}
		// A slice that is the whole view would only repeat its test. A band stays, to show which lengths were tested.
		switch own := divergence.ObservedKL.Positions; {
		case own == positions(All) && slice.Kind != result.SliceAll && slice.Kind != result.SliceContext:
		case own == positions(Decode) && slice.Kind == result.SliceDepth:
		default:
			slice.All = *divergence
			slice.Uncertain = v.divergence(cross.Part(number, Uncertain), number, Uncertain)
			all = append(all, slice)
		}
	}
	for number := range SliceCount {
		add(describeSlice(number), v.Cross, number)
	}
	if worst := v.WorstPeriodic(); worst != nil {
		all = append(all, &result.Slice{
			Kind: result.SlicePeriodic, Name: fmt.Sprintf("contexts of %dn + %d tokens", worst.Period, worst.Remainder),
			Period: worst.Period, Remainder: worst.Remainder,
			All: *v.divergence(worst.Part, All, Every),
		})
	}
	for _, run := range v.WorstRuns {
		add(&result.Slice{Kind: result.SliceRun, Run: run.Number, Name: fmt.Sprintf("run %d", run.Number)}, run.Tally, All)
	}
	if v.LastRun != nil {
		add(&result.Slice{Kind: result.SliceLate, Name: "the last run"}, v.LastRun.Tally, All)
	}
	return all
}

// divergence sets a part beside the view's noise in the slice that it is of. It is nil for a part without positions.
func (v *View) divergence(part Part, slice Slice, subset Subset) *result.Divergence {
	observed := meanKL(part.Observed, part)
	if observed == nil {
		return nil
	}
	observedOf := func(t *Tally) []stat.Cluster { return t.Clusters(slice, subset) }
	smoothOf := func(t *Tally) []stat.Cluster { return t.Part(slice, subset).Smooth }
	d := &result.Divergence{
		ObservedKL: *observed, Excess: newSigned(part.Excess, 1),
		Systematic:        newSigned(part.Systematic, threshold.TwinLooks),
		Impurity:          part.TotalImpurity() / float64(observed.Positions),
		RepeatNoise:       LargestMean(observedOf, v.TeacherRepeats...),
		PatchedNoise:      LargestMean(observedOf, v.CandidateRepeats...),
		SmoothRepeatNoise: stat.OrZero(LargestMean(smoothOf, v.TeacherRepeats...)),
	}
	if v.Gross.StockHasSpikes() && !slices.Equal(part.Smooth, part.Observed) {
		d.Judged = meanKL(part.Smooth, part)
	}
	if probe := v.cell.phase.rounding.rates; probe != nil {
		d.RoundingNoise, d.SmoothRoundingNoise = new(probe.Whole*d.Impurity), probe.Smooth*d.Impurity
	}
	if twins := v.cell.TwinNoise; twins != nil {
		d.TwinNoise, d.MostTwinNoise = new(twins.Least*d.Impurity), twins.Most*d.Impurity
	}
	d.Noise = stat.Larger(stat.Larger(d.RepeatNoise, d.RoundingNoise), d.TwinNoise)
	return d
}

func meanKL(byPrompt []stat.Cluster, part Part) *result.ObservedKL {
	clusters := stat.Reached(byPrompt)
	if len(clusters) == 0 {
		return nil
	}
	spread := stat.ClusteredMean(clusters)
	distinct := 0
	for _, longest := range part.Longest {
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
