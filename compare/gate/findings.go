package gate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
)

// The kinds of finding.
const (
	kindConcurrency   = "concurrency"
	kindBatchShape    = "batch_shape"
	kindDecodeOnly    = "decode_only"
	kindPrefillOnly   = "prefill_only"
	kindContextLength = "context_length"
	kindPromptLength  = "prompt_length"
	kindCacheHit      = "cache_hit"
	kindSharedPrefix  = "shared_prefix"
	kindAfterRequests = "after_requests"
	kindLogitScale    = "logit_scale"
	kindRareRequests  = "rare_requests"
	kindEverywhere    = "everywhere"
	kindAmbiguous     = "ambiguous"
	kindNoPattern     = "no_pattern"
	kindCrash         = "crash"
)

var faultFindings = map[compare.FaultKind]string{
	compare.FaultError: "request_errors", compare.FaultShort: "ended_short", compare.FaultInvalid: "invalid_logprobs",
	compare.FaultConstant: "constant_logprobs", compare.FaultNotGreedy: "not_greedy",
	compare.FaultText: "wrong_text", compare.FaultUnparsed: "unparsed_output",
}

const mostRequestIDs = 16

// findings say where a patch whose numerics differ goes wrong.
func (j *judge) findings() (findings []Finding) {
	if len(j.result.Patched.Crashes) > 0 {
		findings = append(findings, j.crashFinding())
	}
	for _, kind := range slices.Sorted(maps.Keys(faultFindings)) {
		findings = append(findings, j.faultFinding(kind)...)
	}
	// What is left of answers with broken logprobs would only show a pattern of its own making.
	if len(findings) == 0 {
		findings = j.patternFindings()
	}
	return findings
}

func (j *judge) crashFinding() Finding {
	finding := Finding{Kind: kindCrash, Summary: "The patched server went down before or between the timed runs.", RequestIDs: []string{}}
	for _, cell := range j.result.Cells {
		if failures := cell.Patched.Failures; len(failures) > 0 {
			finding.Summary, finding.RequestIDs = "The patched server went down at "+cell.Name()+".", []string{failures[0].Request}
		}
	}
	return finding
}

func (j *judge) faultFinding(kind compare.FaultKind) []Finding {
	finding := Finding{Kind: faultFindings[kind]}
	var affected, clean []int
	for _, cell := range j.result.Cells {
		if cell.Comparison == nil || cell.Comparison.Evidence == nil {
			continue
		}
		faults := cell.Comparison.Evidence.Faults
		switch i := slices.IndexFunc(faults, func(fault compare.Fault) bool { return fault.Kind == kind }); {
		case i >= 0 && j.faultLabel(cell, faults[i]) == Different:
			affected = append(affected, cell.Level)
			for _, id := range faults[i].PatchedOnly {
				if !slices.Contains(finding.RequestIDs, id) && len(finding.RequestIDs) < mostRequestIDs {
					finding.RequestIDs = append(finding.RequestIDs, id)
				}
			}
		case i < 0 && cell.Comparison.Evidence.UsablePairs > 0:
			clean = append(clean, cell.Level)
		}
	}
	if len(affected) == 0 {
		return nil
	}
	finding.Summary = fmt.Sprintf("Requests %s at concurrency %s", faultPhrases[kind], listLevels(affected))
	if clean = slices.DeleteFunc(clean, func(level int) bool { return slices.Contains(affected, level) }); len(clean) > 0 {
		finding.Summary += ", and none did at " + listLevels(clean)
		if lowest := slices.Min(affected); slices.Max(clean) < lowest {
			finding.MinConcurrency = &lowest
		}
	}
	finding.Summary += "."
	return []Finding{finding}
}

func listLevels(levels []int) string {
	var names []string
	for _, level := range slices.Compact(slices.Sorted(slices.Values(levels))) {
		names = append(names, fmt.Sprint(level))
	}
	return list(names)
}

// patternFindings look for the conditions under which positions diverge.
func (j *judge) patternFindings() []Finding {
	field := j.field()
	whole := field.region(func(mask) bool { return true })
	if whole.hot == 0 {
		return []Finding{{Kind: kindNoPattern, Summary: "The differences are too few or too small to show a pattern.", RequestIDs: []string{}}}
	}
	ids := field.worstRequests()
	groups := field.explain()
	all := allOf(groups)
	inside := field.region(func(m mask) bool { return m&all == all })
	share := float64(inside.hotResponses) / float64(inside.responses)

	var findings []Finding
	for _, group := range groups {
		// A few bad requests always lie past some length and on some side of prefill.
		if share >= rareShare || !group[0].fitted {
			findings = append(findings, field.describe(group))
		}
	}
	if scale, fit := j.logitScale(); fit > 0.9 {
		findings = append(findings, Finding{Kind: kindLogitScale,
			Summary: fmt.Sprintf("A uniform scaling of the logits by %.4g explains %.0f%% of the difference.", scale, math.Floor(100*fit))})
	}
	switch {
	case len(findings) > 0 && share >= rareShare:
	case share < rareShare:
		findings = append(findings, field.describeRare(len(findings) > 0, inside, whole))
	case share > 0.8 && field.hotAtEveryLevel(whole):
		findings = append(findings, Finding{Kind: kindEverywhere, Summary: fmt.Sprintf(
			"The difference is everywhere: %d of %d answers diverge, and no concurrency, context length or stage that was tested is free of it.",
			whole.hotResponses, whole.responses)})
	default:
		findings = append(findings, Finding{Kind: kindNoPattern, Summary: fmt.Sprintf(
			"%d of %d answers diverge, with no pattern in concurrency, length, stage, cache use or order.", whole.hotResponses, whole.responses)})
	}
	for i := range findings {
		findings[i].RequestIDs = ids
	}
	return findings
}

// field gathers the traces of the first view that shows the failure. The free view is preferred:
// following restarts through prefill, which blurs prompt length, cache use and stage.
func (j *judge) field() *field {
	for _, wanted := range [][]record.View{{record.Timed, record.Untimed}, {record.Followed}, {record.Scored}} {
		f := &field{}
		var worst, stretch, noise float64
		for _, cell := range j.result.Cells {
			for _, view := range views(cell) {
				if !slices.Contains(wanted, view.Name) || len(view.Slices) == 0 {
					continue
				}
				f.view = view.Name
				for i := range view.Traces {
					f.traces = append(f.traces, levelTrace{&view.Traces[i], cell.Level})
				}
				if stock := view.Slices[0].All.Noise; stock != nil {
					noise = max(noise, *stock)
				}
				worst = max(worst, j.worstExcess(view))
				for _, trace := range j.stretches(cell, view) {
					stretch = max(stretch, trace.SustainedKL)
				}
			}
		}
		if worst = cmp.Or(worst, stretch/2); worst > 0 {
			f.hotKL = max(min(worst/10, 0.05), 10*noise)
			f.reduce()
			return f
		}
	}
	return &field{}
}

// worstExcess is the largest mean KL of a slice that is over its margin; 0 if the view shows nothing wrong.
func (j *judge) worstExcess(view *compare.View) (worst float64) {
	for _, slice := range view.Slices {
		for _, divergence := range divergences(slice) {
			if _, fail := j.policy.Tolerance.margins(divergence.Noise); divergence.ObservedKL.Mean > fail && (covered(divergence) || slice == view.Slices[0]) {
				worst = max(worst, divergence.ObservedKL.Mean)
			}
		}
	}
	if worst == 0 {
		return view.Gross.WorstNats
	}
	return worst
}

// logitScale is the fit of the view that is furthest from stock.
func (j *judge) logitScale() (scale, fit float64) {
	var furthest float64
	for _, cell := range j.result.Cells {
		if view := mainView(cell); view != nil && cell.Comparison.ObservedKL.Mean > furthest {
			furthest, scale, fit = cell.Comparison.ObservedKL.Mean, view.LogitScale, view.LogitScaleFit
		}
	}
	return scale, fit
}
