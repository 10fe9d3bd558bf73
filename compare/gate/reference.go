package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// A reference changes the question from how far the patch is from stock to how much further it is from the truth.
// Rounding noise adds as much to both sides' distances, so the excess is held to the tolerance's floor.

// trustedReference is nil if a cell has no reference, or one that is very far from stock. That is probably another
// model, and a patch could come nearer to it merely by flattening its distributions.
func trustedReference(cell *compare.Cell) *compare.Reference {
	if reference := cell.Comparison.Reference; reference != nil && reference.StockKL <= threshold.FurthestReference {
		return reference
	}
	return nil
}

// consultReference relabels a slice by how much further the patch is from the reference than stock is, where that
// excess is clear enough. See "A reference" in docs/numerics.md.
func (w *weighedKL) consultReference(s subject) {
	excess, floor := w.divergence.Excess, s.policy.Tolerance.floor
	if w.view.Name.IsTwin() && !w.label.passes() && referenceOverrules(s) {
		w.label = WithinTolerance // it scored these tokens without their leads
	}
	if excess == nil || trustedReference(s.cell) == nil {
		return
	}
	speaks := w.referenced() && s.unvouched == ""
	if excess.Units < threshold.SlicePrompts {
		if !lookup.Covered(w.divergence) && w.label == NumericsUndecided && excess.Mean <= floor && speaks {
			w.label = ""
		}
		return
	}
	lower, _, _ := excess.Spread.Bounds(w.tests)
	upper := excess.CI95[1]
	if w.small && w.label != Different {
		upper = excess.Mean
	}
	switch {
	case lower > floor && w.label != Different:
		w.label, w.byExcess = Different, true
	case upper <= floor && !w.label.passes() && speaks:
		w.label = WithinTolerance
	case excess.Mean <= floor && w.label == Different && speaks:
		w.label, w.byExcess = NumericsUndecided, true
	}
}

// referenced says that the reference scored enough of a slice to speak for it.
func (w *weighedKL) referenced() bool {
	scored, all := w.divergence.Excess.Positions, w.divergence.ObservedKL.Positions
	return float64(scored) >= threshold.ReferencedShare*float64(all)
}

// referenceOverrules says that a cell as a whole is over its margin, and yet no further from the reference than stock.
func referenceOverrules(s subject) bool {
	reference, main := trustedReference(s.cell), lookup.MainView(s.cell)
	if reference == nil || s.unvouched != "" || s.policy.Tolerance.exact() {
		return false
	}
	margin, _ := s.policy.Tolerance.margins(&main.Slices[0].All)
	return main.Slices[0].All.ObservedKL.Mean > margin && reference.ExcessKL <= s.policy.Tolerance.floor
}

// systematicallyNearer says that what repeats of the difference brings the patch nearer to the reference. Less rounding
// noise brings it nearer too, and could pay for a fault, so that is taken out.
func systematicallyNearer(s subject) bool {
	reference, twins := trustedReference(s.cell), lookup.Twins(s.cell)
	if reference == nil || reference.ExcessKLCI95 == nil || s.unvouched != "" || len(twins) == 0 {
		return false
	}
	whole := twins[0].Slices[0].All
	lessNoise := max(orZero(whole.Noise)-(whole.ObservedKL.Mean-whole.Systematic.Mean), 0)
	return reference.ExcessKLCI95[1]+min(lessNoise, whole.ObservedKL.Mean-whole.Systematic.Mean) < 0
}

func excessWords(excess *compare.Signed, where string, label Numerics) string {
	figures := fmt.Sprintf("%s the patch is %s nats further from the reference than stock is (95%% interval %s to %s)",
		where, prose.Nats(excess.Mean), prose.Nats(excess.CI95[0]), prose.Nats(excess.CI95[1]))
	if label == Different {
		return "the results differ: " + figures + "."
	}
	return "the results differ from stock's, and " + figures + ". More prompts would show whether it is worse."
}
