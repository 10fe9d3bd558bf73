package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
)

// limitsMet treats each of the user's limits as a claim to prove. It passes if the whole interval meets the limit,
// fails if none of it does, and is otherwise inconclusive.
func limitsMet(s subject) (rulings []ruling) {
	for _, limit := range s.policy.limitsAt(s.cell.Level) {
		claim := claim{limit, read(s, limit), Inconclusive, unitOf(s.result.Design)}
		wantsRuns := claim.wantsRuns
		if interval := claim.interval; interval != nil {
			switch low, high := limit.isMetBy(interval[0]), limit.isMetBy(interval[1]); {
			case low && high:
				claim.status = Pass
			case !low && !high:
				claim.status = Fail
			default:
				wantsRuns = true
			}
		}
		rulings = append(rulings, ruling{
			topic: limit.gate, status: claim.status, why: claim,
			speedOpen: claim.status == Inconclusive && limit.metric != "", wantsRuns: wantsRuns,
		})
	}
	return rulings
}

// reading is what was measured of the quantity that a limit names.
type reading struct {
	interval    *compare.Interval // in the limit's unit; nil if the limit cannot be judged
	unitsNeeded int               // the runs or starts after which the interval would clear the limit; 0 if too many
	wantsRuns   bool              // there is no interval yet, and more runs would give one
	// account gives the figures. Without an interval it says why, in words that follow the limit's flag.
	account string
}

type claim struct {
	limit Limit
	reading
	status Status
	unit   string
}

func (c claim) String() string {
	flag := fmt.Sprintf("--%s %s", c.limit.gate, c.limit.text)
	switch {
	case c.interval == nil:
		return flag + " " + c.account
	case c.status == Pass:
		return c.account + ", which meets " + flag + "."
	case c.status == Fail:
		return c.account + ", which does not meet " + flag + "."
	}
	advice := "It is too close to the limit for more runs to settle."
	if c.unitsNeeded > 0 {
		advice = fmt.Sprintf("About %d %ss a side would settle it; see --runs and --max-runs.", c.unitsNeeded, c.unit)
	}
	return c.account + ", which neither proves nor disproves " + flag + ". " + advice
}
