package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// meanKL sets the mean observed KL of each slice of a view against its margin.
func meanKL(s subject) (rulings []ruling) {
	if s.policy.Tolerance.exact() {
		return nil // notExact says all there is to say
	}
	for _, slice := range s.view.Slices {
		for _, divergence := range lookup.Divergences(slice) {
			kl := weighKL(s, slice, divergence)
			if kl.label.passes() {
				continue
			}
			kl.view = s.view
			status := Inconclusive
			if kl.label == Different {
				status = Fail
			}
			rulings = append(rulings, ruling{topic: "kl", weight: kl.weight(), status: status, why: kl})
		}
	}
	return rulings
}

// weighedKL is one estimate of KL beside its margins.
type weighedKL struct {
	*compare.Divergence
	label      Numerics // empty if it rests on too few prompts to say anything
	pass, fail float64  // the margins
	lower      float64  // its lower bound, corrected for so many tests
	tests      int

	view  *compare.View
	slice *compare.Slice
}

func weighKL(s subject, slice *compare.Slice, divergence *compare.Divergence) weighedKL {
	kl, w := &divergence.ObservedKL, weighedKL{Divergence: divergence, slice: slice, tests: countTests(s.result)}
	w.pass, w.fail = s.policy.Tolerance.margins(divergence.Noise)
	switch {
	case s.policy.Tolerance.exact():
		if w.label = WithinNoise; kl.Mean > 0 {
			w.label = Different
		}
		return w
	case !lookup.Covered(divergence):
		if kl.Mean > threshold.ThinSliceMargins*w.fail && kl.DistinctPositions >= threshold.ThinSlicePositions {
			w.label = NumericsUndecided
		}
		return w
	}
	w.lower = kl.Corrected(w.tests)[0]
	upper := kl.CI95[1]
	if slice.Kind == compare.SliceRun || slice.Kind == compare.SliceLate {
		// One run has a fraction of the view's data, so its interval is always wider. If that held back a pass,
		// more runs would make a pass less likely. A run must stand out by its mean.
		upper = kl.Mean
	}
	rounding, _ := noiseTolerance.margins(divergence.Noise)
	switch {
	case w.lower > w.fail:
		w.label = Different
	case upper > w.pass:
		w.label = NumericsUndecided
	case upper > rounding:
		w.label = WithinTolerance
	default:
		w.label = WithinNoise
	}
	return w
}

// countTests is the number of chances that a harmless patch has to fail this rule. It counts each slice once:
// the two estimates of a slice share most of their KL, so they seldom err apart.
func countTests(result *compare.Result) (tests int) {
	for _, cell := range result.Cells {
		for _, view := range lookup.Views(cell) {
			for _, slice := range view.Slices {
				if lookup.Covered(&slice.All) {
					tests++
				}
			}
		}
	}
	return tests
}

// weight favours the plainest statement: a whole view over a slice, and all positions over the uncertain ones.
// The verdict names a part only when the whole has nothing to say, since findings do the locating.
func (w weighedKL) weight() float64 {
	if !lookup.Covered(w.Divergence) {
		return w.ObservedKL.Mean
	}
	plainness := 1.0
	if w.slice.Kind == compare.SliceAll {
		plainness = 1e4
	}
	if w.Divergence == w.slice.Uncertain {
		plainness /= 100
	}
	return w.lower * plainness
}

func (w weighedKL) String() string {
	kl, where := &w.ObservedKL, fmt.Sprintf("in the %s view", w.view.Name)
	if w.slice.Kind != compare.SliceAll {
		where = "over " + w.slice.Name + " " + where
	}
	if w.Divergence == w.slice.Uncertain {
		where += ", where stock is uncertain,"
	}
	figures := fmt.Sprintf("observed KL %s is %s nats", where, prose.Nats(kl.Mean))
	if !lookup.Covered(w.Divergence) {
		return fmt.Sprintf("%s against a margin of %s, on only %s. Add prompts like them.",
			figures, prose.Nats(w.pass), prose.Plural(kl.Units, "prompt"))
	}
	figures += fmt.Sprintf(" (95%% interval %s to %s)", prose.Nats(kl.CI95[0]), prose.Nats(kl.CI95[1]))
	noise := "stock's noise was not measured"
	if w.Noise != nil {
		noise = "stock against itself: " + prose.Nats(*w.Noise)
	}
	switch {
	case w.label == Different:
		return fmt.Sprintf("the results differ: %s against a margin of %s (%s).", figures, prose.Nats(w.fail), noise)
	case w.fail > w.pass:
		// A wider tolerance would pass this patch, and any fault of the same size, so it is not advised.
		return fmt.Sprintf("%s, and stock is too noisy to tell (%s). Make stock deterministic.", figures, noise)
	}
	advice := "The mean is too close to the margin for more prompts to settle it; " +
		"choose a --tolerance that says what you accept."
	tests := 1
	if kl.Mean > w.pass {
		tests = w.tests // it would be settled by failing, which takes the corrected bound
	}
	if prompts := kl.Spread.UnitsToClear(kl.Units, w.pass, tests); prompts > 0 {
		advice = fmt.Sprintf("About %d such prompts instead of %d would settle it.", max(prompts, 2*kl.Units), kl.Units)
	}
	return fmt.Sprintf("%s, too near the margin of %s to tell. %s", figures, prose.Nats(w.pass), advice)
}
