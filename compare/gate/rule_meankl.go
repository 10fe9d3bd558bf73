package gate

import (
	"cmp"
	"fmt"
	"math"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/numerics"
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
			switch kl := weighKL(s, s.view, slice, divergence); kl.label {
			case Different:
				rulings = append(rulings, ruling{topic: "kl", weight: kl.weight(), status: Fail, why: kl})
			case NumericsUndecided:
				rulings = append(rulings, ruling{topic: "kl", weight: kl.weight(), status: Inconclusive, why: kl})
			default:
			}
		}
	}
	return rulings
}

// periodicTests is the number of remainders that a periodic slice was picked as the worst of.
const periodicTests = numerics.Remainders

// weighedKL is one estimate of KL beside its margins.
type weighedKL struct {
	*compare.ObservedKL
	label      Numerics // empty if it rests on too few prompts to say anything
	pass, fail float64  // the margins
	lower      float64  // its lower bound, corrected for so many tests
	tests      int
	small      bool // it is a small part of the cell, so that its mean decides
	merelyWide bool // it passes for that reason alone
	unprobed   bool // it would fail, were stock's rounding noise known to be lower
	byExcess   bool // the reference has decided

	view       *compare.View
	slice      *compare.Slice
	divergence *compare.Divergence
}

func weighKL(s subject, view *compare.View, slice *compare.Slice, divergence *compare.Divergence) weighedKL {
	w := weighedKL{ObservedKL: s.policy.Tolerance.judged(divergence), view: view, slice: slice, divergence: divergence}
	w.pass, w.fail = s.policy.Tolerance.margins(divergence)
	w.tests, w.small = s.amongCases(countTests(s.result, lookup.Views)), isSmall(s.cell, view, slice)
	if slice.Kind == compare.SlicePeriodic {
		w.tests += s.amongCases(periodicTests)
	}
	switch {
	case s.policy.Tolerance.exact():
		if w.label = WithinNoise; w.Mean > 0 {
			w.label = Different
		}
		return w
	case lookup.Covered(divergence):
		w.weighInterval(s)
	case slice.Kind == compare.SlicePeriodic:
	case w.Mean > threshold.ThinSliceMargins*w.fail && w.DistinctPositions >= threshold.ThinSlicePositions:
		w.label = NumericsUndecided
	}
	w.consultReference(s)
	return w
}

// isSmall says that a slice holds back a pass only by its mean, and not by its upper bound. That depends on its kind
// and its number of positions and never on its KL, so a patch cannot make a slice small by being worse.
func isSmall(cell *compare.Cell, view *compare.View, slice *compare.Slice) bool {
	// One run has a fraction of the view's data, so its interval is always wider. If that held back a pass,
	// more runs would make a pass less likely.
	if slice.Kind == compare.SliceRun || slice.Kind == compare.SliceLate || cell.Supplement || view.Name.IsTwin() {
		return true
	}
	most := 0
	for _, other := range lookup.Views(cell) {
		if len(other.Slices) > 0 && (lookup.DecodesStocksTokens(other) || other == view) {
			most = max(most, other.Slices[0].All.ObservedKL.DistinctPositions)
		}
	}
	return float64(slice.All.ObservedKL.DistinctPositions) < threshold.SmallSliceShare*float64(most)
}

func (w *weighedKL) weighInterval(s subject) {
	w.lower = w.Corrected(w.tests)[0]
	upper := w.CI95[1]
	switch {
	case w.slice.Kind == compare.SlicePeriodic:
		upper = w.CI95[0] // the worst of hundreds of means is always high, so it must stand out by more
	case w.small:
		upper = w.Mean
	}
	rounding, _ := noiseTolerance.margins(w.divergence)
	w.unprobed = w.lower > w.fail && mayBeRounding(s, w.lower)
	switch {
	case w.lower > w.fail && !w.unprobed:
		w.label = Different
	case upper > w.pass:
		w.label = NumericsUndecided
	case upper > rounding:
		w.label = WithinTolerance
	default:
		w.label = WithinNoise
	}
	w.merelyWide = w.label.passes() && w.CI95[1] > w.pass && w.slice.Kind != compare.SlicePeriodic
}

// countTests is the number of chances that a harmless patch has to fail by some views. It counts each slice
// once: the two estimates of a slice share most of their KL, so they seldom err apart.
func countTests(result *compare.Result, views func(*compare.Cell) []*compare.View) (tests int) {
	for _, cell := range result.Cells {
		for _, view := range views(cell) {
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
	if !lookup.Covered(w.divergence) {
		return w.Mean
	}
	plainness := 1.0
	if w.slice.Kind == compare.SliceAll {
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
	case !lookup.Covered(w.divergence):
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
	where := lookup.How(w.view.Name)
	if w.slice.Kind != compare.SliceAll {
		where = "over " + w.slice.Name + " (" + where + ")"
	}
	if w.divergence == w.slice.Uncertain {
		where += ", where stock is unsure of the next token,"
	}
	if w.byExcess {
		return excessWords(w.divergence.Excess, where, w.label)
	}
	figures := fmt.Sprintf("KL %s is %s nats", where, prose.Nats(w.Mean))
	if !lookup.Covered(w.divergence) {
		return fmt.Sprintf("%s against a margin of %s, on only %s. Add prompts like them.",
			figures, prose.Nats(w.pass), prose.Plural(w.Units, "prompt"))
	}
	figures += fmt.Sprintf(" (95%% interval %s to %s)", prose.Nats(w.CI95[0]), prose.Nats(w.CI95[1]))
	noise := "stock's noise was not measured"
	if w.divergence.Noise != nil {
		noise = "stock against itself: " + prose.Nats(*w.divergence.Noise)
	}
	// A wider tolerance would pass this patch, and any fault of the same size, so it is never advised.
	const reference = "A more precise server as --reference would settle it."
	switch prompts := w.promptsToSettle(); {
	case w.label == Different:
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
