package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// A reference changes the question from how far the patch is from stock to how much further it is from the truth.
// Rounding noise adds as much to both sides' distances, so the excess is held to the tolerance's floor.

// trustedReference is nil if a cell has no reference, or one that is very far from stock. That is probably another
// model, and a patch could come nearer to it merely by flattening its distributions.
func trustedReference(cell *result.Cell) *result.Reference {
	if reference := cell.Comparison.Reference; reference != nil && reference.StockKL <= threshold.FurthestReference {
		return reference
	}
	return nil
}

// consultReference relabels a slice by how much further the patch is from the reference than stock is, where that
// excess is clear enough. See "A reference" in docs/numerics.md.
func (w *weighedKL) consultReference(s subject) {
	excess, floor := w.divergence.Excess, s.policy.Tolerance.floor
	if w.view.Name.IsTwin() && !w.label.Passes() && referenceOverrules(s) {
		w.label = result.WithinTolerance // it scored these tokens without their leads
	}
	if excess == nil || trustedReference(s.cell) == nil {
		return
	}
	speaks := w.referenced() && s.distrust == ""
	if excess.Units < threshold.SlicePrompts {
		if !w.divergence.Covered() && w.label == result.NumericsUndecided && excess.Mean <= floor && speaks {
			w.label = ""
		}
		return
	}
	lower, _, _ := excess.Spread.Bounds(w.tests)
	upper := excess.CI95[1]
	if w.small && w.label != result.Different {
		upper = excess.Mean
	}
	switch {
	case lower > floor && w.label != result.Different:
		w.label, w.byExcess = result.Different, true
	case upper <= floor && !w.label.Passes() && speaks:
		w.label = result.WithinTolerance
	case excess.Mean <= floor && w.label == result.Different && speaks:
		w.label, w.byExcess = result.NumericsUndecided, true
	}
}

// referenced says that the reference scored enough of a slice to speak for it.
func (w *weighedKL) referenced() bool {
	scored, all := w.divergence.Excess.Positions, w.divergence.ObservedKL.Positions
	return float64(scored) >= threshold.ReferencedShare*float64(all)
}

// referenceOverrules says that a cell as a whole is over its margin, and yet no further from the reference than stock.
func referenceOverrules(s subject) bool {
	reference, main := trustedReference(s.cell), s.cell.MainView()
	if reference == nil || s.distrust != "" || s.policy.Tolerance.exact() {
		return false
	}
	margin, _ := s.policy.Tolerance.margins(main.Whole())
	return main.Whole().ObservedKL.Mean > margin && reference.ExcessKL <= s.policy.Tolerance.floor
}

// systematicallyNearer says that what repeats of the difference brings the patch nearer to the reference. Less rounding
// noise brings it nearer too, and could pay for a fault, so that is taken out.
func systematicallyNearer(s subject) bool {
	reference, twins := trustedReference(s.cell), s.cell.Twins()
	if reference == nil || reference.ExcessKLCI95 == nil || s.distrust != "" || len(twins) == 0 {
		return false
	}
	whole := twins[0].Whole()
	lessNoise := max(stat.OrZero(whole.Noise)-(whole.ObservedKL.Mean-whole.Systematic.Mean), 0)
	return reference.ExcessKLCI95[1]+min(lessNoise, whole.ObservedKL.Mean-whole.Systematic.Mean) < 0
}

func excessWords(excess *result.Signed, place string, label result.Numerics) string {
	figures := fmt.Sprintf("%s the patch is %s nats further from the reference than stock is %s",
		place, prose.Nats(excess.Mean), natsInterval(excess.CI95))
	if label == result.Different {
		return "the results differ: " + figures + "."
	}
	return "the results differ from stock's, and " + figures + ". More prompts would show whether it is worse."
}
