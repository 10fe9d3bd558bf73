package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare/result"
)

// limitsMet treats each of the user's limits as a claim to prove.
func limitsMet(s subject) (rulings []ruling) {
	for _, limit := range s.policy.limitsAt(s.cell) {
		// accuracyKept judges a drop in accuracy.
		if limit.gate == MaxVRAMIncrease || s.isOwnPhase() && limit.gate != maxAccuracyDrop {
			claim := weighClaim(s, limit)
			claim.speedOpen = claim.status == result.Inconclusive && limit.metric != ""
			rulings = append(rulings, claim)
		}
	}
	return rulings
}

func weighClaim(s subject, limit Limit) ruling {
	seen, claim := read(s, limit), ruling{topic: limit.gate, status: result.Inconclusive}
	if seen.interval == nil {
		claim.why, claim.wantsRuns = say("%s %s", limit.flag(), seen.account), seen.wantsRuns
		return claim
	}
	status, note := limit.weigh(seen.figure, *seen.interval, seen.proven)
	if obstacle := obstacleTo(s, limit, status); obstacle != "" {
		claim.why = say("%s, but that does not decide %s: %s", seen.account, limit.flag(), obstacle)
		return claim
	}
	if why := s.unproven(); why != "" && limit.hangsOnTheMachine(status, s.result.Design.Unlike) {
		claim.why = say("%s, but that does not decide %s: %s. %s", seen.account, limit.flag(), why, proveInTurns)
		claim.wantsRuns = true
		return claim
	}
	claim.status, claim.why = status, limit.outcome(seen.account, status, note, seen.advice)
	if status == result.Inconclusive {
		claim.wantsRuns, claim.needsRuns = true, seen.mayClear
	}
	return claim
}

// hangsOnTheMachine says that a limit's status cannot stand where the machine may have changed between the sides. That
// a loss is within what the user accepts calls nothing higher or lower, so it stands unless the machine did change.
func (l Limit) hangsOnTheMachine(status result.Status, unlike bool) bool {
	if l.metric == "" || l.absolute || l.gate == minSLOAttainment {
		return false // it is not measured against stock's speed
	} else if l.atLeast && l.bound <= -100 {
		return false // no machine could miss it
	}
	acceptsALoss := l.bound != 0 && l.isMetBy(0)
	return status != result.Pass || unlike || !acceptsALoss
}

// outcome says what some figures show of a limit. The advice is for one that they leave open.
func (l Limit) outcome(figures string, status result.Status, note string, advice fmt.Stringer) remark {
	switch status {
	case result.Pass:
		return say("%s, which meets %s.", figures, l.flag())
	case result.Fail:
		return say("%s, which does not meet %s%s.", figures, l.flag(), note)
	}
	return say("%s, which neither proves nor disproves %s. %s", figures, l.flag(), advice)
}

// reading is what was measured of the quantity that a limit names.
type reading struct {
	figure    float64          // in the limit's unit
	interval  *result.Interval // nil if the limit cannot be judged
	proven    result.Interval  // bounds with the extreme runs pulled in
	advice    fmt.Stringer     // for a limit that the interval holds
	mayClear  bool             // the runs that `inferpair run` may add unasked would probably decide it
	wantsRuns bool             // there is no interval yet, and more runs would give one
	// account gives the figures. Without an interval it says why, in words that follow the limit's flag.
	account string
}
