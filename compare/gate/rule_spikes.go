package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// spikeRate catches a fault that strikes single positions now and then. Each such spike may be too small to be gross,
// or pass for one of stock's own, but they keep turning up on more prompts than stock's do.
func spikeRate(s subject) []ruling {
	spikes := s.view.Spikes
	if spikes == nil || len(s.view.Slices) == 0 || s.policy.Tolerance.exact() || referenceOverrules(s) {
		return nil
	}
	// A tolerance as wide as quant accepts models in which such spikes are normal, so the rule does not apply.
	whole := &s.view.Slices[0].All
	if s.policy.Tolerance.floor*threshold.SpikeOverStock > threshold.SpikeKL {
		return nil
	}
	chance := s.chanceOfEvents(spikes.Patched, spikes.Stock, spikes.StockAnswers)
	seen := spikesSeen{s.view, Inconclusive}
	switch {
	case chance >= threshold.SpikeDoubt:
		return nil
	case chance*float64(len(s.result.Cells)) < threshold.Chance && !mayBeRounding(s, whole.ObservedKL.Mean):
		seen.status = Fail
	}
	return []ruling{{topic: "spikes", weight: -chance, status: seen.status, why: seen, echo: true}}
}

type spikesSeen struct {
	view   *compare.View
	status Status
}

func (s spikesSeen) String() string {
	text := fmt.Sprintf("%s a position with a KL above %g nats %s, and stock against itself "+
		"comes near that on %d.",
		prose.Have(s.view.Spikes.Patched, "prompt"), threshold.SpikeKL, lookup.How(s.view.Name), s.view.Spikes.Stock)
	if s.status == Fail {
		return text
	}
	return text + " More prompts would show whether that is chance."
}
