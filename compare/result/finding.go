package result

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
)

// Finding says where a patch goes wrong, as far as the data shows.
type Finding struct {
	Kind             string   `json:"kind"`
	Summary          string   `json:"summary"`
	MinConcurrency   *int     `json:"min_concurrency,omitempty"`
	MinContextTokens *int     `json:"min_context_tokens,omitempty"`
	MinRequests      *int     `json:"min_requests,omitempty"` // that the server must have been sent before
	RequestIDs       []string `json:"request_ids"`

	ContextPeriod    *int `json:"context_period,omitempty"`     // the context length modulo this
	ContextRemainder *int `json:"context_remainder,omitempty"`  // is this
	MinDecodedTokens *int `json:"min_decoded_tokens,omitempty"` // in one request
	FromTokenID      *int `json:"from_token_id,omitempty"`
	ToTokenID        *int `json:"to_token_id,omitempty"` // inclusive
}

// The kinds of finding.
const (
	FindingConcurrency   = "concurrency"
	FindingBatchShape    = "batch_shape"
	FindingImages        = "images"
	FindingAdapters      = "adapters"
	FindingTraffic       = "traffic"
	FindingDecodeOnly    = "decode_only"
	FindingPrefillOnly   = "prefill_only"
	FindingContextLength = "context_length"
	FindingContextPeriod = "context_period"
	FindingDecodeDepth   = "decode_depth"
	FindingTokenBand     = "token_band"
	FindingPromptLength  = "prompt_length"
	FindingSomeLengths   = "some_lengths"
	FindingCacheHit      = "cache_hit"
	FindingSharedPrefix  = "shared_prefix"
	FindingAfterRequests = "after_requests"
	FindingLogitScale    = "logit_scale"
	FindingRareRequests  = "rare_requests"
	FindingUnrepeatable  = "unrepeatable"
	FindingEverywhere    = "everywhere"
	FindingAmbiguous     = "ambiguous"
	FindingNoPattern     = "no_pattern"
	FindingCrash         = "crash"
	FindingNeedsCache    = "needs_cache"
	FindingSmallestCase  = "smallest_case"
	FindingLeftGPU       = "left_gpu"
)

// NamesATrigger says that the difference is confined in a way that a change of precision is not. That may well be
// confined to prefill or to decoding, whose kernels differ.
func (f Finding) NamesATrigger() bool {
	return !slices.Contains([]string{FindingEverywhere, FindingNoPattern, FindingDecodeOnly, FindingPrefillOnly}, f.Kind)
}

// Narrowed is what was learnt by sending a failed patch smaller and smaller workloads, as `inferpair locate` does.
type Narrowed struct {
	MinConcurrency int  `json:"min_concurrency,omitempty"` // the lowest that was seen to fail; 0 if not searched
	LowerPasses    bool `json:"lower_passes,omitempty"`    // the one below it passed, and was not merely inconclusive
	NeedsCache     bool `json:"needs_cache,omitempty"`     // the same requests pass when they are sent cold
	MinTokens      int  `json:"min_tokens,omitempty"`      // the context at which the fault sets in; 0 if none was found
	OfPrompt       bool `json:"of_prompt,omitempty"`       // the prompt alone must be that long
	// LongerUntried says that the lengths just past MinTokens could not be checked.
	LongerUntried bool     `json:"longer_untried,omitempty"`
	Lengths       *Lengths `json:"lengths,omitempty"` // set instead if some longer prompts pass

	Case        string   `json:"case"`                  // the smallest failing case, in words that follow "it has"
	RequestIDs  []string `json:"request_ids"`           // of that case
	Unconfirmed string   `json:"unconfirmed,omitempty"` // why it did not fail again when replayed; empty if it did
}

// Lengths are those of the prompts that were tried on a fault which strikes only some.
type Lengths struct {
	Failing []int `json:"failing"`
	Passing []int `json:"passing"`
	// Period is 0 if none fits. Remainders are of the context at which it strikes, or of the prompt if that is at once.
	Period     int   `json:"period,omitempty"`
	Remainders []int `json:"remainders,omitempty"`
	OfPrompt   bool  `json:"of_prompt,omitempty"`
}

func (l *Lengths) finding() Finding {
	tried := fmt.Sprintf("prompts of %s tokens fail, and of %s do not.",
		prose.Numbers(l.Failing), prose.Numbers(l.Passing))
	if l.Period == 0 {
		summary := "It strikes some lengths only, in no period that was found: " + tried
		return Finding{Kind: FindingSomeLengths, Summary: summary}
	}
	finding, what := Finding{Kind: FindingContextPeriod, ContextPeriod: &l.Period}, "context"
	if l.OfPrompt {
		what = "prompt"
	}
	if len(l.Remainders) == 1 {
		finding.ContextRemainder = &l.Remainders[0]
	}
	finding.Summary = fmt.Sprintf("It comes again every %d tokens, and was seen where the %s's length leaves %s: %s",
		l.Period, what, prose.Numbers(l.Remainders), tried)
	return finding
}

// Narrow adds what a search has learnt to the verdict's findings, in place of those that it settles.
func (v *Verdict) Narrow(n Narrowed) {
	var found []Finding
	if n.MinConcurrency > 1 {
		lower := "are inconclusive"
		if n.LowerPasses {
			lower = "pass"
		}
		found = append(found, Finding{Kind: FindingConcurrency, MinConcurrency: &n.MinConcurrency, Summary: fmt.Sprintf(
			"The lowest concurrency seen to fail is %d; at %d the same requests %s.",
			n.MinConcurrency, n.MinConcurrency-1, lower)})
	}
	if n.NeedsCache {
		const summary = "It needs the prefix cache: the same requests pass when sent cold."
		found = append(found, Finding{Kind: FindingNeedsCache, Summary: summary})
	}
	if n.MinTokens > 0 {
		kind, what := FindingContextLength, "context"
		if n.OfPrompt {
			kind, what = FindingPromptLength, "prompt"
		}
		summary := "It sets in at a %s of exactly %s: with one token less it does not show, and with more it does."
		if n.LongerUntried {
			summary = "It shows at a %s of %s, and not with one token less. Longer ones could not be checked."
		}
		summary = fmt.Sprintf(summary, what, prose.Plural(n.MinTokens, "token"))
		found = append(found, Finding{Kind: kind, MinContextTokens: &n.MinTokens, Summary: summary})
	}
	if n.Lengths != nil {
		found = append(found, n.Lengths.finding())
	}
	summary := fmt.Sprintf("The smallest failing case found has %s. It failed again when replayed.", n.Case)
	if n.Unconfirmed != "" {
		summary = fmt.Sprintf("The smallest case that was seen to fail has %s. It is not confirmed: %s.",
			n.Case, n.Unconfirmed)
	}
	found = append(found, Finding{Kind: FindingSmallestCase, Summary: summary})
	for i := range found {
		found[i].RequestIDs = n.RequestIDs
	}
	settled := func(f Finding) bool {
		byLength := (n.MinTokens > 0 || n.Lengths != nil) && (f.MinContextTokens != nil || f.Kind == FindingAmbiguous)
		return byLength || slices.ContainsFunc(found, func(other Finding) bool { return other.Kind == f.Kind })
	}
	v.Findings = append(slices.DeleteFunc(slices.Clone(v.Findings), settled), found...)
}
