package gate

import (
	"errors"
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// checkJudgeable refuses a result that lacks something that the rules read, so that no rule passes it for want of it.
func checkJudgeable(result *compare.Result) error {
	if result == nil || result.Stock == nil || result.Patched == nil || len(result.Cells) == 0 {
		return errors.New("there is only one side, so there is nothing to judge; give a stock and a patched result")
	}
	referenced := func(cell *compare.Cell) bool {
		return cell != nil && cell.Comparison != nil && cell.Comparison.Reference != nil
	}
	if slices.ContainsFunc(result.Cells, referenced) && (result.Reference == nil || result.Reference.Server == nil) ||
		!sideIsWhole(result.Stock) || !sideIsWhole(result.Patched) ||
		slices.ContainsFunc(result.Cells, func(cell *compare.Cell) bool { return !cellIsWhole(cell) }) {
		return errors.New("the result lacks evidence that the verdict needs, as one does that an older release " +
			"encoded; compare the captures again")
	}
	return nil
}

func sideIsWhole(side *compare.Side) bool {
	return side.Schedule == nil || side.Server != nil && side.Hardware != nil
}

func cellIsWhole(cell *compare.Cell) bool {
	if cell == nil || cell.Comparison == nil {
		return cell != nil
	}
	whole := cell.Stock != nil && cell.Patched != nil
	for _, change := range cell.Comparison.Changes {
		whole = whole && change != nil && (change.CI95 == nil || change.Corrected(1) != nil)
	}
	if tasks := cell.Comparison.Tasks; tasks != nil {
		whole = whole && tasks.Spread.DF > 0
	}
	for _, view := range lookup.Views(cell) {
		whole = whole && view != nil && viewIsWhole(view)
	}
	if evidence := lookup.Evidence(cell); evidence != nil && (evidence.Parting != nil || len(evidence.Partings) > 0) {
		whole = whole && len(evidence.Views) > 0 && evidence.Parting != nil && len(evidence.Partings) > 0 &&
			hasItsInterval(evidence.Parting)
	}
	return whole
}

func viewIsWhole(view *compare.View) bool {
	for _, slice := range view.Slices {
		if slice == nil || len(view.Traces) == 0 {
			return false
		}
		for _, divergence := range lookup.Divergences(slice) {
			if !hasItsInterval(divergence) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(view.Traces, func(t compare.Trace) bool {
		return len(t.Prefilled) != len(t.KL) || len(t.Impurity) != len(t.KL)
	})
}

func hasItsInterval(divergence *compare.Divergence) bool {
	kl := &divergence.ObservedKL
	if part := divergence.Systematic; part != nil && part.CI95 != nil && !(part.Spread.DF > 0) {
		return false
	}
	return kl.Units < threshold.RacePrompts || kl.CI95 != nil && kl.Corrected(1) != nil
}
