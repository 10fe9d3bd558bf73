// Package diagnosis says where a patch that has failed goes wrong. Every finding is worded here.
package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Finding has the fields of gate.Finding.
type Finding struct {
	Kind             string
	Summary          string
	MinConcurrency   *int
	MinContextTokens *int
	MinRequests      *int
	RequestIDs       []string

	ContextPeriod, ContextRemainder *int
	MinDecodedTokens                *int
	FromTokenID, ToTokenID          *int
}

// NamesATrigger says that the difference is confined in a way that a change of precision is not. That may well be
// confined to prefill or to decoding, whose kernels differ.
func (f Finding) NamesATrigger() bool {
	return !slices.Contains([]string{kindEverywhere, kindNoPattern, kindDecodeOnly, kindPrefillOnly}, f.Kind)
}

// Charges tell what the verdict holds against the patch, so that only that is explained.
type Charges struct {
	FailMargin func(*compare.Divergence) float64 // the mean KL above which a slice fails
	FaultFails func(*compare.Cell, compare.Fault) bool
	BandFails  func(*compare.Cell, *compare.View) bool // the view's band of token ids
	RaceFails  func(*compare.Cell) bool
	Fails      func(*compare.Cell) bool // by any rule
	// WorstAnswer is the mean KL of the worst single answer that is held against the patch; 0 if none is.
	WorstAnswer func(*compare.Cell, *compare.View) float64
	Judged      func(*compare.Divergence) *compare.ObservedKL // the KL that is held to the margin
	// SystematicLimit is the KL that may repeat in a view of twins.
	SystematicLimit func(*compare.View) float64
}

// The kinds of finding.
const (
	kindConcurrency   = "concurrency"
	kindBatchShape    = "batch_shape"
	kindTraffic       = "traffic"
	kindDecodeOnly    = "decode_only"
	kindPrefillOnly   = "prefill_only"
	kindContextLength = "context_length"
	kindContextPeriod = "context_period"
	kindDecodeDepth   = "decode_depth"
	kindTokenBand     = "token_band"
	kindPromptLength  = "prompt_length"
	kindCacheHit      = "cache_hit"
	kindSharedPrefix  = "shared_prefix"
	kindAfterRequests = "after_requests"
	kindLogitScale    = "logit_scale"
	kindRareRequests  = "rare_requests"
	kindUnrepeatable  = "unrepeatable"
	kindEverywhere    = "everywhere"
	kindAmbiguous     = "ambiguous"
	kindNoPattern     = "no_pattern"
	kindCrash         = "crash"
	kindNeedsCache    = "needs_cache"
	kindSmallestCase  = "smallest_case"
)

// faultNames gives each kind of fault the kind of its finding, and a phrase that follows "2 prompts".
var faultNames = map[compare.FaultKind]struct{ kind, phrase string }{
	compare.FaultError:     {"request_errors", "failed"},
	compare.FaultShort:     {"ended_short", "ended short of the fixed length"},
	compare.FaultInvalid:   {"invalid_logprobs", "got invalid logprobs"},
	compare.FaultConstant:  {"constant_logprobs", "got constant logprobs"},
	compare.FaultNotGreedy: {"not_greedy", "got a greedy token that was not the best"},
	compare.FaultText:      {"wrong_text", "got another text for the same tokens"},
	compare.FaultUnparsed:  {"unparsed_output", "got an answer that the server could not parse"},
	compare.FaultField:     {"other_field", "got the same tokens in other fields"},
	compare.FaultFinish:    {"finish_reason", "got another finish reason for the same answer"},
	compare.FaultStop:      {"stop_strings", "ran past a stop string"},
	compare.FaultMalformed: {"malformed_output", "got output that does not parse or fit its schema"},
	compare.FaultGrammar:   {"other_grammar", "got an answer under another grammar"},
	compare.FaultPrompt:    {"other_prompt", "got another count of prompt tokens than stock's"},
}

// FaultPhrase says what happened to the prompts that have a fault.
func FaultPhrase(kind compare.FaultKind) string { return faultNames[kind].phrase }

const mostRequestIDs = 16

// Explain says where a patch whose numerics differ goes wrong.
func Explain(whole *compare.Result, charges Charges) (findings []Finding) {
	if len(whole.Patched.Crashes) > 0 {
		findings = append(findings, crashFinding(whole))
	}
	result, inTraffic := partToExplain(whole, charges)
	for _, kind := range slices.Sorted(maps.Keys(faultNames)) {
		findings = append(findings, faultFinding(result, charges, kind)...)
	}
	if len(findings) == 0 {
		findings = bandFinding(result, charges) // it strikes wherever such a token is likely, which is no pattern
	}
	// Broken answers are left out of the KL, so a search for patterns would find the gaps that they leave.
	if len(findings) == 0 {
		findings = patternFindings(result, charges)
	}
	// Rounding blurs a fault of its own size in every other view, and adds nothing to what repeats in twins.
	if findings[0].Kind == kindNoPattern {
		if sharper := twinFindings(result, charges); len(sharper) > 0 {
			findings = sharper
		}
	}
	// A fault that depends on the batch or on the server's age also sets runs apart, and that condition says more.
	if findings[0].Kind == kindNoPattern && slices.ContainsFunc(result.Cells, charges.RaceFails) {
		findings[0].Kind = kindUnrepeatable
		findings[0].Summary = "It strikes single decoded tokens, and other ones when the same request is sent again."
	}
	if inTraffic != nil { // "everywhere" would speak for the cells that were not searched
		findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Kind == kindEverywhere })
	}
	return append(inTraffic, findings...)
}

// partToExplain keeps the open loops apart from the rest, since their concurrency varies and would blur a pattern in
// that. They are searched only if no other cell fails, and that is a finding in itself.
func partToExplain(result *compare.Result, charges Charges) (*compare.Result, []Finding) {
	closed, open := *result, *result
	closed.Cells, open.Cells = nil, nil
	var names []string
	most := 0
	for _, cell := range result.Cells {
		if !cell.OpenLoop {
			closed.Cells = append(closed.Cells, cell)
		} else if charges.Fails(cell) {
			open.Cells, names = append(open.Cells, cell), append(names, cell.Name())
			most = max(most, *cmp.Or(cell.Patched.PeakConcurrency, new(0)))
		}
	}
	if len(open.Cells) == 0 || slices.ContainsFunc(closed.Cells, charges.Fails) {
		return &closed, nil
	}
	summary := "It was seen to fail only at " + prose.List(names) + ", where prompts join a running batch at any moment"
	if most > 0 {
		summary += fmt.Sprintf(", and up to %s generated at once", prose.Plural(most, "request"))
	}
	return &open, []Finding{{Kind: kindTraffic, Summary: summary + ".", RequestIDs: []string{}}}
}

// bandFinding names a range of token ids that is off while the rest are not.
func bandFinding(result *compare.Result, charges Charges) []Finding {
	var widest *compare.TokenBand
	for _, cell := range result.Cells {
		for _, view := range lookup.Views(cell) {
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
	return []Finding{{
		Kind: kindTokenBand, FromTokenID: &widest.FromID, ToTokenID: &widest.ToID, RequestIDs: []string{},
		Summary: fmt.Sprintf("Only for token ids from about %d to %d: of the %d there that stock lists, %d are "+
			"missing or far off, against %d of %d elsewhere.",
			widest.FromID, widest.ToID, widest.Listed, widest.Off, widest.OffOutside, widest.ListedOutside),
	}}
}

func crashFinding(result *compare.Result) Finding {
	finding := Finding{Kind: kindCrash, RequestIDs: []string{}}
	finding.Summary = "The patched server went down outside the timed runs."
	for _, cell := range result.Cells {
		if failures := cell.Patched.Failures; len(failures) > 0 {
			finding.Summary = "The patched server went down at " + cell.Name() + "."
			finding.RequestIDs = []string{failures[0].Request}
		}
	}
	return finding
}

func faultFinding(result *compare.Result, charges Charges, kind compare.FaultKind) []Finding {
	finding := Finding{Kind: faultNames[kind].kind}
	var affected, clean []int
	for _, cell := range result.Cells {
		if lookup.Evidence(cell) == nil {
			continue
		}
		faults := cell.Comparison.Evidence.Faults
		switch i := slices.IndexFunc(faults, func(fault compare.Fault) bool { return fault.Kind == kind }); {
		case i >= 0 && charges.FaultFails(cell, faults[i]):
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
	if result.Cells[0].OpenLoop {
		finding.Summary = fmt.Sprintf("Requests %s under that traffic.", FaultPhrase(kind))
		return []Finding{finding}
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
	return []Finding{finding}
}
