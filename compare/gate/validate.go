package gate

import (
	"errors"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// checkJudgeable refuses a result that lacks something that the rules read, so that no rule passes it for want of it.
func checkJudgeable(measured *result.Result) error {
	if measured == nil || measured.Stock == nil || measured.Patched == nil || len(measured.Cells) == 0 {
		return errors.New("there is only one side, so there is nothing to judge; give a stock and a patched result")
	}
	referenced := func(cell *result.Cell) bool {
		return cell != nil && cell.Comparison != nil && cell.Comparison.Reference != nil
	}
	lacksReference := measured.Reference == nil || measured.Reference.Server == nil
	if lacksReference && slices.ContainsFunc(measured.Cells, referenced) ||
		!sideIsWhole(measured.Stock) || !sideIsWhole(measured.Patched) ||
		slices.ContainsFunc(measured.Cells, func(cell *result.Cell) bool { return !cellIsWhole(cell) }) {
		return errors.New("the result lacks evidence that the verdict needs, as one does that an older release " +
			"encoded; compare the captures again")
	}
	return nil
}

func sideIsWhole(side *result.Side) bool {
	return side.Schedule == nil || side.Server != nil && side.Hardware != nil
}

func cellIsWhole(cell *result.Cell) bool {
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
	for _, view := range cell.Views() {
		whole = whole && view != nil && viewIsWhole(view)
	}
	if evidence := cell.Evidence(); evidence != nil && (evidence.Parting != nil || len(evidence.Partings) > 0) {
		whole = whole && len(evidence.Views) > 0 && evidence.Parting != nil && len(evidence.Partings) > 0 &&
			hasItsInterval(evidence.Parting)
	}
	return whole
}

func viewIsWhole(view *result.View) bool {
	for _, slice := range view.Slices {
		if slice == nil || len(view.Traces) == 0 {
			return false
		}
		for _, divergence := range slice.Divergences() {
			if !hasItsInterval(divergence) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(view.Traces, func(t result.Trace) bool {
		return len(t.Prefilled) != len(t.KL) || len(t.Impurity) != len(t.KL)
	})
}

func hasItsInterval(divergence *result.Divergence) bool {
	kl := &divergence.ObservedKL
	if part := divergence.Systematic; part != nil && part.CI95 != nil && !(part.Spread.DF > 0) {
		return false
	}
	return kl.Units < threshold.RacePrompts || kl.CI95 != nil && kl.Corrected(1) != nil
}
