package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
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
	var cells []subject
	for _, cell := range s.result.Cells {
		if cell.Phase == s.cell.Phase && lookup.Evidence(cell) != nil {
			cells = append(cells, s.at(cell))
		}
	}
	seen := raceSeen{Divergence: s.evidence().Parting, margin: raceMargin(s), status: Inconclusive}
	seen.over, seen.prompts = partingsOver(cells...)
	chance := stat.BinomialTail(seen.over, seen.prompts, threshold.PartingOverByChance) * float64(s.amongCases(1))
	// Only one step's rounding is new at a first difference, so a mean that is provably over the noise is a doubt too.
	switch {
	case chance < threshold.Chance && seen.prompts >= threshold.SlicePrompts && !mayBeRounding(s, seen.ObservedKL.Mean):
		seen.status = Fail
	case chance >= threshold.SpikeDoubt && (seen.ObservedKL.Units < threshold.RacePrompts ||
		seen.ObservedKL.CI95[0] <= max(seen.margin/threshold.RoundingFactor, raceFloor(s))):
		return nil
	}
	return []ruling{{topic: "race", status: seen.status, why: seen, echo: true}}
}

// partingsOver counts the prompts on which the patched side parts from itself in some cells, and those of them on which
// it does so by more than the margin.
func partingsOver(cells ...subject) (over, prompts int) {
	beyond := map[string]float64{}
	for _, s := range cells {
		var impurity float64
		for _, parting := range s.evidence().Partings {
			impurity += parting.Impurity
		}
		for _, parting := range s.evidence().Partings {
			share := float64(s.evidence().Parting.ObservedKL.Positions) * parting.Impurity / max(impurity, 1e-9)
			beyond[parting.Request] += parting.KL - raceMargin(s)*max(share, threshold.LeastImpurityShare)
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
	noise := orZero(s.evidence().Parting.Noise)
	if free := s.evidence().Views[0]; len(free.Slices) > 0 {
		noise = max(noise, orZero(free.Slices[0].All.Noise))
	}
	if !s.policy.Tolerance.withNoise {
		return raceFloor(s)
	}
	return max(raceFloor(s), threshold.RoundingFactor*noise)
}

func raceFloor(s subject) float64 { return max(s.policy.Tolerance.floor, threshold.StandardFloor) }

type raceSeen struct {
	*compare.Divergence
	margin        float64
	over, prompts int
	status        Status
}

func (r raceSeen) String() string {
	text := fmt.Sprintf("the patched server does not repeat itself: on %s two of its passes agree to the bit and then "+
		"jump apart, and on %d of them by more than rounding does. Here the mean jump is %s nats, against a margin of %s.",
		prose.Plural(r.prompts, "prompt"), r.over, prose.Nats(r.ObservedKL.Mean), prose.Nats(r.margin))
	if r.status == Fail {
		return text + " That is what a race does."
	}
	return text + " That may be a race; more prompts of your own would show."
}
