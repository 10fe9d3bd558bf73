package gate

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

// stretches catches a fault that spoils a few answers by a moderate amount. Every mean dilutes such a fault, and it
// has no gross event, but it shows as runs of positions that all diverge.
func stretches(s subject) []ruling {
	here := stretchesIn(s, lookup.Views(s.cell)...)
	if len(here) == 0 {
		return nil
	}
	// A rare fault spoils one answer here and another there, so the prompts of all levels count together.
	var inPhase []stretch
	for _, cell := range s.result.Cells {
		if cell.Phase == s.cell.Phase {
			inPhase = append(inPhase, stretchesIn(s.at(cell), lookup.Views(cell)...)...)
		}
	}
	seen := stretchesSeen{status: Inconclusive, stockKL: worstOfStock(s, lookup.MainView(s.cell)).sustainedKL}
	// A token of the prompt that went to another expert spoils the whole answer, so where stock has such flips,
	// one prompt proves nothing.
	main := lookup.MainView(s.cell)
	alone := main.Gross.StockWorstKL > threshold.SpikeKL && len(worstByPrompt(inPhase)) == 1
	if excess(here) > 0 && excess(inPhase) > threshold.StretchExcess && !alone &&
		!mayBeRounding(s, main.Slices[0].All.ObservedKL.Mean) {
		seen.status = Fail
	}
	seen.prompts = len(worstByPrompt(here))
	seen.worst = slices.MaxFunc(here, func(a, b stretch) int { return cmp.Compare(a.overLimit, b.overLimit) })
	var answers []*compare.Trace
	for _, stretch := range here {
		answers = append(answers, stretch.answer)
	}
	return []ruling{{
		topic: answerTopic, weight: seen.worst.overLimit, status: seen.status, why: seen, echo: true,
		doubts: doubtsOn(s, main, answers...),
	}}
}

// stretch is a run of positions in one answer, of which half reach kl.
type stretch struct {
	answer    *compare.Trace
	kl        float64
	overLimit float64 // kl as a multiple of what holds back a pass
}

// stretchesIn lists the stretches in some views of a cell that are large enough to hold back a pass.
func stretchesIn(s subject, views ...*compare.View) (found []stretch) {
	main := lookup.MainView(s.cell)
	if main == nil || s.policy.Tolerance.exact() {
		return nil
	}
	margin := answerMargin(s, main)
	shortLimit, wholeLimit := threshold.ShortStretchLimit*margin, threshold.WholeAnswerLimit*margin
	stockKL := worstOfStock(s, main).sustainedKL
	weigh := func(answer *compare.Trace, kl, limit float64) {
		if kl > limit && beyondStock(kl, stockKL) {
			found = append(found, stretch{answer, kl, kl / limit})
		}
	}
	for _, view := range views {
		for i := range view.Traces {
			answer := &view.Traces[i]
			weigh(answer, answer.SustainedKL, shortLimit)
			weigh(answer, typicalKL(answer, wholeLimit), wholeLimit)
		}
	}
	return found
}

// typicalKL is the highest KL that half of an answer's positions reach, or for a short answer a span's worth of them.
// It is 0 unless that many are over the limit, which spares nearly every answer the sorting.
func typicalKL(answer *compare.Trace, limit float64) float64 {
	needed, over := max((len(answer.KL)+1)/2, threshold.StretchSpan), 0
	for _, kl := range answer.KL {
		if float64(kl) > limit {
			over++
		}
	}
	if over < needed {
		return 0
	}
	return float64(slices.Sorted(slices.Values(answer.KL))[len(answer.KL)-needed]) // NaN sorts first
}

// excess is how far the worst few prompts go beyond what unlucky noise does. More prompts cannot raise it by their
// number alone, and the repeats of a prompt count once.
func excess(all []stretch) (sum float64) {
	worst := worstByPrompt(all)
	for _, overLimit := range worst[max(len(worst)-threshold.StretchPrompts, 0):] {
		sum += max(overLimit-threshold.StretchLuck, 0)
	}
	return sum
}

// worstByPrompt has each prompt's largest overLimit, in rising order. An added prompt counts as its parent, since
// whatever spoilt the parent's tokens is in both.
func worstByPrompt(all []stretch) []float64 {
	worst := map[string]float64{}
	for _, stretch := range all {
		prompt := cmp.Or(stretch.answer.Parent, stretch.answer.Request)
		worst[prompt] = max(worst[prompt], stretch.overLimit)
	}
	return slices.Sorted(maps.Values(worst))
}

type stretchesSeen struct {
	prompts int
	worst   stretch
	stockKL *float64
	status  Status
}

func (s stretchesSeen) String() string {
	who := fmt.Sprintf("%d prompts, such as request %q, have", s.prompts, s.worst.answer.Request)
	if s.prompts == 1 {
		who = fmt.Sprintf("request %q alone has", s.worst.answer.Request)
	}
	text := fmt.Sprintf("%s a stretch of tokens that keeps diverging, by up to %s nats a token; %s.",
		who, prose.Nats(s.worst.kl), stockAtWorst(s.stockKL))
	switch {
	case s.status == Fail:
		return text
	case s.prompts < threshold.StretchPrompts:
		return text + " More prompts would show whether it recurs."
	}
	return text + " A small fault does that, and so does rounding noise that is near the margin."
}
