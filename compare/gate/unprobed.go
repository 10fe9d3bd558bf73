package gate

import (
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

const unprobedWords = "stock's capture does not show how much: it has no rounding probe, or none that changed a bit"

// mayBeRounding says that a mean KL could be the work of rounding alone, for all that stock's capture shows. That
// takes a capture without a rounding probe, and a difference that is under the cap and, as rounding is, everywhere.
func mayBeRounding(s subject, kl float64) bool {
	if !s.policy.Tolerance.capped || s.cell.Comparison.RoundingNoise != nil || kl > threshold.MarginCap {
		return false
	}
	for _, cell := range s.result.Cells {
		main := lookup.MainView(cell)
		if main == nil || cell.Phase != s.cell.Phase {
			continue
		}
		differing := 0
		for _, answer := range main.Traces {
			over := 0
			for _, kl := range answer.KL {
				if kl > threshold.EverywhereKL {
					over++
				}
			}
			if float64(over) >= threshold.EverywherePositions*float64(len(answer.KL)) {
				differing++
			}
		}
		if float64(differing) < threshold.EverywhereShare*float64(len(main.Traces)) {
			return false
		}
	}
	return true
}
