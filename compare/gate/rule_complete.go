package gate

import "github.com/inferpair/inferpair/compare/result"

// captureIncomplete holds back a side that was not measured to its end, unless a crash of the patch is why.
func captureIncomplete(s subject) (rulings []ruling) {
	for _, side := range []*result.Side{s.result.Stock, s.result.Patched} {
		var why remark
		switch {
		case side.Complete || len(s.result.Patched.Crashes) > 0:
			continue
		case side.Source != result.OwnSource:
			why = say("The %s result is incomplete. Run %s again.", side.Label, side.Source)
		case side.Stopped:
			why = say("The %s capture was stopped early, when it failed the policy of its run. "+
				"Repeat its command with --resume and this policy.", side.Label)
		default:
			why = say("The %s capture is incomplete. Repeat its command with --resume.", side.Label)
		}
		rulings = append(rulings, ruling{topic: "complete", status: result.Inconclusive, why: why})
	}
	return rulings
}
