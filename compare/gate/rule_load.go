package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// loadNotMet holds back a level that was not really tested: too few answers came, or they did not come at once.
func loadNotMet(s subject) (rulings []ruling) {
	usable, planned := s.evidence().UsablePairs, s.evidence().Pairs
	if planned == 0 || float64(usable) < threshold.UsableShare*float64(planned) {
		why := fewPairs{usable, planned, wasShed(s.cell.Stock) || wasShed(s.cell.Patched)}
		return []ruling{{topic: "pairs", status: Inconclusive, why: why}}
	}
	if s.cell.OpenLoop {
		return nil // it sets no concurrency
	}
	settings := []*compare.Setting{s.cell.Stock, s.cell.Patched}
	for i, side := range []*compare.Side{s.result.Stock, s.result.Patched} {
		var why fmt.Stringer
		switch {
		case side.Server != nil && side.Server.Slots > 0 && side.Server.Slots < s.cell.Level:
			why = fewSlots{side.Label, side.Server.Slots}
		case settings[i].FallsShortOf(s.cell.Level):
			why = fewAtOnce{side.Label, *settings[i].PeakConcurrency}
		default:
			continue
		}
		rulings = append(rulings, ruling{topic: "load", status: Inconclusive, why: why})
	}
	return rulings
}

type fewPairs struct {
	usable, planned int
	shed            bool
}

func (f fewPairs) String() string {
	if f.shed {
		return fmt.Sprintf("overload left only %d of %d pairs of answers to compare.", f.usable, f.planned)
	}
	return fmt.Sprintf("only %d of %d pairs of answers are usable, and %.0f%% are needed. "+
		"The others failed, are missing or have no logprobs: remove the cause and capture again.",
		f.usable, f.planned, 100*threshold.UsableShare)
}

type fewSlots struct {
	side  string
	slots int
}

func (f fewSlots) String() string {
	return fmt.Sprintf("the %s server has only %s, so that concurrency was not reached. "+
		"Give it more, or lower --concurrency.", f.side, prose.Plural(f.slots, "slot"))
}

type fewAtOnce struct {
	side string
	peak int
}

func (f fewAtOnce) String() string {
	return fmt.Sprintf("the %s server generated for at most %s at once, so that concurrency was not reached. "+
		"Let it batch more, raise --max-tokens or lower --concurrency.", f.side, prose.Plural(f.peak, "request"))
}
