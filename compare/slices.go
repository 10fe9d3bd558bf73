package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/numerics"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// slicer describes the parts of a view that are judged apart.
type slicer struct {
	view *numerics.View
	cellNoise
}

// cellNoise is what is known of stock's rounding in a cell, for each unit of a position's impurity.
type cellNoise struct {
	probe  *numerics.Rates
	twins  *numerics.TwinRates
	spiked bool // stock has spikes against itself
}

func noiseOf(cell *numerics.Cell, phase *numerics.Phase) cellNoise {
	return cellNoise{phase.Rounding.Rates(), cell.TwinNoise, phase.TeacherWorst.HasSpikes()}
}

var namedSlices = map[numerics.Slice]Slice{
	numerics.All:          {Kind: SliceAll, Name: "all positions"},
	numerics.FirstToken:   {Kind: SliceFirstToken, Name: "tokens that come from prefill"},
	numerics.Decode:       {Kind: SliceDecode, Name: "decoded tokens"},
	numerics.CacheHit:     {Kind: SliceCacheHit, Name: "requests that reuse a cached prefix"},
	numerics.SharedPrefix: {Kind: SliceSharedPrefix, Name: "requests that share a prefix"},
}

func describeSlice(number numerics.Slice) *Slice {
	if from, to, isBand := numerics.DepthBands.Range(number); isBand {
		name := fmt.Sprintf("decode steps %d to %d of a request", from, to)
		return &Slice{Kind: SliceDepth, Name: name, FromDepth: from, ToDepth: to}
	}
	from, to, isBand := numerics.ContextBands.Range(number)
	if !isBand {
		return new(namedSlices[number])
	}
	return &Slice{Kind: SliceContext, Name: prose.Contexts(from, to), FromContext: from, ToContext: to}
}

func (s slicer) slices() []*Slice {
	all, view := []*Slice{}, s.view
	positions := func(number numerics.Slice) int { return stat.Pool(view.Cross.Clusters(number, numerics.Every)).Count }
	add := func(slice *Slice, cross *numerics.Tally, number numerics.Slice) {
		divergence := s.divergence(cross.Part(number, numerics.Every), number, numerics.Every)
		if divergence == nil {
			return
		}
		// A slice that is the whole view would only repeat its test. A band stays, to show which lengths were tested.
		switch own := divergence.ObservedKL.Positions; {
		case own == positions(numerics.All) && slice.Kind != SliceAll && slice.Kind != SliceContext:
		case own == positions(numerics.Decode) && slice.Kind == SliceDepth:
		default:
			slice.All = *divergence
			slice.Uncertain = s.divergence(cross.Part(number, numerics.Uncertain), number, numerics.Uncertain)
			all = append(all, slice)
		}
	}
	for number := range numerics.SliceCount {
		add(describeSlice(number), view.Cross, number)
	}
	if worst := view.WorstPeriodic(); worst != nil {
		all = append(all, &Slice{
			Kind: SlicePeriodic, Name: fmt.Sprintf("contexts of %dn + %d tokens", worst.Period, worst.Remainder),
			Period: worst.Period, Remainder: worst.Remainder,
			All: *s.divergence(worst.Part, numerics.All, numerics.Every),
		})
	}
	for _, run := range view.WorstRuns {
		add(&Slice{Kind: SliceRun, Name: fmt.Sprintf("run %d", run.Number)}, run.Tally, numerics.All)
	}
	if view.LastRun != nil {
		add(&Slice{Kind: SliceLate, Name: "the last run"}, view.LastRun.Tally, numerics.All)
	}
	return all
}

// divergence sets a part beside the view's noise in the slice that it is of. It is nil for a part without positions.
func (s slicer) divergence(part numerics.Part, slice numerics.Slice, subset numerics.Subset) *Divergence {
	observed := meanKL(part.Observed, part)
	if observed == nil {
		return nil
	}
	pick := func(t *numerics.Tally) []stat.Cluster { return t.Clusters(slice, subset) }
	smooth := func(t *numerics.Tally) []stat.Cluster { return t.Part(slice, subset).Smooth }
	divergence := &Divergence{
		ObservedKL: *observed, Excess: newSigned(part.Excess, 1),
		Systematic:   newSigned(part.Systematic, threshold.TwinLooks),
		RepeatNoise:  numerics.LargestMean(s.view.TeacherRepeats, pick),
		PatchedNoise: numerics.LargestMean(s.view.CandidateRepeats, pick),

		SmoothRepeatNoise: *cmp.Or(numerics.LargestMean(s.view.TeacherRepeats, smooth), new(0.0)),
	}
	if s.spiked && !slices.Equal(part.Smooth, part.Observed) {
		divergence.Judged = meanKL(part.Smooth, part)
	}
	impurity := part.TotalImpurity() / float64(observed.Positions)
	if divergence.Impurity = impurity; s.probe != nil {
		divergence.RoundingNoise, divergence.SmoothRoundingNoise = new(s.probe.Whole*impurity), s.probe.Smooth*impurity
	}
	if s.twins != nil {
		divergence.TwinNoise, divergence.MostTwinNoise = new(s.twins.Least*impurity), s.twins.Most*impurity
	}
	for _, noise := range []*float64{divergence.RepeatNoise, divergence.RoundingNoise, divergence.TwinNoise} {
		if divergence.Noise == nil || noise != nil && *noise > *divergence.Noise {
			divergence.Noise = noise
		}
	}
	return divergence
}

func meanKL(byPrompt []stat.Cluster, part numerics.Part) *ObservedKL {
	clusters := reached(byPrompt)
	if len(clusters) == 0 {
		return nil
	}
	spread := stat.ClusteredMean(clusters)
	distinct := 0
	for _, longest := range part.Longest {
		distinct += longest
	}
	return &ObservedKL{
		Estimate:  *newEstimate(spread.Centre, len(clusters), spread),
		Positions: stat.Pool(clusters).Count, DistinctPositions: distinct,
	}
}

// reached leaves out the prompts that have no position in a part.
func reached(byPrompt []stat.Cluster) []stat.Cluster {
	return slices.DeleteFunc(slices.Clone(byPrompt), func(c stat.Cluster) bool { return c.Count == 0 })
}
