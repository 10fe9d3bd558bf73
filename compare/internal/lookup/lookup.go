// Package lookup finds things in a compare.Result for the packages that read one.
package lookup

import (
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Evidence is nil for a cell that only one side has, or that comes from another tool's file.
func Evidence(cell *compare.Cell) *compare.Evidence {
	if cell.Comparison == nil {
		return nil
	}
	return cell.Comparison.Evidence
}

// Views lists a cell's views, if it has any.
func Views(cell *compare.Cell) []*compare.View {
	if evidence := Evidence(cell); evidence != nil {
		return evidence.Views
	}
	return nil
}

// MainView is the view with most positions, which a cell's observed KL comes from; nil if nothing was scored.
func MainView(cell *compare.Cell) (main *compare.View) {
	most := 0
	for _, view := range Views(cell) {
		if len(view.Slices) > 0 && view.Slices[0].All.ObservedKL.Positions > most {
			main, most = view, view.Slices[0].All.ObservedKL.Positions
		}
	}
	return main
}

// Divergences lists a slice's estimates: over all its positions, and over the uncertain ones if those are fewer.
func Divergences(slice *compare.Slice) []*compare.Divergence {
	if slice.Uncertain == nil || slice.Uncertain.ObservedKL.Positions == slice.All.ObservedKL.Positions {
		return []*compare.Divergence{&slice.All}
	}
	return []*compare.Divergence{&slice.All, slice.Uncertain}
}

// Judged is the estimate that a verdict goes by.
func Judged(divergence *compare.Divergence) *compare.ObservedKL {
	if divergence.Judged != nil {
		return divergence.Judged
	}
	return &divergence.ObservedKL
}

// Own is an estimate without the prompts that were added in doubt.
func Own(divergence *compare.Divergence) *compare.ObservedKL {
	if divergence.Own != nil {
		return divergence.Own
	}
	return Judged(divergence)
}

// DecodesStocksTokens says that a view compares the patched side's decode kernels with stock's.
func DecodesStocksTokens(view *compare.View) bool {
	return view.Name != record.Scored && view.Name != record.Rescored
}

// Covered says that an estimate rests on enough prompts for its interval to be trusted.
func Covered(divergence *compare.Divergence) bool {
	return divergence.ObservedKL.Units >= threshold.SlicePrompts
}

// Unchanged says that an interval holds 0 and is narrow enough for that to mean something.
func Unchanged(change *compare.Change) bool {
	const narrow = threshold.ToleratedLossPercent
	return change.CI95 != nil && !change.Measurable() && change.CI95[0] >= -narrow && change.CI95[1] <= narrow
}

// Change is nil for a metric that was not measured on both sides.
func Change(cell *compare.Cell, metric string) *compare.Change {
	if cell.Comparison == nil {
		return nil
	}
	return cell.Comparison.Changes[metric]
}
