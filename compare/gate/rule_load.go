package gate

import (
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// loadNotMet holds back a level that was not really tested: too few answers came, or they did not come at once.
func loadNotMet(s subject) (rulings []ruling) {
	usable, planned := s.evidence().UsablePairs, s.evidence().Pairs
	if planned == 0 || float64(usable) < threshold.UsableShare*float64(planned) {
		if wasShed(s.cell.Stock) || wasShed(s.cell.Patched) {
			return holdBack("pairs", "overload left only %d of %d pairs of answers to compare.", usable, planned)
		}
		return holdBack("pairs", "only %d of %d pairs of answers are usable, and %.0f%% are needed. "+
			"The others failed, are missing or have no logprobs: remove the cause and capture again.",
			usable, planned, 100*threshold.UsableShare)
	}
	if s.cell.OpenLoop {
		return nil // it sets no concurrency
	}
	settings := []*result.Setting{s.cell.Stock, s.cell.Patched}
	for i, side := range []*result.Side{s.result.Stock, s.result.Patched} {
		switch {
		case side.Server != nil && side.Server.Slots > 0 && side.Server.Slots < s.cell.Level:
			rulings = append(rulings, holdBack("load", "the %s server has only %s, so that concurrency was not "+
				"reached. Give it more, or lower --concurrency.", side.Label, prose.Plural(side.Server.Slots, "slot"))...)
		case settings[i].FallsShortOf(s.cell.Level):
			rulings = append(rulings, holdBack("load", "the %s server generated for at most %s at once, so that "+
				"concurrency was not reached. Let it batch more, raise --max-tokens or lower --concurrency.",
				side.Label, prose.Plural(*settings[i].PeakConcurrency, "request"))...)
		}
	}
	return rulings
}
