package gate

import (
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

const unprobedWords = "the captures do not show how much: they have no twins, and no rounding probe that changed a bit"

// mayBeRounding says that a mean KL could be the work of rounding alone, for all that the captures show. That takes
// captures with neither a rounding probe nor twins, and a difference that is under the ceiling and everywhere.
func mayBeRounding(s subject, kl float64) bool {
	return s.policy.Tolerance.byNoise && s.cell.Comparison.RoundingNoise == nil && len(lookup.Twins(s.cell)) == 0 &&
		kl <= threshold.MarginCeiling && differsEverywhere(s)
}

// differsEverywhere says that nearly all the answers of a phase differ at many positions, as they do by rounding.
func differsEverywhere(s subject) bool {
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
