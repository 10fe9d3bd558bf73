// Package diagnosis says where a patch that has failed goes wrong.
package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// Charges tell what the verdict holds against the patch, so that only that is explained.
type Charges struct {
	FailMargin func(*result.Divergence) float64 // the mean KL above which a slice fails
	FaultFails func(*result.Cell, result.Fault) bool
	BandFails  func(*result.Cell, *result.View) bool // the view's band of token ids
	RaceFails  func(*result.Cell) bool
	Fails      func(*result.Cell) bool // by any rule
	// WorstAnswer is the mean KL of the worst single answer that is held against the patch; 0 if none is.
	WorstAnswer func(*result.Cell, *result.View) float64
	Judged      func(*result.Divergence) *result.ObservedKL // the KL that is held to the margin
	// SystematicLimit is the KL that may repeat in a view of twins.
	SystematicLimit func(*result.View) float64
}

// faultNames gives each kind of fault the kind of its finding, and a phrase that follows "2 prompts".
var faultNames = map[result.FaultKind]struct{ kind, phrase string }{
	result.FaultError:     {"request_errors", "failed"},
	result.FaultShort:     {"ended_short", "ended short of the fixed length"},
	result.FaultInvalid:   {"invalid_logprobs", "got invalid logprobs"},
	result.FaultConstant:  {"constant_logprobs", "got constant logprobs"},
	result.FaultNotGreedy: {"not_greedy", "got a greedy token that was not the best"},
	result.FaultText:      {"wrong_text", "got another text for the same tokens"},
	result.FaultUnparsed:  {"unparsed_output", "got an answer that the server could not parse"},
	result.FaultField:     {"other_field", "got the same tokens in other fields"},
	result.FaultFinish:    {"finish_reason", "got another finish reason for the same answer"},
	result.FaultStop:      {"stop_strings", "ran past a stop string"},
	result.FaultMalformed: {"malformed_output", "got output that does not parse or fit its schema"},
	result.FaultGrammar:   {"other_grammar", "got an answer under another grammar"},
	result.FaultPrompt:    {"other_prompt", "got another count of prompt tokens than stock's"},
}

// FaultPhrase says what happened to the prompts that have a fault.
func FaultPhrase(kind result.FaultKind) string { return faultNames[kind].phrase }

const mostRequestIDs = 16

// Explain says where a patch whose numerics differ goes wrong.
func Explain(whole *result.Result, charges Charges) (findings []result.Finding) {
	if len(whole.Patched.Crashes) > 0 {
		findings = append(findings, crashFinding(whole))
	}
	whole, confined := withoutFitted(whole, charges)
	measured, inTraffic := partToExplain(whole, charges)
	if confined != nil && inTraffic == nil {
		return append(findings, confined...)
	}
	for _, kind := range slices.Sorted(maps.Keys(faultNames)) {
		findings = append(findings, faultFinding(measured, charges, kind)...)
	}
	if len(findings) == 0 {
		findings = bandFinding(measured, charges) // it strikes wherever such a token is likely, which is no pattern
	}
	// Broken answers are left out of the KL, so a search for patterns would find the gaps that they leave.
	if len(findings) == 0 {
		findings = patternFindings(measured, charges)
	}
	// Rounding blurs a fault of its own size in every other view, and adds nothing to what repeats in twins.
	if findings[0].Kind == result.FindingNoPattern {
		if sharper := twinFindings(measured, charges); len(sharper) > 0 {
			findings = sharper
		}
	}
	// A fault that depends on the batch or on the server's age also sets runs apart, and that condition says more.
	if findings[0].Kind == result.FindingNoPattern && slices.ContainsFunc(measured.Cells, charges.RaceFails) {
		findings[0].Kind = result.FindingUnrepeatable
		findings[0].Summary = "It strikes single decoded tokens, and other ones when the same request is sent again."
	}
	if inTraffic != nil { // "everywhere" would speak for the cells that were not searched
		findings = slices.DeleteFunc(findings, func(f result.Finding) bool { return f.Kind == result.FindingEverywhere })
	}
	return append(inTraffic, findings...)
}

// withoutFitted leaves out the phases of images and of adapters. Where only they fail, that is the finding. The mixed
// phase varies much at once, so it is searched only if the plainer ones pass.
func withoutFitted(measured *result.Result, charges Charges) (_ *result.Result, confined []result.Finding) {
	rest := *measured
	rest.Cells = slices.DeleteFunc(slices.Clone(measured.Cells), (*result.Cell).Fitted)
	for _, cell := range measured.Cells {
		switch {
		case !cell.Fitted() || !charges.Fails(cell):
		case slices.ContainsFunc(rest.Cells, charges.Fails):
			return &rest, nil
		case cell.Phase == record.MixedPhase:
			rest.Cells = append(rest.Cells, cell)
		case cell.Evidence().Media > 0:
			confined = append(confined, confinedTo(cell, result.FindingImages, "Only in prompts with images."))
		default:
			confined = append(confined, confinedTo(cell, result.FindingAdapters, "Only where requests name adapters."))
		}
	}
	return &rest, confined
}

func confinedTo(cell *result.Cell, kind, summary string) result.Finding {
	finding := result.Finding{Kind: kind, Summary: summary, RequestIDs: []string{}}
	worstFirst := func(a, b result.Trace) int { return cmp.Compare(b.TotalKL, a.TotalKL) }
	traces := cmp.Or(cell.MainView(), &result.View{}).Traces
	for _, trace := range slices.SortedStableFunc(slices.Values(traces), worstFirst) {
		ids := finding.RequestIDs
		if trace.TotalKL > 0 && len(ids) < mostRequestIDs && !slices.Contains(ids, trace.Request) {
			finding.RequestIDs = append(ids, trace.Request)
		}
	}
	return finding
}

// partToExplain keeps the open loops apart from the rest, since their concurrency varies and would blur a pattern in
// that. They are searched only if no other cell fails, and that is a finding in itself.
func partToExplain(measured *result.Result, charges Charges) (*result.Result, []result.Finding) {
	closed, open := *measured, *measured
	closed.Cells, open.Cells = nil, nil
	var names []string
	most := 0
	for _, cell := range measured.Cells {
		if !cell.OpenLoop {
			closed.Cells = append(closed.Cells, cell)
		} else if charges.Fails(cell) {
			open.Cells, names = append(open.Cells, cell), append(names, cell.Name())
			most = max(most, stat.OrZero(cell.Patched.PeakConcurrency))
		}
	}
	if len(open.Cells) == 0 || slices.ContainsFunc(closed.Cells, charges.Fails) {
		return &closed, nil
	}
	summary := "It was seen to fail only at " + prose.List(names) + ", where prompts join a running batch at any moment"
	if most > 0 {
		summary += fmt.Sprintf(", and up to %s generated at once", prose.Plural(most, "request"))
	}
	return &open, []result.Finding{{Kind: result.FindingTraffic, Summary: summary + ".", RequestIDs: []string{}}}
}

// bandFinding names a range of token ids that is off while the rest are not.
func bandFinding(measured *result.Result, charges Charges) []result.Finding {
	var widest *result.TokenBand
	for _, cell := range measured.Cells {
		for _, view := range cell.Views() {
			if !charges.BandFails(cell, view) {
				continue
			}
			band := view.TokenBand
			if band.Listed > band.ListedOutside ||
				float64(band.OffOutside) > threshold.RareShare*float64(band.ListedOutside) {
				return nil // so much is off that the band is only where it is thickest
			}
			if widest == nil || band.Off > widest.Off {
				widest = band
			}
		}
	}
	if widest == nil {
		return nil
	}
	return []result.Finding{{
		Kind: result.FindingTokenBand, FromTokenID: &widest.FromID, ToTokenID: &widest.ToID, RequestIDs: []string{},
		Summary: fmt.Sprintf("Only for token ids from about %d to %d: of the %d there that stock lists, %d are "+
			"missing or far off, against %d of %d elsewhere.",
			widest.FromID, widest.ToID, widest.Listed, widest.Off, widest.OffOutside, widest.ListedOutside),
	}}
}

func crashFinding(measured *result.Result) result.Finding {
	finding := result.Finding{Kind: result.FindingCrash, RequestIDs: []string{}}
	finding.Summary = "The patched server went down outside the timed runs."
	for _, cell := range measured.Cells {
		if failures := cell.Patched.Failures; len(failures) > 0 {
			finding.Summary = "The patched server went down at " + cell.Name() + "."
			finding.RequestIDs = []string{failures[0].Request}
		}
	}
	return finding
}

func faultFinding(measured *result.Result, charges Charges, kind result.FaultKind) []result.Finding {
	finding := result.Finding{Kind: faultNames[kind].kind}
	var affected, clean []int
	for _, cell := range measured.Cells {
		if cell.Evidence() == nil {
			continue
		}
		faults := cell.Evidence().Faults
		switch i := slices.IndexFunc(faults, func(fault result.Fault) bool { return fault.Kind == kind }); {
		case i >= 0 && charges.FaultFails(cell, faults[i]):
			affected = append(affected, cell.Level)
			for _, id := range faults[i].PatchedOnly {
				if !slices.Contains(finding.RequestIDs, id) && len(finding.RequestIDs) < mostRequestIDs {
					finding.RequestIDs = append(finding.RequestIDs, id)
				}
			}
		case i < 0 && cell.Evidence().UsablePairs > 0:
			clean = append(clean, cell.Level)
		}
	}
	if len(affected) == 0 {
		return nil
	}
	if measured.Cells[0].OpenLoop {
		finding.Summary = fmt.Sprintf("Requests %s under that traffic.", FaultPhrase(kind))
		return []result.Finding{finding}
	}
	finding.Summary = fmt.Sprintf("Requests %s at concurrency %s", FaultPhrase(kind), prose.Numbers(affected))
	clean = slices.DeleteFunc(clean, func(level int) bool { return slices.Contains(affected, level) })
	if len(clean) > 0 {
		finding.Summary += ", and none did at " + prose.Numbers(clean)
		if lowest := slices.Min(affected); slices.Max(clean) < lowest {
			finding.MinConcurrency = &lowest
		}
	}
	finding.Summary += "."
	return []result.Finding{finding}
}
