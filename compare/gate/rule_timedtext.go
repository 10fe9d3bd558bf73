package gate

import (
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// timedTextDiffers objects when the runs that were timed without logprobs did not compute what the judged ones did.
func timedTextDiffers(s subject) []ruling {
	timed, status := s.evidence().TimedText, result.Inconclusive
	switch {
	case timed == nil || timed.Novel == 0:
		return nil
	case s.policy.Tolerance.exact():
		status = result.Fail
	case timed.Varying > 0 && s.chanceOfExcess(timed.Novel, timed.Varying) >= threshold.Chance:
		return nil // answers vary about that often anyway
	}
	why := say("the patched server answers %s differently without logprobs, so the runs that were timed are not the "+
		"ones that were judged. Leave --timing-logprobs on, or read those answers.", prose.Plural(timed.Novel, "prompt"))
	return []ruling{{topic: "timed text", weight: float64(timed.Novel), status: status, why: why}}
}
