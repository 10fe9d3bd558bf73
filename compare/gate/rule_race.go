package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// race catches a fault that strikes a token now and then, and no harder than rounding does at its worst, so that no
// comparison with stock can see it. The patched side's own runs show it: they agree to the bit, and then jump apart.
// When mere rounding makes two runs differ, the first difference is on average no larger than stock's mean noise.
func race(s subject) []ruling {
	parting := s.evidence().Parting
	if parting == nil || parting.ObservedKL.Units < threshold.RacePrompts || s.policy.Tolerance.exact() {
		return nil
	}
	seen := raceSeen{parting, raceMargin(s), Inconclusive}
	switch lower := parting.ObservedKL.Corrected(s.amongCases(countTests(s.result, lookup.Views)))[0]; {
	case parting.ObservedKL.CI95[0] <= seen.margin:
		return nil
	case lower > seen.margin && lookup.Covered(parting) && !mayBeRounding(s, lower):
		seen.status = Fail
	}
	return []ruling{{topic: "race", status: seen.status, why: seen, echo: true}}
}

// raceMargin is the KL allowed at the position where two runs first differ. Those positions are picked for differing,
// while stock's noise is a mean over all, so it is never under the standard floor. Nor is it under the whole view's
// margin, because a stock whose runs differ from their first token has no such positions to measure its noise on.
func raceMargin(s subject) float64 {
	_, margin := s.policy.Tolerance.margins(s.evidence().Parting)
	if free := s.evidence().Views[0]; len(free.Slices) > 0 {
		_, whole := s.policy.Tolerance.margins(&free.Slices[0].All)
		margin = max(margin, whole)
	}
	return max(margin, threshold.StandardFloor)
}

type raceSeen struct {
	*compare.Divergence
	margin float64
	status Status
}

func (r raceSeen) String() string {
	kl := r.ObservedKL
	text := fmt.Sprintf("the patched server does not repeat itself: on %s two of its passes agree to the bit and then "+
		"jump apart, by %s nats (95%% interval %s to %s) against a margin of %s.",
		prose.Plural(kl.Units, "prompt"), prose.Nats(kl.Mean), prose.Nats(kl.CI95[0]), prose.Nats(kl.CI95[1]),
		prose.Nats(r.margin))
	if r.status == Fail {
		return text + " That is what a race does."
	}
	return text + " That may be a race; more prompts of your own would show."
}
