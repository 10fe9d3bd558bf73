package gate

import (
	"cmp"
	"fmt"
	"math"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// meanKL sets the mean observed KL of each slice of a view against its margin.
func meanKL(s subject) (rulings []ruling) {
	if s.policy.Tolerance.exact() {
		return nil // notExact says all there is to say
	}
	for _, slice := range s.view.Slices {
		for _, divergence := range slice.Divergences() {
			switch kl := weighKL(s, s.view, slice, divergence); kl.label {
			case result.Different:
				rulings = append(rulings, ruling{topic: "kl", weight: kl.weight(), status: result.Fail, why: kl})
			case result.NumericsUndecided:
				rulings = append(rulings, ruling{topic: "kl", weight: kl.weight(), status: result.Inconclusive, why: kl})
			default:
			}
		}
	}
	return rulings
}

// weighedKL is one estimate of KL beside its margins.
type weighedKL struct {
	*result.ObservedKL
	label      result.Numerics // empty if it rests on too few prompts to say anything
	pass, fail float64         // the margins
	lower      float64         // its lower bound, corrected for so many tests
	tests      int
	small      bool // it is a small part of the cell, so that its mean decides
	merelyWide bool // it passes for that reason alone
	unprobed   bool // it would fail, were stock's rounding noise known to be lower
	byExcess   bool // the reference has decided

	view       *result.View
	slice      *result.Slice
	divergence *result.Divergence
}

func weighKL(s subject, view *result.View, slice *result.Slice, divergence *result.Divergence) weighedKL {
	w := weighedKL{ObservedKL: s.policy.Tolerance.judged(divergence), view: view, slice: slice, divergence: divergence}
	w.pass, w.fail = s.policy.Tolerance.margins(divergence)
	w.tests, w.small = s.testsWith(slice, s.sliceTests), isSmall(s.cell, view, slice)
	switch {
	case s.policy.Tolerance.exact():
		if w.label = result.WithinNoise; w.Mean > 0 {
			w.label = result.Different
		}
		return w
	case divergence.Covered():
		w.weighInterval(s)
	case slice.Kind == result.SlicePeriodic:
	case w.Mean > threshold.ThinSliceMargins*w.fail && w.DistinctPositions >= threshold.ThinSlicePositions:
		w.label = result.NumericsUndecided
	}
	w.consultReference(s)
	return w
}

// isSmall says that a slice holds back a pass only by its mean, and not by its upper bound. That depends on its kind
// and its number of positions and never on its KL, so a patch cannot make a slice small by being worse.
func isSmall(cell *result.Cell, view *result.View, slice *result.Slice) bool {
	// One run has a fraction of the view's data, so its interval is always wider. If that held back a pass,
	// more runs would make a pass less likely.
	if slice.Kind == result.SliceRun || slice.Kind == result.SliceLate || cell.Supplement || view.Name.IsTwin() {
		return true
	}
	most := 0
	for _, other := range cell.Views() {
		if len(other.Slices) > 0 && (other.DecodesStocksTokens() || other == view) {
			most = max(most, other.Whole().ObservedKL.DistinctPositions)
		}
	}
	return float64(slice.All.ObservedKL.DistinctPositions) < threshold.SmallSliceShare*float64(most)
}

func (w *weighedKL) weighInterval(s subject) {
	w.lower = w.Corrected(w.tests)[0]
	upper := w.CI95[1]
	switch {
	case w.slice.Kind == result.SlicePeriodic:
		upper = w.CI95[0] // the worst of hundreds of means is always high, so it must stand out by more
	case w.small:
		upper = w.Mean
	}
	rounding, _ := noiseTolerance.margins(w.divergence)
	w.unprobed = w.lower > w.fail && mayBeRounding(s, w.lower)
	switch {
	case w.lower > w.fail && !w.unprobed:
		w.label = result.Different
	case upper > w.pass:
		w.label = result.NumericsUndecided
	case upper > rounding:
		w.label = result.WithinTolerance
	default:
		w.label = result.WithinNoise
	}
	w.merelyWide = w.label.Passes() && w.CI95[1] > w.pass && w.slice.Kind != result.SlicePeriodic
}

// weight favours the plainest statement: a whole view over a slice, and all positions over the uncertain ones.
// The verdict names a part only when the whole has nothing to say, since findings do the locating.
func (w weighedKL) weight() float64 {
	if !w.divergence.Covered() {
		return w.Mean
	}
	plainness := 1.0
	if w.slice.Kind == result.SliceAll {
		plainness = 1e4
	}
	if w.divergence == w.slice.Uncertain {
		plainness /= 100
	}
	return w.lower * plainness
}

// promptsToSettle is how many such prompts in all would decide it; 0 if no practical number would.
func (w weighedKL) promptsToSettle() int {
	switch {
	case !w.divergence.Covered():
		return 2 * threshold.SlicePrompts
	case w.unprobed, w.fail > w.pass && w.Mean > w.pass && w.Mean <= w.fail:
		return 0
	}
	margin, tests := w.pass, 1
	if w.Mean > w.pass {
		margin, tests = w.fail, w.tests // it would be settled by failing, which takes the corrected bound
	}
	prompts := w.Spread.UnitsToClear(w.Units, margin, tests)
	if w.small && w.CI95[0] < w.pass {
		// A small slice needs only its mean under the margin, and not its whole interval, which takes fewer prompts.
		prompts = min(cmp.Or(prompts, math.MaxInt), 3*w.Units)
	}
	if prompts == 0 {
		return 0
	}
	return max(prompts, 2*w.Units)
}

func (w weighedKL) String() string {
	place := placeOf(w.view, w.slice)
	if w.divergence == w.slice.Uncertain {
		place += ", where stock is unsure of the next token,"
	}
	if w.byExcess {
		return excessWords(w.divergence.Excess, place, w.label)
	}
	figures := fmt.Sprintf("KL %s is %s nats", place, prose.Nats(w.Mean))
	if !w.divergence.Covered() {
		return fmt.Sprintf("%s against a margin of %s, on only %s. Add prompts like them.",
			figures, prose.Nats(w.pass), prose.Plural(w.Units, "prompt"))
	}
	figures += " " + natsInterval(w.CI95)
	noise := "stock's noise was not measured"
	if w.divergence.Noise != nil {
		noise = "stock against itself: " + prose.Nats(*w.divergence.Noise)
	}
	// A wider tolerance would pass this patch, and any fault of the same size, so it is never advised.
	const reference = "A more precise server as --reference would settle it."
	switch prompts := w.promptsToSettle(); {
	case w.label == result.Different:
		return fmt.Sprintf("the results differ: %s against a margin of %s (%s).", figures, prose.Nats(w.fail), noise)
	case w.unprobed:
		return fmt.Sprintf("%s, and it is everywhere. Rounding alone does that to a quantised model, and %s. "+
			"A new baseline by `inferpair capture`, or a more precise server as --reference, would settle it.",
			figures, unprobedWords)
	case w.fail > w.pass && prompts == 0:
		return fmt.Sprintf("%s, and stock is too noisy to tell (%s). Make stock deterministic, or give a more "+
			"precise server as --reference.", figures, noise)
	case prompts == 0:
		return fmt.Sprintf("%s, too near the margin of %s for more prompts to tell. %s",
			figures, prose.Nats(w.pass), reference)
	default:
		return fmt.Sprintf("%s, too near the margin of %s to tell. "+
			"About %d such prompts instead of %d would settle it.",
			figures, prose.Nats(w.pass), prompts, w.Units)
	}
}
