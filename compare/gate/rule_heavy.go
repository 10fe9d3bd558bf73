package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// heavyAnswer holds back a view in which one answer is over the margin on its own. It sees the few large positions
// that are too small to be gross and too scattered to be a stretch. It never fails a patch, because a harmless change
// of routing in a mixture of experts looks the same.
func heavyAnswer(s subject) (rulings []ruling) {
	if len(s.view.Slices) == 0 || s.policy.Tolerance.exact() {
		return nil
	}
	margin, stockKL := answerMargin(s, s.view), worstOfStock(s, s.view).totalKL
	for i := range s.view.Traces {
		answer := &s.view.Traces[i]
		limit := margin * float64(len(answer.KL)+threshold.AnswerAllowance)
		if answer.TotalKL > limit && beyondStock(answer.TotalKL, stockKL) {
			rulings = append(rulings, ruling{
				topic: answerTopic, weight: answer.TotalKL / limit, status: Inconclusive,
				why: heavy{answer, limit, stockKL}, doubts: doubtsOn(s, s.view, answer),
			})
		}
	}
	return rulings
}

type heavy struct {
	answer  *compare.Trace
	limit   float64
	stockKL *float64
}

func (h heavy) String() string {
	return fmt.Sprintf("the answer to request %q diverges by %s nats in all, where the margin allows %s; %s. "+
		"Add prompts to see whether it is a pattern.",
		h.answer.Request, prose.Nats(h.answer.TotalKL), prose.Nats(h.limit), stockAtWorst(h.stockKL))
}
