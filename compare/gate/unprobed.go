package gate

import (
	"slices"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

const unprobedWords = "the captures do not show how much: they have no twins, and no rounding probe that changed a bit"

// mayBeRounding says that a mean KL could be the work of rounding alone, for all that the captures show. That takes
// captures with neither a rounding probe nor twins, and a difference that is under the ceiling and everywhere.
func mayBeRounding(s subject, kl float64) bool {
	spared := func(cell *result.Cell) bool {
		return cell.Phase == s.cell.Phase && cell.MainView() != nil && !differsEverywhere(cell)
	}
	return s.policy.Tolerance.byNoise && s.cell.Comparison.RoundingNoise == nil && len(s.cell.Twins()) == 0 &&
		kl <= threshold.MarginCeiling && !slices.ContainsFunc(s.result.Cells, spared)
}

// differsEverywhere says that nearly all the answers of a cell differ at many of their uncertain positions, as they do
// by rounding.
func differsEverywhere(cell *result.Cell) bool {
	answers, differing := cell.MainView().Traces, 0
	for _, answer := range answers {
		over, uncertain := 0, 0
		for i, kl := range answer.KL {
			if kl > threshold.EverywhereKL {
				over++
			}
			if answer.Impurity[i] > threshold.EverywhereImpurity {
				uncertain++
			}
		}
		if float64(over) >= threshold.EverywherePositions*float64(uncertain) {
			differing++
		}
	}
	return float64(differing) >= threshold.EverywhereShare*float64(len(answers))
}
