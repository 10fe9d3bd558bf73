package gate

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// repeatedJump fails a position at which every twin has the same jump. A flip between experts, or a race, is in one
// twin.
func repeatedJump(s subject) (rulings []ruling) {
	for _, answer := range s.view.Traces {
		if answer.RepeatedJump == 0 || s.policy.Tolerance.exact() || referenceOverrules(s) {
			continue
		}
		if _, margin := s.policy.Tolerance.margins(s.view.Whole()); answer.RepeatedJump >
			max(threshold.GrossPerFloor*margin, threshold.SpikeKL) {
			why := say("the servers disagree strongly at one position of request %q, by a KL of %s nats "+
				"or more in each of its twins, so rounding is not the cause.", answer.Request,
				prose.Nats(answer.RepeatedJump))
			rulings = append(rulings, ruling{topic: "gross", weight: answer.RepeatedJump, status: result.Fail, why: why})
		}
	}
	return rulings
}

// grossEvents catches rare corruption of single positions, which a mean would hide.
func grossEvents(s subject) []ruling {
	gross := s.view.Gross
	if len(gross.Requests) == 0 || gross.WorstNats <= threshold.GrossPerFloor*s.policy.Tolerance.floor {
		return nil
	}
	unexplained := unexplainedGross(s.view)
	if referenceOverrules(s) {
		// The patch passes for being as near to the reference as stock is, so where the sides differ, stock may be the
		// one that is wrong. Events that are not far beyond stock's own worst against the reference are excused.
		reference := s.cell.Comparison.Reference
		unexplained = slices.DeleteFunc(unexplained, func(answer *result.Trace) bool {
			if answer.Gross.KL == 0 {
				return answer.Gross.Nats <= threshold.NoiseFactor*reference.StockWorstNats
			}
			return answer.Gross.KL <= threshold.NoiseFactor*reference.StockWorstKL
		})
		if len(unexplained) == 0 {
			return nil
		}
	}
	status, recurs, againstStock := weighGross(s, unexplained)
	// An event that vanishes in its twins is excused as a flip, but a race vanishes too. What tells them
	// apart is that a race also makes the patched side's runs differ from each other, while stock's do not.
	if status == result.Pass && gross.StockWorstNats == 0 && onlyStockRepeats(s.evidence()) {
		status = result.Inconclusive
		againstStock = "stock shows none and repeats itself exactly, and the patched server does not. That may be a race."
	}
	if status == result.Pass {
		return nil
	}
	example := "request " + strconv.Quote(gross.Requests[0])
	if len(gross.Requests) > 1 {
		example = "such as " + example
	}
	why := say("%s a position where the servers disagree strongly, by up to %.1f nats (%s, %s); %s",
		prose.Have(len(gross.Requests), "prompt"), gross.WorstNats, s.view.Name.How(), example, againstStock)
	doubts := doubtsOn(s, s.view, unexplained...)
	// A deterministic server repeats a harmless flip in every run, and stock may have had none by luck. So a failure
	// for recurring is provisional until twins have reached the position.
	return []ruling{{
		topic: "gross", weight: float64(len(gross.Requests)), status: status, why: why,
		unconfirmed: recurs && len(doubts) > 0, doubts: doubts,
	}}
}

// unexplainedGross leaves out the answers whose gross event is a flip like stock's own: not in their twins, and of a
// size that stock's spikes make likely. Only their rate counts.
func unexplainedGross(view *result.View) (answers []*result.Trace) {
	for i, answer := range view.Traces {
		if event := answer.Gross; event != nil && (!vanishes(&answer) || !view.Gross.StockHasSpikes() ||
			event.KL > threshold.SpikeOverStock*view.Gross.StockWorstKL || event.Nats > threshold.GrossBeyondDoubt) {
			answers = append(answers, &view.Traces[i])
		}
	}
	return answers
}

// vanishes says that twins have scored an answer's gross event, and that little of it repeats.
func vanishes(answer *result.Trace) bool {
	repeated, known := repeatedAt(answer, answer.Gross.Position)
	return known && repeated < answer.Gross.KL/threshold.NoiseFactor
}

// weighGross sets the patched side's gross events against stock's own. Recurs marks a failure for recurring alone.
func weighGross(s subject, unexplained []*result.Trace) (status result.Status, recurs bool, againstStock remark) {
	gross := s.view.Gross
	var worst, worstRecurring float64
	for _, answer := range unexplained {
		// A deterministic server also repeats a harmless switch between experts in every run. So an event does not count
		// as recurring if it vanishes in its twins, or is the only one of a view that has no twins.
		mayBeFlip := vanishes(answer) || len(gross.Requests) == 1 && s.view.OnOwnTokens()
		if worst = max(worst, answer.Gross.Nats); slices.Contains(gross.Recurring, answer.Request) && !mayBeFlip {
			worstRecurring = max(worstRecurring, cmp.Or(answer.Gross.KL, answer.Gross.Nats))
		}
	}
	stockHasNone, huge := gross.StockWorstNats == 0, worst > threshold.GrossBeyondDoubt
	switch {
	case gross.StockPrompts == nil && !huge && len(gross.Recurring) == 0:
		return result.Inconclusive, false, "stock was not repeated, so its own rate is unknown. Use --runs 2 or more."
	case stockHasNone && worstRecurring > threshold.SpikeOverStock*gross.StockWorstKL:
		return result.Fail, true, "it happens again in other runs, and never in stock against itself."
	case stockHasNone && huge:
		return result.Fail, false, "that never happens in stock against itself."
	case gross.StockPrompts == nil:
		return result.Inconclusive, false, "stock was not repeated at this level. Use --runs 2 or more."
	}
	chance := s.chanceOfEvents(gross.MatchedPrompts, *gross.StockPrompts, gross.StockAnswers)
	moreOften := gross.MatchedPrompts > *gross.StockPrompts || *gross.StockPrompts == 0
	switch {
	case chance < threshold.Chance:
		return result.Fail, false, say("stock against itself has %d, too few for chance to explain.", *gross.StockPrompts)
	case len(unexplained) == 0:
		moreOften = chance < threshold.GrossDoubt
	case stockHasNone:
		return result.Inconclusive, false,
			"stock shows none, but one such flip can be chance. More prompts would show whether it is."
	case huge && worst > threshold.NoiseFactor*gross.StockWorstNats:
		return result.Inconclusive, false,
			orChance(result.Inconclusive, "stock's worst against itself is %.1f nats.", gross.StockWorstNats)
	}
	switch {
	case !moreOften:
		return result.Pass, false, ""
	case stockHasNone:
		return result.Inconclusive, false, orChance(result.Inconclusive, "stock shows none.")
	}
	return result.Inconclusive, false, say("stock against itself has %d here and is not free of them. "+
		"More prompts would show whether the excess is real.", *gross.StockPrompts)
}
