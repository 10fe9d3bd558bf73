package diagnosis

import (
	"cmp"
	"fmt"
	"math"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// patternFindings look for the conditions under which positions diverge.
func patternFindings(result *compare.Result, charges Charges) []Finding {
	field := newField(result, charges)
	whole := field.region(func(mask) bool { return true })
	if whole.hot == 0 {
		const summary = "The differences are too few or too small to show a pattern."
		return []Finding{{Kind: kindNoPattern, Summary: summary, RequestIDs: []string{}}}
	}
	ids := field.worstRequests()
	groups := field.explain()
	all := allOf(groups)
	inside := field.region(func(m mask) bool { return m&all == all })
	share := inside.hotShare()
	// A small fault that is everywhere also stands out in only a few answers, so the rest must be as quiet as stock.
	rare := share < threshold.RareShare && field.restIsQuiet(inside)

	var findings []Finding
	for _, group := range groups {
		// For any few bad answers, some length can be found that they all exceed, so a rare fault gets no fitted
		// condition.
		if !rare || !group[0].fitted {
			findings = append(findings, field.describe(group))
		}
	}
	findings = append(findings, scaleFinding(result)...)
	switch {
	case len(findings) > 0 && (!rare || inside.hotResponses == 0):
	case whole.hotResponses == 0:
		findings = append(findings, Finding{Kind: kindNoPattern, Summary: fmt.Sprintf(
			"No answer diverges as a whole, but single positions do (%d of %d), with no pattern in concurrency, "+
				"length, stage, cache use or order.", whole.hot, whole.positions)})
	case rare:
		findings = append(findings, field.describeRare(len(findings) > 0, inside, whole))
	case share > threshold.EverywhereShare && field.hotAtEveryLevel(whole):
		findings = append(findings, Finding{Kind: kindEverywhere, Summary: fmt.Sprintf(
			"The difference is everywhere: %d of %d answers diverge, and no concurrency, context length or stage "+
				"that was tested is free of it.", whole.hotResponses, whole.responses)})
	default:
		findings = append(findings, Finding{Kind: kindNoPattern, Summary: fmt.Sprintf(
			"%d of %d answers diverge, with no pattern in concurrency, length, stage, cache use or order.",
			whole.hotResponses, whole.responses)})
	}
	for i := range findings {
		findings[i].RequestIDs = ids
	}
	return findings
}

// fieldViews are the groups of views in which a pattern is sought, in order. The free view is preferred, with the
// followed one if that was forced. Otherwise following restarts through prefill, which blurs prompt length, cache use
// and stage. The rescored view has only deep positions, and needs shallow ones to stand against.
var fieldViews = []func(*compare.View) bool{
	func(v *compare.View) bool {
		return v.Name == record.Timed || v.Name == record.Untimed || v.Forced && !v.Name.IsTwin()
	},
	func(v *compare.View) bool { return v.Name == record.Followed },
	func(v *compare.View) bool { return v.Name == record.Scored },
	func(v *compare.View) bool { return v.Name == record.Followed || v.Name == record.Rescored },
}

// newField gathers the traces of the first group of views that shows the failure.
func newField(result *compare.Result, charges Charges) *field {
	for _, wanted := range fieldViews {
		f := &field{}
		var worst, answer float64
		for _, cell := range result.Cells {
			for _, view := range lookup.Views(cell) {
				if wanted(view) && len(view.Slices) > 0 {
					f.add(view, cell.Level, charges.FailMargin(&view.Slices[0].All))
					worst, answer = max(worst, worstExcess(view, charges)), max(answer, charges.WorstAnswer(cell, view))
				}
			}
		}
		if worst = cmp.Or(worst, answer); worst > 0 {
			f.hotKL = min(worst/threshold.Contrast, threshold.DivergentKL)
			f.reduce()
			return f
		}
	}
	return &field{}
}

// background is the KL, per unit of impurity, below which a position says nothing of a fault. It is stock's noise, or
// the patched side's median answer if that is higher and still within the margin.
func background(view *compare.View, margin float64) float64 {
	var impurity float64
	var rates []float64
	for _, trace := range view.Traces {
		var own float64
		for _, share := range trace.Impurity {
			own += float64(share)
		}
		if impurity += own; own > 0 {
			rates = append(rates, trace.TotalKL/own)
		}
	}
	if len(rates) == 0 {
		return 0
	}
	whole := view.Slices[0].All
	perImpurity := float64(whole.ObservedKL.Positions) / impurity
	noise := *cmp.Or(whole.Noise, new(0.0)) * perImpurity
	if middling, _ := stats.Median(rates); middling <= margin*perImpurity {
		return max(noise, middling)
	}
	return noise
}

func (f *field) add(view *compare.View, level int, margin float64) {
	noise := background(view, margin)
	f.stockNoise = max(f.stockNoise, *cmp.Or(view.Slices[0].All.Noise, new(0.0)))
	if f.view == "" || view.Name == record.Rescored {
		f.view = view.Name
	}
	for i := range view.Traces {
		f.traces = append(f.traces, newLevelTrace(&view.Traces[i], level, noise))
	}
}

// worstExcess is the largest mean KL of a slice that is over its margin; 0 if the view shows nothing wrong.
func worstExcess(view *compare.View, charges Charges) (worst float64) {
	for _, slice := range view.Slices {
		for _, divergence := range lookup.Divergences(slice) {
			trusted := lookup.Covered(divergence) || slice == view.Slices[0]
			if slice.Kind == compare.SlicePeriodic { // its mean is the worst of hundreds
				trusted = trusted && charges.Judged(divergence).CI95[0] > charges.FailMargin(divergence)
			}
			if trusted && charges.Judged(divergence).Mean > charges.FailMargin(divergence) {
				worst = max(worst, divergence.ObservedKL.Mean)
			}
		}
	}
	if worst == 0 {
		return view.Gross.WorstNats
	}
	return worst
}

// scaleFinding names one factor on all logits, if that is nearly all of the difference in the view furthest from stock.
func scaleFinding(result *compare.Result) []Finding {
	var furthest, scale, fit float64
	for _, cell := range result.Cells {
		if view := lookup.MainView(cell); view != nil && cell.Comparison.ObservedKL.Mean > furthest {
			furthest, scale, fit = cell.Comparison.ObservedKL.Mean, view.LogitScale, view.LogitScaleFit
		}
	}
	if fit <= threshold.LogitScaleFit {
		return nil
	}
	return []Finding{{Kind: kindLogitScale, RequestIDs: []string{}, Summary: fmt.Sprintf(
		"A uniform scaling of the logits by %.4g explains %.0f%% of the difference.", scale, math.Floor(100*fit))}}
}
