package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
)

// limitsMet treats each of the user's limits as a claim to prove.
func limitsMet(s subject) (rulings []ruling) {
	for _, limit := range s.policy.limitsAt(s.cell) {
		if limit.gate == MaxAccuracyDrop {
			continue // accuracyKept judges it
		}
		claim := claim{limit: limit, reading: read(s, limit), status: Inconclusive}
		wantsRuns := claim.wantsRuns
		if claim.interval != nil {
			claim.status, claim.despiteOutlier = limit.weigh(claim.figure, *claim.interval, claim.proven)
			wantsRuns = claim.status == Inconclusive
			if claim.obstacle = obstacleTo(s, limit, claim.status); claim.obstacle != "" {
				claim.status, wantsRuns = Inconclusive, false
			}
		}
		rulings = append(rulings, ruling{
			topic: limit.gate, status: claim.status, why: claim,
			speedOpen: claim.status == Inconclusive && limit.metric != "", wantsRuns: wantsRuns,
			needsRuns: wantsRuns && claim.mayClear,
		})
	}
	return rulings
}

// reading is what was measured of the quantity that a limit names.
type reading struct {
	figure    float64           // in the limit's unit
	interval  *compare.Interval // nil if the limit cannot be judged
	proven    compare.Interval  // bounds with the extreme runs pulled in
	advice    fmt.Stringer      // for a limit that the interval holds
	mayClear  bool              // the runs that `inferpair run` may add unasked would probably decide it
	wantsRuns bool              // there is no interval yet, and more runs would give one
	// account gives the figures. Without an interval it says why, in words that follow the limit's flag.
	account string
}

type claim struct {
	limit Limit
	reading
	status         Status
	despiteOutlier bool
	obstacle       string // why the figures decide nothing after all
}

func (c claim) String() string {
	flag := fmt.Sprintf("--%s %s", c.limit.gate, c.limit.text)
	switch {
	case c.interval == nil:
		return flag + " " + c.account
	case c.obstacle != "":
		return c.account + ", but that does not decide " + flag + ": " + c.obstacle
	case c.status == Pass:
		return c.account + ", which meets " + flag + "."
	case c.status == Fail:
		return c.account + ", which does not meet " + flag + outlierNote(c.despiteOutlier) + "."
	}
	return c.account + ", which neither proves nor disproves " + flag + ". " + c.advice.String()
}
