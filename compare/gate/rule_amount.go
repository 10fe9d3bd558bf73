package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// tooLittleEvidence holds back a level unless its views hold enough to bound a difference. Identical results have
// no difference to bound.
func tooLittleEvidence(s subject) []ruling {
	if identical(s.cell) || s.evidence().UsablePairs == 0 {
		return nil
	}
	var alternatives, prompts, uncertain int
	for _, view := range s.evidence().Views {
		if len(view.Slices) == 0 || !lookup.DecodesStocksTokens(view) {
			continue
		}
		whole := view.Slices[0]
		alternatives, prompts = max(alternatives, view.Alternatives), max(prompts, whole.All.ObservedKL.Units)
		if whole.Uncertain != nil {
			uncertain = max(uncertain, whole.Uncertain.ObservedKL.DistinctPositions)
		}
	}
	var why fmt.Stringer
	switch {
	case prompts < threshold.Prompts:
		why = fewPrompts(prompts)
	case alternatives < threshold.Alternatives:
		why = fewAlternatives(alternatives)
	case uncertain < threshold.UncertainPositions:
		why = fewUncertain(uncertain)
	default:
		return nil
	}
	return []ruling{{topic: "amount", status: Inconclusive, why: why}}
}

type (
	fewPrompts      int
	fewAlternatives int
	fewUncertain    int
)

func (n fewPrompts) String() string {
	return fmt.Sprintf("only %s could be compared, and %d are needed. Add prompts.",
		prose.Plural(int(n), "distinct prompt"), threshold.Prompts)
}

func (n fewAlternatives) String() string {
	return fmt.Sprintf("there are only %s a token, and %d are needed. Raise --top-logprobs.",
		prose.Plural(int(n), "alternative"), threshold.Alternatives)
}

func (n fewUncertain) String() string {
	return fmt.Sprintf("stock was uncertain at only %s that could be compared, and %d are needed. "+
		"Raise --max-tokens or add open-ended prompts, as --suite default does.",
		prose.Plural(int(n), "distinct position"), threshold.UncertainPositions)
}
