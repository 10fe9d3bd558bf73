package diagnosis

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
)

// Narrowed has the fields of gate.Narrowed, which describes them.
type Narrowed struct {
	MinConcurrency int
	LowerPasses    bool
	NeedsCache     bool
	MinTokens      int
	OfPrompt       bool
	Case           string
	RequestIDs     []string
	Unconfirmed    string
}

// Findings puts what a search has narrowed down in place of those findings of the run that it settles.
func (n Narrowed) Findings(own []Finding) []Finding {
	var found []Finding
	if n.MinConcurrency > 1 {
		lower := "are inconclusive"
		if n.LowerPasses {
			lower = "pass"
		}
		found = append(found, Finding{Kind: kindConcurrency, MinConcurrency: &n.MinConcurrency, Summary: fmt.Sprintf(
			"The lowest concurrency seen to fail is %d; at %d the same requests %s.",
			n.MinConcurrency, n.MinConcurrency-1, lower)})
	}
	if n.NeedsCache {
		const summary = "It needs the prefix cache: the same requests pass when sent cold."
		found = append(found, Finding{Kind: kindNeedsCache, Summary: summary})
	}
	if n.MinTokens > 0 {
		kind, what := kindContextLength, "context"
		if n.OfPrompt {
			kind, what = kindPromptLength, "prompt"
		}
		found = append(found, Finding{Kind: kind, MinContextTokens: &n.MinTokens, Summary: fmt.Sprintf(
			"It sets in at a %s of exactly %s; with one token less it does not show.",
			what, prose.Plural(n.MinTokens, "token"))})
	}
	summary := fmt.Sprintf("The smallest failing case found has %s. It failed again when replayed.", n.Case)
	if n.Unconfirmed != "" {
		summary = fmt.Sprintf("The smallest case that was seen to fail has %s. It is not confirmed: %s.",
			n.Case, n.Unconfirmed)
	}
	found = append(found, Finding{Kind: kindSmallestCase, Summary: summary})
	for i := range found {
		found[i].RequestIDs = n.RequestIDs
	}
	settled := func(f Finding) bool {
		byLength := n.MinTokens > 0 && (f.MinContextTokens != nil || f.Kind == kindAmbiguous)
		return byLength || slices.ContainsFunc(found, func(other Finding) bool { return other.Kind == f.Kind })
	}
	return append(slices.DeleteFunc(slices.Clone(own), settled), found...)
}
