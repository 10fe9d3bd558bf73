package gate

import (
	"slices"

	"github.com/inferpair/inferpair/compare/result"
)

// The names of the checks that no flag asks for.
const (
	numericsGate   = "numerics"
	throughputGate = "throughput"
	behaviourGate  = "behaviour"
	accuracyGate   = "accuracy"
	firstTokenGate = "first-token"
	cacheGate      = "cache"
	vramGate       = "vram"
	overloadGate   = "overload"
)

var (
	statusesBestFirst = []result.Status{result.Pass, result.Inconclusive, result.Fail}
	labelsBestFirst   = []result.Numerics{
		result.Identical, result.SameText, result.WithinNoise, result.WithinTolerance,
		result.NumericsUndecided, result.Different,
	}
)

func worseStatus(a, b result.Status) result.Status { return later(statusesBestFirst, a, b) }
func worse(a, b result.Numerics) result.Numerics   { return later(labelsBestFirst, a, b) }

func later[T comparable](order []T, a, b T) T {
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

// labelLevel gives the labels of a cell whose numerics rules have come to status.
func labelLevel(s subject, status result.Status) *result.Level {
	level := &result.Level{Numerics: result.Identical, Speed: speedLabel(s)}
	if main := s.cell.MainView(); main != nil {
		margin, _ := s.policy.Tolerance.margins(main.Whole())
		level.Margin = &margin
	}
	if s.result.TextOnly {
		level.Numerics = result.SameText
	} else if !s.cell.Identical() {
		level.Numerics = result.WithinNoise
	}
	for _, view := range s.cell.Views() {
		for _, slice := range view.Slices {
			labelled := labelSlice(s, view, slice)
			level.Slices = append(level.Slices, labelled)
			if slice.Kind == result.SliceAll && labelled.Numerics == result.WithinTolerance {
				level.Numerics = result.WithinTolerance
			}
		}
	}
	for _, twins := range s.cell.Twins() {
		limit, part := systematicLimit(twins), twins.Whole().Systematic
		if twins == s.cell.SystematicView() {
			level.SystematicLimit = &limit
		}
		if part.CI95 != nil && part.CI95[0] > 0 && part.Mean > limit {
			level.Numerics = result.WithinTolerance // it passes for some other reason than being rounding
		}
	}
	switch status {
	case result.Fail:
		level.Numerics = result.Different
	case result.Inconclusive:
		level.Numerics = result.NumericsUndecided
	}
	return level
}

func labelSlice(s subject, view *result.View, slice *result.Slice) result.SliceResult {
	margin, _ := s.policy.Tolerance.margins(&slice.All)
	labelled := result.SliceResult{View: string(view.Name), Slice: slice.Name, Margin: margin}
	for _, divergence := range slice.Divergences() {
		labelled.Numerics = worse(labelled.Numerics, weighKL(s, view, slice, divergence).label)
	}
	if s.policy.Tolerance.onlyRounding && !systematicallyNearer(s) {
		switch weighSystematic(s, view, slice).status {
		case result.Fail:
			labelled.Numerics = result.Different
		case result.Inconclusive:
			labelled.Numerics = worse(labelled.Numerics, result.NumericsUndecided)
		}
	}
	if view.Identical && labelled.Numerics != "" {
		labelled.Numerics = result.Identical
	}
	return labelled
}

func speedLabel(s subject) result.Speed {
	switch change, _ := changeOf(s.cell, result.MetricThroughput); {
	case s.result.Design.NotJudged != "" || s.cell.Supplement:
		return result.NotJudged
	case s.cell.KeptUp():
		return result.KeptUp
	case change == nil || change.CI95 == nil:
		return result.NoInterval
	case s.unproven() != "":
		return result.Unproven
	case change.Unchanged():
		return result.NoMeasurableChange
	case !change.Measurable():
		return result.Unclear
	case change.CI95[0] > 0:
		return result.Faster
	}
	return result.Slower
}
