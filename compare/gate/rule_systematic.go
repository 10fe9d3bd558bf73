package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// systematicKL tells rounding from a fault that is no larger, by the part of the difference that repeats in twins.
func systematicKL(s subject) (rulings []ruling) {
	if !s.policy.Tolerance.onlyRounding || systematicallyNearer(s) {
		return nil
	}
	mayPass := true // the whole view comes first
	for _, slice := range s.view.Slices {
		if seen := weighSystematic(s, s.view, slice); seen.status != result.Pass {
			next := ruling{topic: "systematic", weight: seen.weight(), status: seen.status, why: seen, secondary: true}
			if mayPass = mayPass && !seen.surelyThere(); seen.status == result.Inconclusive && (mayPass || seen.wouldFail()) {
				next.doubts = []record.Doubt{s.doubt("")}
				if slice.Kind == result.SliceDepth && slice.FromDepth > 1 { // the usual twins end before it
					next.doubts = doubtsOnWorst(s, s.cell.MainView())
				}
			}
			rulings = append(rulings, next)
		}
	}
	return rulings
}

// systematicLimit is how much may repeat. Like the margin, it goes by stock's noise alone.
func systematicLimit(view *result.View) float64 {
	margin, _ := standardTolerance.margins(view.Whole())
	return threshold.SystematicShare * margin
}

// repeating is the systematic part of one slice beside its limit.
type repeating struct {
	*result.Signed
	view   *result.View
	slice  *result.Slice
	limit  float64
	shown  bool // to be over the limit, allowing for all the slices that were tried
	status result.Status
}

func weighSystematic(s subject, view *result.View, slice *result.Slice) repeating {
	r := repeating{Signed: slice.All.Systematic, view: view, slice: slice, status: result.Pass}
	if r.Signed == nil || r.CI95 == nil {
		return r
	}
	r.limit = systematicLimit(view)
	whole, covered := slice.Kind == result.SliceAll, r.Units >= threshold.SlicePrompts
	lower, _, _ := r.Spread.Bounds(s.testsWith(slice, s.twinTests))
	switch r.shown = covered && lower > r.limit; {
	case r.shown && r.wouldFail():
		r.status = result.Fail
	case r.shown, r.CI95[0] > r.limit && slice.Kind != result.SlicePeriodic:
		r.status = result.Inconclusive
	case whole && r.CI95[1] > r.limit && (s.needsEvidence() || r.surelyThere()):
		r.status = result.Inconclusive
	}
	return r
}

// surelyThere says that something repeats, and probably too much. More twins would hardly make that pass.
func (r repeating) surelyThere() bool {
	return r.shown || r.slice.Kind == result.SliceAll && r.Mean > r.limit && r.CI95[0] > 0
}

// wouldFail says that it is more than another number format explains, if it is real.
func (r repeating) wouldFail() bool {
	return r.Mean > min(threshold.MostlySystematic*r.slice.All.ObservedKL.Mean, threshold.StandardFloor)
}

// weight favours the whole view, and then what is most surely there.
func (r repeating) weight() float64 {
	if r.slice.Kind == result.SliceAll && r.surelyThere() {
		return 1 + r.CI95[0]
	}
	return r.CI95[0]
}

func (r repeating) String() string {
	figures := fmt.Sprintf("%s, %s of a KL of %s nats repeats %s, where rounding explains up to %s",
		placeOf(r.view, r.slice), prose.Nats(r.Mean), prose.Nats(max(r.slice.All.ObservedKL.Mean, r.Mean)),
		natsInterval(r.CI95), prose.Nats(r.limit))
	switch {
	case r.status == result.Fail:
		return "the patch makes the same error again: " + figures + "."
	case r.surelyThere():
		return "the difference is not only rounding: " + figures + ". That is a small fault or another number " +
			"format, which look alike from outside."
	}
	return "it is not yet shown whether the difference is only rounding: " + figures + ". More twins would tell, " +
		"which `inferpair run` sends up to --extra-prompts."
}

// formatAdvice names the tolerance that would pass a patch whose difference repeats as another number format's does. It
// is empty for one that has a trigger, since no format has.
func formatAdvice(whole subject, verdict *result.Verdict) []string {
	objects := func(s subject, rules ...rule) bool {
		return slices.ContainsFunc(s.result.Cells, func(cell *result.Cell) bool { return len(apply(rules, s.at(cell))) > 0 })
	}
	if !objects(whole, inEachView(systematicKL)) || slices.ContainsFunc(verdict.Findings, result.Finding.NamesATrigger) {
		return nil
	}
	for _, whole.policy.Tolerance = range []Tolerance{precisionTolerance, quantTolerance} {
		if !objects(whole, where(subject.hasEvidence, sizeRules...)) {
			return []string{"If the patch changes a number format on purpose, use --tolerance " +
				whole.policy.Tolerance.name + ". That also passes a fault of this size."}
		}
	}
	return nil
}
