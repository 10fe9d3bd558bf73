package gate

import (
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// spikeRate catches a fault that strikes single positions now and then. Each such spike may be too small to be gross,
// or pass for one of stock's own, but they keep turning up on more prompts than stock's do.
func spikeRate(s subject) []ruling {
	spikes := s.view.Spikes
	if spikes == nil || len(s.view.Slices) == 0 || s.policy.Tolerance.exact() || referenceOverrules(s) {
		return nil
	}
	// A tolerance as wide as quant accepts models in which such spikes are normal, so the rule does not apply.
	if s.policy.Tolerance.floor*threshold.SpikeOverStock > threshold.SpikeKL {
		return nil
	}
	chance := s.chanceOfEvents(spikes.Patched, spikes.Stock, spikes.StockAnswers)
	status := result.Inconclusive
	switch {
	case chance >= threshold.SpikeDoubt:
		return nil
	case chance*float64(len(s.result.Cells)) < threshold.Chance && !mayBeRounding(s, s.view.Whole().ObservedKL.Mean):
		status = result.Fail
	}
	why := orChance(status, "%s a position with a KL above %g nats %s, and stock against itself comes near that on %d.",
		prose.Have(spikes.Patched, "prompt"), threshold.SpikeKL, s.view.Name.How(), spikes.Stock)
	return []ruling{{topic: "spikes", weight: -chance, status: status, why: why, secondary: true}}
}
