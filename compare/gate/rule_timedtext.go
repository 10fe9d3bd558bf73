package gate

import (
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// timedTextDiffers objects when the runs that were timed without logprobs did not compute what the judged ones did.
func timedTextDiffers(s subject) []ruling {
	timed, status := s.evidence().TimedText, Inconclusive
	switch {
	case timed == nil || timed.Novel == 0:
		return nil
	case s.policy.Tolerance.exact():
		status = Fail
	case timed.Varying > 0 && s.chanceOfExcess(timed.Novel, timed.Varying) >= threshold.Chance:
		return nil // answers vary about that often anyway
	}
	return []ruling{{topic: "timed text", weight: float64(timed.Novel), status: status, why: novelAnswers(timed.Novel)}}
}

type novelAnswers int

func (n novelAnswers) String() string {
	return "the patched server answers " + prose.Plural(int(n), "prompt") +
		" differently without logprobs, so the runs " +
		"that were timed are not the ones that were judged. Leave --timing-logprobs on, or read those answers."
}
