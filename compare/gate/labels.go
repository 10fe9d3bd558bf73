package gate

import (
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
)

// The names of the checks that no flag asks for.
const (
	numericsGate   = "numerics"
	throughputGate = "throughput"
	behaviourGate  = "behaviour"
	accuracyGate   = "accuracy"
	firstTokenGate = "first-token"
	vramGate       = "vram"
	overloadGate   = "overload"
)

var (
	statusesBestFirst = []Status{Pass, Inconclusive, Fail}
	labelsBestFirst   = []Numerics{Identical, SameText, WithinNoise, WithinTolerance, NumericsUndecided, Different}
)

func worseStatus(a, b Status) Status { return later(statusesBestFirst, a, b) }
func worse(a, b Numerics) Numerics   { return later(labelsBestFirst, a, b) }

func later[T comparable](order []T, a, b T) T {
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

func (n Numerics) passes() bool { return n != Different && n != NumericsUndecided }

// labelLevel gives the labels of a cell whose numerics rules have come to status.
func labelLevel(s subject, status Status) *Level {
	level := &Level{Numerics: Identical, Speed: speedLabel(s)}
	if main := lookup.MainView(s.cell); main != nil {
		margin, _ := s.policy.Tolerance.margins(&main.Slices[0].All)
		level.Margin = &margin
	}
	if s.result.TextOnly {
		level.Numerics = SameText
	} else if !identical(s.cell) {
		level.Numerics = WithinNoise
	}
	for _, view := range lookup.Views(s.cell) {
		for _, slice := range view.Slices {
			labelled := labelSlice(s, view, slice)
			level.Slices = append(level.Slices, labelled)
			if slice.Kind == compare.SliceAll && labelled.Numerics == WithinTolerance {
				level.Numerics = WithinTolerance
			}
		}
	}
	for _, twins := range lookup.Twins(s.cell) {
		limit, part := systematicLimit(twins), twins.Slices[0].All.Systematic
		if part.Mean == s.cell.Comparison.SystematicKL.Mean {
			level.SystematicLimit = &limit
		}
		if part.CI95 != nil && part.CI95[0] > 0 && part.Mean > limit {
			level.Numerics = WithinTolerance // it passes for some other reason than being rounding
		}
	}
	switch status {
	case Fail:
		level.Numerics = Different
	case Inconclusive:
		level.Numerics = NumericsUndecided
	}
	return level
}

// identical says that every token and logprob that was compared in a cell is equal.
func identical(cell *compare.Cell) bool {
	for i, view := range lookup.Views(cell) {
		// A teacher-forced view that reached no position is ignored. The first view is the free one, and always counts.
		if !view.Identical && (len(view.Traces) > 0 || i == 0) {
			return false
		}
	}
	return true
}

func labelSlice(s subject, view *compare.View, slice *compare.Slice) SliceResult {
	margin, _ := s.policy.Tolerance.margins(&slice.All)
	labelled := SliceResult{View: string(view.Name), Slice: slice.Name, Margin: margin}
	for _, divergence := range lookup.Divergences(slice) {
		labelled.Numerics = worse(labelled.Numerics, weighKL(s, view, slice, divergence).label)
	}
	if s.policy.Tolerance.onlyRounding && !systematicallyNearer(s) {
		switch weighSystematic(s, view, slice).status {
		case Fail:
			labelled.Numerics = Different
		case Inconclusive:
			labelled.Numerics = worse(labelled.Numerics, NumericsUndecided)
		}
	}
	if view.Identical && labelled.Numerics != "" {
		labelled.Numerics = Identical
	}
	return labelled
}

func speedLabel(s subject) Speed {
	switch change, _ := changeOf(s.cell, compare.MetricThroughput); {
	case s.result.Design.NotJudged != "" || s.cell.Supplement:
		return NotJudged
	case lookup.KeptUp(s.cell):
		return KeptUp
	case change == nil || change.CI95 == nil:
		return NoInterval
	case lookup.Unchanged(change):
		return NoMeasurableChange
	case !change.Measurable():
		return Unclear
	case change.CI95[0] > 0:
		return Faster
	}
	return Slower
}
