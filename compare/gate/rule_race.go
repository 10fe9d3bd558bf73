package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

// race catches a fault that strikes a token now and then, and no harder than rounding does at its worst, so that no
// comparison with stock can see it. The patched side's own runs show it: they agree to the bit, and then jump apart.
// Runs that part by rounding start close together, since their errors have not yet piled up in the cache.
func race(s subject) []ruling {
	parting := s.evidence().Parting
	if parting == nil || !lookup.Covered(parting) || s.policy.Tolerance.exact() {
		return nil
	}
	_, margin := s.policy.Tolerance.margins(parting)
	seen := raceSeen{parting, margin, Inconclusive}
	switch lower := parting.ObservedKL.Corrected(countTests(s.result))[0]; {
	case parting.ObservedKL.CI95[0] <= margin:
		return nil
	case lower > margin && !mayBeRounding(s, lower):
		seen.status = Fail
	}
	return []ruling{{topic: "race", status: seen.status, why: seen, echo: true}}
}

type raceSeen struct {
	*compare.Divergence
	margin float64
	status Status
}

func (r raceSeen) String() string {
	kl := r.ObservedKL
	text := fmt.Sprintf("the patched server does not repeat itself: on %s two of its runs agree to the bit and then "+
		"jump apart, by %s nats (95%% interval %s to %s) against a margin of %s.",
		prose.Plural(kl.Units, "prompt"), prose.Nats(kl.Mean), prose.Nats(kl.CI95[0]), prose.Nats(kl.CI95[1]),
		prose.Nats(r.margin))
	if r.status == Fail {
		return text + " That is what a race does."
	}
	return text + " That may be a race; more prompts of your own would show."
}
