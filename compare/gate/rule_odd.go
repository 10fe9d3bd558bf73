package gate

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// oddAnswers catches a fault that spoils a few answers, which every mean dilutes. It picks the answers that twins then
// go through, and it is all that sees such a fault where there are none.
func oddAnswers(s subject) []ruling {
	here := oddAnswersIn(s)
	if len(here) == 0 {
		return nil
	}
	// A rare fault spoils one answer here and another there, so the prompts of all levels count together.
	byPrompt := map[string]float64{}
	for _, level := range s.inPhase() {
		for _, odd := range oddAnswersIn(level) {
			byPrompt[odd.Request] = max(byPrompt[odd.Request], odd.smoothKL/odd.limit-1)
		}
	}
	var excess float64
	for _, over := range slices.Sorted(maps.Values(byPrompt))[max(len(byPrompt)-threshold.OddPrompts, 0):] {
		excess += over
	}
	// A token of the prompt that rounding sends to another expert spoils the whole answer. So where stock has such flips,
	// one prompt proves nothing, and a few mild ones that do not repeat are excused.
	main := s.cell.MainView()
	flips, many := main.Gross.StockHasSpikes(), excess > threshold.OddExcess
	var rulings []ruling
	for _, odd := range here {
		repeated, twinned := repeatedTotal(odd.Trace)
		odd.status, odd.prompts, odd.repeats = result.Inconclusive, len(byPrompt), twinned && repeated > odd.limit
		switch {
		case odd.repeats, many && (!flips || odd.prompts > 1) && !mayBeRounding(s, main.Whole().ObservedKL.Mean):
			odd.status = result.Fail
		case twinned && repeated < odd.TotalKL/threshold.NoiseFactor && flips && !many &&
			odd.prompts < threshold.OddPrompts && !onlyStockRepeats(s.evidence()):
			continue
		}
		rulings = append(rulings, ruling{
			topic: "answer", weight: odd.TotalKL / odd.limit, status: odd.status, why: odd, secondary: true,
			doubts: doubtsOn(s, odd.view, odd.Trace),
		})
	}
	return rulings
}

// oddAnswer is one whose total KL is over what the margin allows an answer of its length.
type oddAnswer struct {
	*result.Trace
	view            *result.View
	smoothKL, limit float64 // the total with its spikes cut down, and what is allowed
	stockKL         *float64

	status  result.Status
	prompts int  // of the phase that have such an answer
	repeats bool // in its twins
}

// oddAnswersKey is all of a subject that its odd answers depend on.
type oddAnswersKey struct {
	cell      *result.Cell
	tolerance Tolerance
	overruled bool // by the reference
}

func oddAnswersIn(s subject) []oddAnswer {
	main := s.cell.MainView()
	if main == nil || s.policy.Tolerance.exact() {
		return nil
	}
	key := oddAnswersKey{s.cell, s.policy.Tolerance, referenceOverrules(s)}
	found, known := s.oddAnswers[key]
	if known {
		return found
	}
	margin, stockKL := answerMargin(s, main), main.StockTotalKL
	if key.overruled { // the sides then differ everywhere by stock's own errors
		stockKL = new(max(stat.OrZero(stockKL), s.cell.Comparison.Reference.StockTotalKL))
	}
	for _, view := range s.cell.Views() {
		for i := range view.Traces {
			odd := oddAnswer{Trace: &view.Traces[i], view: view, stockKL: stockKL}
			scored := 0
			for _, kl := range odd.KL {
				if !math.IsNaN(float64(kl)) {
					odd.smoothKL, scored = odd.smoothKL+min(float64(kl), threshold.SpikeMargins*margin), scored+1
				}
			}
			odd.limit = margin * float64(scored+threshold.AnswerAllowance)
			if odd.TotalKL > odd.limit && (stockKL == nil || odd.TotalKL > threshold.NoiseFactor**stockKL) &&
				(odd.smoothKL > odd.limit || !main.Gross.StockHasSpikes()) {
				found = append(found, odd)
			}
		}
	}
	s.oddAnswers[key] = found
	return found
}

// answerMargin is the unit of the limit on single answers. The worst of many noisy positions grows with the
// logarithm of their number, so the unit does too; otherwise adding prompts would count against a harmless patch.
func answerMargin(s subject, view *result.View) float64 {
	_, margin := s.policy.Tolerance.margins(view.Whole())
	evidence := s.evidence()
	tokens := float64(evidence.Prompts*evidence.TokensGenerated) / float64(max(evidence.UsablePairs, 1))
	return margin * math.Log(max(tokens, threshold.AnswerLimitsUpTo)) / math.Log(threshold.AnswerLimitsUpTo)
}

func (o oddAnswer) String() string {
	stock := "stock was not repeated"
	if o.stockKL != nil {
		stock = "stock's worst against itself is " + prose.Nats(*o.stockKL)
	}
	text := fmt.Sprintf("the answer to request %q diverges by %s nats in all, where the margin allows %s; %s.",
		o.Request, prose.Nats(o.TotalKL), prose.Nats(o.limit), stock)
	switch {
	case o.repeats:
		return text + " Its twins have the same error."
	case o.prompts > 1:
		return text + fmt.Sprintf(" %d prompts have such an answer.", o.prompts)
	case o.status == result.Fail:
		return text
	}
	return text + " Add prompts to see whether it is a pattern."
}
