package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
)

// leastSlicePrompts is the fewest prompts on which a slice's interval is trusted.
const leastSlicePrompts = 8

// divergences lists a slice's estimates: over all its positions, and over the uncertain ones if those are fewer.
func divergences(slice *compare.Slice) []*compare.Divergence {
	if slice.Uncertain == nil || slice.Uncertain.ObservedKL.Positions == slice.All.ObservedKL.Positions {
		return []*compare.Divergence{&slice.All}
	}
	return []*compare.Divergence{&slice.All, slice.Uncertain}
}

func covered(divergence *compare.Divergence) bool {
	return divergence.ObservedKL.Units >= leastSlicePrompts
}

// countTests counts each slice once: its two estimates share most of their KL, so they seldom err apart.
func countTests(result *compare.Result) (tests int) {
	for _, cell := range result.Cells {
		for _, view := range views(cell) {
			for _, slice := range view.Slices {
				if covered(&slice.All) {
					tests++
				}
			}
		}
	}
	return tests
}

// ruleOnSlices sets each slice's observed KL against its margin. It returns the view's label if none objects.
func (j *judge) ruleOnSlices(r *ruling, view *compare.View, level *Level) Numerics {
	label := WithinNoise
	for _, slice := range view.Slices {
		margin, _ := j.policy.Tolerance.margins(slice.All.Noise)
		outcome := SliceResult{View: string(view.Name), Slice: slice.Name, Margin: margin}
		for _, divergence := range divergences(slice) {
			// The verdict names a part only where the whole has nothing to say; findings do the locating.
			where, plainness := fmt.Sprintf("in the %s view", view.Name), 1e4
			if slice.Kind != compare.SliceAll {
				where, plainness = "over "+slice.Name+" "+where, 1
			}
			if divergence == slice.Uncertain {
				where, plainness = where+", where stock is uncertain,", plainness/100
			}
			if got := j.ruleOnDivergence(r, divergence, where, plainness); got != "" {
				outcome.Numerics = worse(got, outcome.Numerics)
			}
		}
		if view.Identical && outcome.Numerics != "" {
			outcome.Numerics = Identical
		}
		level.Slices = append(level.Slices, outcome)
		if slice.Kind != compare.SliceAll {
			continue
		}
		if outcome.Numerics == WithinTolerance {
			label = WithinTolerance
		}
		if view.DominantShare >= 0.5 && view.DominantMeanKL > margin {
			r.object(NumericsUndecided, "dominant", view.DominantMeanKL, "request %q alone holds %.0f%% of the KL, with a mean of %s nats against a margin of %s. "+
				"Add prompts like it to see whether it is a pattern.", view.DominantRequest, 100*view.DominantShare, nats(view.DominantMeanKL), nats(margin))
		}
	}
	return label
}

// ruleOnDivergence returns an empty label for an estimate on too few prompts to judge.
func (j *judge) ruleOnDivergence(r *ruling, divergence *compare.Divergence, where string, plainness float64) Numerics {
	kl := &divergence.ObservedKL
	pass, fail := j.policy.Tolerance.margins(divergence.Noise)
	if j.policy.Tolerance.name == "exact" {
		if kl.Mean > 0 {
			return Different
		}
		return WithinNoise
	}
	if !covered(divergence) {
		if kl.Mean > 3*fail && kl.Positions >= leastSlicePrompts {
			r.object(NumericsUndecided, "kl", kl.Mean, "observed KL %s is %s nats against a margin of %s, on only %s. Add prompts like them.",
				where, nats(kl.Mean), nats(pass), plural(kl.Units, "prompt"))
			return NumericsUndecided
		}
		return ""
	}
	figures := fmt.Sprintf("observed KL %s is %s nats (95%% interval %s to %s)", where, nats(kl.Mean), nats(kl.CI95[0]), nats(kl.CI95[1]))
	noise := "stock's noise was not measured"
	if divergence.Noise != nil {
		noise = "stock against itself: " + nats(*divergence.Noise)
	}
	lower := kl.Corrected(j.tests)[0]
	weight := lower * plainness
	noisePass, _ := Tolerance{"noise", noiseFloor}.margins(divergence.Noise)
	switch {
	case lower > fail:
		r.object(Different, "kl", weight, "the results differ: %s against a margin of %s (%s).", figures, nats(fail), noise)
		return Different
	case kl.CI95[1] > pass && fail > pass:
		r.object(NumericsUndecided, "kl", weight, "%s, and stock is too noisy to tell (%s). "+
			"Make stock deterministic, or accept its noise with --tolerance %s.", figures, noise, nats(fail))
		return NumericsUndecided
	case kl.CI95[1] > pass:
		advice := "The mean is too close to the margin for more prompts to settle it; choose a --tolerance that says what you accept."
		if prompts := kl.UnitsToClear(pass); prompts > 0 {
			advice = fmt.Sprintf("About %d such prompts instead of %d would settle it.", max(prompts, 2*kl.Units), kl.Units)
		}
		r.object(NumericsUndecided, "kl", weight, "%s, too near the margin of %s to tell. %s", figures, nats(pass), advice)
		return NumericsUndecided
	case kl.CI95[1] <= noisePass:
		return WithinNoise
	}
	return WithinTolerance
}
