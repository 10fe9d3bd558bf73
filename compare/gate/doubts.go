package gate

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// A doubt is something that the verdict hangs on, and that further requests could settle. `inferpair run` sends them by
// itself.

// doubt asks for twins of one request's answer, to its end. Without a request, it asks for the cell's usual twins.
func (s subject) doubt(request string) record.Doubt {
	phase := cmp.Or(s.cell.Phase, s.result.Stock.Workload.Phases[0])
	return record.Doubt{View: record.Twin, Phase: phase, Level: s.cell.Level, Request: request}
}

// canHaveTwins says that both servers take the token ids that twins are made of.
func canHaveTwins(measured *result.Result) bool {
	able := func(side *result.Side) bool {
		return side.Server != nil && side.Server.Supports.TokenIDPrompts && side.Server.Supports.Tokenize
	}
	return able(measured.Stock) && able(measured.Patched) && measured.Stock.Workload != nil && !measured.TextOnly
}

// lacksTwins says that a cell has no twins, and differs by enough that too much of it might repeat.
func lacksTwins(cell *result.Cell) bool {
	return len(cell.Twins()) == 0 && nears(cell, threshold.SystematicShare*threshold.StandardFloor)
}

// nears says that the KL of some slice of a cell is over half of the given one.
func nears(cell *result.Cell, kl float64) bool {
	return slices.ContainsFunc(cell.Views(), func(view *result.View) bool {
		return slices.ContainsFunc(view.Slices, func(slice *result.Slice) bool { return slice.All.ObservedKL.Mean > kl/2 })
	})
}

// missingPasses asks for the twins and the rounding probe that a cell's verdict hangs on, and that it does not have.
// Twins show what repeats, which only the standard tolerance judges. They also show more of stock's noise, which can
// help only a cell that does not pass.
func missingPasses(s subject, status result.Status) (doubts []record.Doubt) {
	tolerance := s.policy.Tolerance
	if s.cell.MainView() == nil || !canHaveTwins(s.result) || !tolerance.withNoise {
		return nil
	}
	nearFloor, largestRounding := nears(s.cell, tolerance.floor), threshold.QuantFloor
	if s.cell.Comparison.RoundingNoise == nil {
		largestRounding = threshold.GrossKL
	}
	wanted := tolerance.onlyRounding || nearFloor && status != result.Pass
	if status == result.Fail {
		wanted = s.cell.Comparison.ObservedKL.Mean < largestRounding && differsEverywhere(s.cell)
	}
	if wanted && lacksTwins(s.cell) {
		doubts = append(doubts, s.doubt(""))
	}
	hasEvents := func(view *result.View) bool { return view.Spikes != nil || len(view.Gross.Requests) > 0 }
	if s.evidence().RoundingProbe == nil && (nearFloor || slices.ContainsFunc(s.cell.Views(), hasEvents)) {
		probe := s.doubt("")
		probe.View, probe.Phase = record.Probe, cmp.Or(s.cell.NoiseFrom, probe.Phase)
		doubts = append(doubts, probe)
	}
	return doubts
}

// doubtsOn asks for twins of those answers that the twins so far have not gone through.
func doubtsOn(s subject, view *result.View, answers ...*result.Trace) (doubts []record.Doubt) {
	for _, answer := range answers {
		if _, known := repeatedTotal(answer); !known && !view.OnOwnTokens() && canHaveTwins(s.result) {
			doubts = append(doubts, s.doubt(answer.Sent))
		}
	}
	return doubts
}

// doubtsOnWorst asks for twins of the few answers of a view that have most KL and lack them.
func doubtsOnWorst(s subject, view *result.View) (doubts []record.Doubt) {
	worstFirst := func(a, b result.Trace) int { return cmp.Compare(b.TotalKL, a.TotalKL) }
	for _, answer := range slices.SortedStableFunc(slices.Values(view.Traces), worstFirst) {
		if len(doubts) < threshold.SlicePrompts && !slices.Contains(doubts, s.doubt(answer.Sent)) {
			doubts = append(doubts, doubtsOn(s, view, &answer)...)
		}
	}
	return doubts
}

// repeatedAt is the KL that repeats at a position of an answer, if twins have scored it.
func repeatedAt(answer *result.Trace, position int) (kl float64, known bool) {
	if position >= len(answer.Repeats) || math.IsNaN(float64(answer.Repeats[position])) {
		return 0, false
	}
	return float64(answer.Repeats[position]), true
}

// repeatedTotal is the same over all of an answer. A few positions may be missing, as inside a character or at the end
// of the context.
func repeatedTotal(answer *result.Trace) (total float64, known bool) {
	scored, twinned := 0, 0
	for position, kl := range answer.KL {
		if math.IsNaN(float64(kl)) {
			continue
		}
		repeated, known := repeatedAt(answer, position)
		if scored++; known {
			total, twinned = total+repeated, twinned+1
		} else if answer.Gross != nil && answer.Gross.Position == position {
			return 0, false
		}
	}
	return total, 10*twinned >= 9*scored && twinned > 0
}
