package gate

import (
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// race catches a fault that strikes a token now and then, and no harder than rounding does at its worst, so that no
// comparison with stock can see it. The patched side's own runs show it: they agree to the bit, and then jump apart.
// When mere rounding makes two runs differ, the first difference is seldom over the margin. How large a jump looks
// depends on how unsure the model is there, so each is held to the margin of such a position, and those over it are
// counted.
func race(s subject) []ruling {
	if over, _ := partingsOver(s); over == 0 || s.policy.Tolerance.exact() {
		return nil
	}
	// A race is rare at any one level, so all the levels of the phase count together.
	over, prompts := partingsOver(s.inPhase()...)
	chance := stat.BinomialTail(over, prompts, threshold.PartingOverByChance) * float64(s.amongCases(1))
	jump, margin := s.evidence().Parting.ObservedKL, raceMargin(s)
	status, meaning := result.Inconclusive, "That may be a race; more prompts of your own would show."
	// Only one step's rounding is new at a first difference, so a mean that is provably over the noise is a doubt too.
	switch {
	case chance < threshold.Chance && prompts >= threshold.SlicePrompts && !mayBeRounding(s, jump.Mean):
		status, meaning = result.Fail, "That is what a race does."
	case chance >= threshold.SpikeDoubt &&
		(jump.Units < threshold.RacePrompts || jump.CI95[0] <= max(margin/threshold.RoundingFactor, raceFloor(s))):
		return nil
	}
	why := say("the patched server does not repeat itself: on %s two of its passes agree to the bit and then jump "+
		"apart, and on %d of them by more than rounding does. Here the mean jump is %s nats, against a margin of %s. %s",
		prose.Plural(prompts, "prompt"), over, prose.Nats(jump.Mean), prose.Nats(margin), meaning)
	return []ruling{{topic: "race", status: status, why: why, secondary: true}}
}

// partingsOver counts the prompts on which the patched side parts from itself in some cells, and those of them on which
// it does so by more than the margin.
func partingsOver(cells ...subject) (over, prompts int) {
	beyond := map[string]float64{}
	for _, s := range cells {
		if len(s.evidence().Partings) == 0 {
			continue
		}
		margin, impurity := raceMargin(s), 0.0
		for _, parting := range s.evidence().Partings {
			impurity += parting.Impurity
		}
		for _, parting := range s.evidence().Partings {
			share := float64(s.evidence().Parting.ObservedKL.Positions) * parting.Impurity / max(impurity, 1e-9)
			beyond[parting.Request] += parting.KL - margin*max(share, threshold.LeastImpurityShare)
		}
	}
	for _, kl := range beyond {
		if kl > 0 {
			over++
		}
	}
	return over, len(beyond)
}

// raceMargin is the KL allowed at the position where two runs first differ. Those positions are picked for differing,
// while stock's noise is a mean over all, so it is never under the standard floor. It also goes by the whole view's
// noise, because a stock whose runs differ from their first token has no such positions to measure its noise on.
func raceMargin(s subject) float64 {
	noise := stat.OrZero(s.evidence().Parting.Noise)
	if free := s.evidence().Views[0]; len(free.Slices) > 0 {
		noise = max(noise, stat.OrZero(free.Whole().Noise))
	}
	if !s.policy.Tolerance.withNoise {
		return raceFloor(s)
	}
	return max(raceFloor(s), threshold.RoundingFactor*noise)
}

func raceFloor(s subject) float64 { return max(s.policy.Tolerance.floor, threshold.StandardFloor) }
