package gate

import (
	"cmp"
	"math"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// answerTopic is shared by the rules on single answers, which often see the same one. Their weight is the multiple
// of their limit.
const answerTopic = "answer"

// answerMargin is the unit of the limits on single answers. The worst of many noisy positions grows with the
// logarithm of their number, so the unit does too; otherwise adding prompts would count against a harmless patch.
func answerMargin(s subject, view *compare.View) float64 {
	_, margin := s.policy.Tolerance.margins(&view.Slices[0].All)
	evidence := s.evidence()
	tokens := float64((evidence.Prompts+evidence.AddedPrompts)*evidence.TokensGenerated) /
		float64(max(evidence.UsablePairs, 1))
	return margin * math.Log(max(tokens, threshold.AnswerLimitsUpTo)) / math.Log(threshold.AnswerLimitsUpTo)
}

// stockWorst are stock's largest events, against which the patched side's are weighed; nil where it was not repeated.
type stockWorst struct {
	sustainedKL, totalKL *float64
}

// worstOfStock takes them from stock against itself. Where only the reference lets a cell pass, the sides differ
// everywhere by stock's own errors, so its events against the reference count too.
func worstOfStock(s subject, view *compare.View) stockWorst {
	worst := stockWorst{view.StockSustainedKL, view.StockTotalKL}
	if !referenceOverrules(s) {
		return worst
	}
	reference := s.cell.Comparison.Reference
	atLeast := func(own *float64, least float64) *float64 { return new(max(*cmp.Or(own, &least), least)) }
	return stockWorst{
		atLeast(worst.sustainedKL, reference.StockSustainedKL), atLeast(worst.totalKL, reference.StockTotalKL),
	}
}

// beyondStock says that a figure is well over stock's worst against itself, which is nil if stock was not repeated.
func beyondStock(figure float64, stockWorst *float64) bool {
	return stockWorst == nil || figure > threshold.NoiseFactor**stockWorst
}

func stockAtWorst(kl *float64) string {
	if kl == nil {
		return "stock was not repeated"
	}
	return "stock's worst against itself is " + prose.Nats(*kl)
}
