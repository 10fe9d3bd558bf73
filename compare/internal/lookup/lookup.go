// Package lookup finds things in a compare.Result for the packages that read one.
package lookup

import (
	"fmt"
	"math"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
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
		if len(view.Slices) > 0 && !view.Name.IsTwin() && view.Slices[0].All.ObservedKL.Positions > most {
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

// Twins lists a cell's views of twins that have a systematic part.
func Twins(cell *compare.Cell) (twins []*compare.View) {
	for _, view := range Views(cell) {
		if len(view.Slices) > 0 && view.Slices[0].All.Systematic != nil {
			twins = append(twins, view)
		}
	}
	return twins
}

// DecodesStocksTokens says that a view compares the two sides' decode kernels on the workload's own prompts.
func DecodesStocksTokens(view *compare.View) bool {
	return view.Name != record.Scored && view.Name != record.Rescored && !view.Name.IsTwin()
}

// DecodeCoverage is the largest share of a cell's generated positions that a view scored through the decode kernels.
func DecodeCoverage(cell *compare.Cell) (coverage float64) {
	for _, view := range Views(cell) {
		if DecodesStocksTokens(view) {
			coverage = max(coverage, view.Coverage)
		}
	}
	return coverage
}

// How puts a view into words that follow "compared".
func How(view record.View) string {
	switch view {
	case record.Followed:
		return "on stock's tokens"
	case record.Scored:
		return "in prefill"
	case record.Rescored:
		return "at the ends of long answers"
	case record.Twin:
		return "in twin prompts"
	case record.TwinScored:
		return "in the prefill of twin prompts"
	default:
		return "in free answers"
	}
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

// KeptUp says that both servers took an open loop's requests as they came. Their throughput is then that of the
// arrivals and of how long the last answers took. A trace shows no overload short of shedding, so there a large change
// in throughput counts.
func KeptUp(cell *compare.Cell) bool {
	keptUp := func(setting *compare.Setting) bool { return setting.Traffic != nil && !setting.Traffic.Overloaded }
	change := Change(cell, compare.MetricRequestRate)
	return change != nil && keptUp(cell.Stock) && keptUp(cell.Patched) &&
		(cell.Rate > 0 || math.Abs(change.Percent) < threshold.ToleratedLossPercent)
}

// Names lists cells in words that follow "at", as in "concurrency 1 and 4, and at 2 requests/s".
func Names(cells []*compare.Cell) string {
	var closed, open, phases []string
	for _, cell := range cells {
		if name, _ := strings.CutPrefix(cell.Name(), "concurrency "); cell.OpenLoop {
			open = append(open, name)
		} else {
			closed = append(closed, name)
		}
		if !cell.OpenLoop && cell.Phase != "" && cell.Level == cells[0].Level {
			phases = append(phases, cell.Phase)
		}
	}
	if len(phases) > 1 && len(phases) == len(closed) { // the one concurrency need not be said for each
		closed = []string{fmt.Sprintf("%d (%s)", cells[0].Level, prose.List(phases))}
	}
	switch {
	case len(closed) == 0:
		return prose.List(open)
	case len(open) == 0:
		return "concurrency " + prose.List(closed)
	}
	return "concurrency " + prose.List(closed) + ", and at " + prose.List(open)
}

// Change is nil for a metric that was not measured on both sides.
func Change(cell *compare.Cell, metric string) *compare.Change {
	if cell.Comparison == nil {
		return nil
	}
	return cell.Comparison.Changes[metric]
}
