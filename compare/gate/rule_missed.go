package gate

import (
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// missedByTwins holds back a level in which some slice differs far more than the twins did. Twins cannot clear a
// fault that needs more decode steps than they take, or the very length or route of the workload's prompts.
func missedByTwins(s subject) (rulings []ruling) {
	if !s.policy.Tolerance.onlyRounding || systematicallyNearer(s) || referenceOverrules(s) {
		return nil
	}
	for _, twins := range s.cell.Twins() {
		for _, view := range s.cell.Views() {
			if view.Name.IsTwin() || view.OnOwnTokens() || view.Name.ScoresPrompt() != twins.Name.ScoresPrompt() {
				continue
			}
			for _, slice := range view.Slices {
				if over := beyondTwins(s, twins, slice); over > 1 {
					why := say("KL over %s (%s) is %s nats, far more than the twin prompts met, so they do "+
						"not show that to be only rounding.", slice.Name, view.Name.How(),
						prose.Nats(slice.All.ObservedKL.Mean))
					rulings = append(rulings, ruling{topic: "missed", weight: over, status: result.Inconclusive, why: why,
						doubts: doubtsOnWorst(s, view)})
				}
			}
		}
	}
	return rulings
}

// beyondTwins is a slice's least KL as a multiple of what twins can speak for. They speak for anything under their
// limit, and for as much as stock's own rounding gives, since a harmless change to decoding grows to that with depth.
func beyondTwins(s subject, twins *result.View, slice *result.Slice) float64 {
	if !slice.All.Covered() {
		return 0
	}
	like := twins.Slices[0]
	for _, other := range twins.Slices {
		if other.SameAs(slice) && other.All.Covered() {
			like = other
		}
	}
	met := like.All.ObservedKL.Mean * slice.All.Impurity / max(like.All.Impurity, threshold.EverywhereImpurity)
	limit := max(systematicLimit(twins), threshold.UntestedFactor*met, stat.OrZero(slice.All.Noise))
	kl := s.policy.Tolerance.judged(&slice.All)
	if kl.Mean <= limit {
		return 0
	}
	return kl.Corrected(s.testsWith(slice, s.sliceTests))[0] / limit
}
