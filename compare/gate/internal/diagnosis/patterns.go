package diagnosis

import (
	"cmp"
	"fmt"
	"math"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// patternFindings look for the conditions under which positions diverge.
func patternFindings(measured *result.Result, charges Charges) []result.Finding {
	field := newField(measured, charges)
	whole := field.region(func(mask) bool { return true })
	if whole.divergent == 0 {
		const summary = "The differences are too few or too small to show a pattern."
		return []result.Finding{{Kind: result.FindingNoPattern, Summary: summary, RequestIDs: []string{}}}
	}
	ids := field.worstRequests()
	groups := field.explain()
	all := allOf(groups)
	inside := field.region(func(m mask) bool { return m&all == all })
	share := inside.divergentShare()
	// A small fault that is everywhere also stands out in only a few answers, so the rest must be as quiet as stock.
	rare := share < threshold.RareShare && field.restIsQuiet(inside)

	var findings []result.Finding
	for _, group := range groups {
		// For any few bad answers, some length can be found that they all exceed, so a rare fault gets no fitted
		// condition.
		if !rare || !group[0].fitted {
			findings = append(findings, field.describe(group))
		}
	}
	findings = append(findings, scaleFinding(measured)...)
	switch {
	case len(findings) > 0 && (!rare || inside.divergentResponses == 0):
	case whole.divergentResponses == 0:
		findings = append(findings, result.Finding{Kind: result.FindingNoPattern, Summary: fmt.Sprintf(
			"No answer diverges as a whole, but single positions do (%d of %d), with no pattern in concurrency, "+
				"length, stage, cache use or order.", whole.divergent, whole.positions)})
	case rare:
		findings = append(findings, field.describeRare(len(findings) > 0, inside, whole))
	case share > threshold.EverywhereShare && field.divergesAtEveryLevel(whole):
		findings = append(findings, result.Finding{Kind: result.FindingEverywhere, Summary: fmt.Sprintf(
			"The difference is everywhere: %d of %d answers diverge, and no concurrency, context length or stage "+
				"that was tested is free of it.", whole.divergentResponses, whole.responses)})
	default:
		findings = append(findings, result.Finding{Kind: result.FindingNoPattern, Summary: fmt.Sprintf(
			"%d of %d answers diverge, with no pattern in concurrency, length, stage, cache use or order.",
			whole.divergentResponses, whole.responses)})
	}
	for i := range findings {
		findings[i].RequestIDs = ids
	}
	return findings
}

// fieldViews are the groups of views in which a pattern is sought, in order. The free view is preferred, with the
// followed one if that was forced. Otherwise following restarts through prefill, which blurs prompt length, cache use
// and stage. The rescored view has only deep positions, and needs shallow ones to stand against.
var fieldViews = []func(*result.View) bool{
	func(v *result.View) bool {
		return v.Name == record.Timed || v.Name == record.Untimed || v.Forced && !v.Name.IsTwin()
	},
	func(v *result.View) bool { return v.Name == record.Followed },
	func(v *result.View) bool { return v.Name == record.Scored },
	func(v *result.View) bool { return v.Name == record.Followed || v.OnOwnTokens() },
}

// newField gathers the traces of the first group of views that shows the failure.
func newField(measured *result.Result, charges Charges) *field {
	for _, wanted := range fieldViews {
		f := &field{}
		var worst, answer float64
		for _, cell := range measured.Cells {
			for _, view := range cell.Views() {
				if wanted(view) && len(view.Slices) > 0 {
					f.add(view, cell.Level, charges.FailMargin(view.Whole()))
					worst, answer = max(worst, worstExcess(view, charges)), max(answer, charges.WorstAnswer(cell, view))
				}
			}
		}
		if worst = cmp.Or(worst, answer); worst > 0 {
			f.divergentKL = min(worst/threshold.Contrast, threshold.DivergentKL)
			f.reduce()
			return f
		}
	}
	return &field{}
}

// background is the KL, per unit of impurity, below which a position says nothing of a fault. It is stock's noise, or
// the patched side's median answer if that is higher and still within the margin.
func background(view *result.View, margin float64) float64 {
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
	whole := view.Whole()
	perImpurity := float64(whole.ObservedKL.Positions) / impurity
	noise := stat.OrZero(whole.Noise) * perImpurity
	if middling, _ := stats.Median(rates); middling <= margin*perImpurity {
		return max(noise, middling)
	}
	return noise
}

func (f *field) add(view *result.View, level int, margin float64) {
	noise := background(view, margin)
	f.stockNoise = max(f.stockNoise, stat.OrZero(view.Whole().Noise))
	if f.view == "" || view.OnOwnTokens() {
		f.view = view.Name
	}
	for i := range view.Traces {
		f.traces = append(f.traces, newLevelTrace(&view.Traces[i], level, noise))
	}
}

// worstExcess is the largest mean KL of a slice that is over its margin; 0 if the view shows nothing wrong.
func worstExcess(view *result.View, charges Charges) (worst float64) {
	for _, slice := range view.Slices {
		for _, divergence := range slice.Divergences() {
			trusted := divergence.Covered() || slice == view.Slices[0]
			if slice.Kind == result.SlicePeriodic { // its mean is the worst of hundreds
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
func scaleFinding(measured *result.Result) []result.Finding {
	var furthest, scale, fit float64
	for _, cell := range measured.Cells {
		if view := cell.MainView(); view != nil && cell.Comparison.ObservedKL.Mean > furthest {
			furthest, scale, fit = cell.Comparison.ObservedKL.Mean, view.LogitScale, view.LogitScaleFit
		}
	}
	if fit <= threshold.LogitScaleFit {
		return nil
	}
	return []result.Finding{{Kind: result.FindingLogitScale, RequestIDs: []string{}, Summary: fmt.Sprintf(
		"A uniform scaling of the logits by %.4g explains %.0f%% of the difference.", scale, math.Floor(100*fit))}}
}
