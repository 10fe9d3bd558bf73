package gate

import (
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// tooLittleEvidence holds back a level unless its views hold enough to bound a difference. Identical results have
// no difference to bound.
func tooLittleEvidence(s subject) []ruling {
	if s.cell.Identical() || s.evidence().UsablePairs == 0 {
		return nil
	}
	var alternatives, prompts, uncertain int
	for _, view := range s.evidence().Views {
		if len(view.Slices) == 0 || !view.DecodesStocksTokens() {
			continue
		}
		whole := view.Slices[0]
		alternatives, prompts = max(alternatives, view.Alternatives), max(prompts, whole.All.ObservedKL.Units)
		if whole.Uncertain != nil {
			uncertain = max(uncertain, whole.Uncertain.ObservedKL.DistinctPositions)
		}
	}
	switch {
	case prompts < threshold.Prompts:
		return holdBack("amount", "only %s could be compared, and %d are needed. Add prompts.",
			prose.Plural(prompts, "distinct prompt"), threshold.Prompts)
	case alternatives < threshold.Alternatives:
		return holdBack("amount", "there are only %s a token, and %d are needed. Raise --top-logprobs.",
			prose.Plural(alternatives, "alternative"), threshold.Alternatives)
	case uncertain < threshold.UncertainPositions:
		return holdBack("amount", "stock was uncertain at only %s that could be compared, and %d are needed. "+
			"Raise --max-tokens or add open-ended prompts, as --suite default does.",
			prose.Plural(uncertain, "distinct position"), threshold.UncertainPositions)
	}
	return nil
}
