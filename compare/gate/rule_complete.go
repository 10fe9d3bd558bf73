package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
)

// captureIncomplete holds back a side that was not measured to its end, unless a crash of the patch is why.
func captureIncomplete(s subject) (rulings []ruling) {
	for _, side := range []*compare.Side{s.result.Stock, s.result.Patched} {
		if !side.Complete && len(s.result.Patched.Crashes) == 0 {
			rulings = append(rulings, ruling{topic: "complete", status: Inconclusive, why: unfinished{side}})
		}
	}
	return rulings
}

type unfinished struct{ *compare.Side }

func (u unfinished) String() string {
	if u.Source != "inferpair" {
		return fmt.Sprintf("The %s result is incomplete. Run %s again.", u.Label, u.Source)
	}
	if u.Stopped {
		return fmt.Sprintf("The %s capture was stopped early, when it failed the policy of its run. "+
			"Repeat its command with --resume and this policy.", u.Label)
	}
	return fmt.Sprintf("The %s capture is incomplete. Repeat its command with --resume.", u.Label)
}
