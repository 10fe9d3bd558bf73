package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// repeatedJump fails a position at which every twin has the same jump. A flip between experts, or a race, is in one
// twin.
func repeatedJump(s subject) (rulings []ruling) {
	for _, answer := range s.view.Traces {
		if answer.RepeatedJump == 0 || s.policy.Tolerance.exact() || referenceOverrules(s) {
			continue
		}
		if _, margin := s.policy.Tolerance.margins(&s.view.Slices[0].All); answer.RepeatedJump >
			max(threshold.GrossPerFloor*margin, threshold.SpikeKL) {
			why := remark(fmt.Sprintf("the servers disagree strongly at one position of request %q, by a KL of %s nats "+
				"or more in each of its twins, so rounding is not the cause.", answer.Request,
				prose.Nats(answer.RepeatedJump)))
			rulings = append(rulings, ruling{topic: "gross", weight: answer.RepeatedJump, status: Fail, why: why})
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
	evidence, unexplained := s.evidence(), unexplainedGross(s.view)
	if referenceOverrules(s) {
		// The patch passes for being as near to the reference as stock is, so where the sides differ, stock may be the
		// one that is wrong. Events that are not far beyond stock's own worst against the reference are excused.
		reference := s.cell.Comparison.Reference
		unexplained = slices.DeleteFunc(unexplained, func(answer *compare.Trace) bool {
			if answer.Gross.KL == 0 {
				return answer.Gross.Nats <= threshold.NoiseFactor*reference.StockWorstNats
			}
			return answer.Gross.KL <= threshold.NoiseFactor*reference.StockWorstKL
		})
		if len(unexplained) == 0 {
			return nil
		}
	}
	status, ground := weighGross(s, unexplained)
	// An event that vanishes in its twins is excused as a flip, but a race vanishes too. What tells them
	// apart is that a race also makes the patched side's runs differ from each other, while stock's do not.
	if status == Pass && gross.StockWorstNats == 0 && onlyStockRepeats(evidence) {
		status, ground = Inconclusive, unsteady
	}
	if status == Pass {
		return nil
	}
	doubts := doubtsOn(s, s.view, unexplained...)
	// A deterministic server repeats a harmless flip in every run, and stock may have had none by luck. So a failure
	// for recurring is provisional until twins have reached the position.
	unconfirmed := ground == recurring && len(doubts) > 0
	return []ruling{{
		topic: "gross", weight: float64(len(gross.Requests)), status: status, why: grossSeen{s.view, ground},
		unconfirmed: unconfirmed, doubts: doubts,
	}}
}

// unexplainedGross leaves out the answers whose gross event is a flip like stock's own: not in their twins, and of a
// size that stock's spikes make likely. Only their rate counts.
func unexplainedGross(view *compare.View) (answers []*compare.Trace) {
	stockWorst := view.Gross.StockWorstKL
	for i, answer := range view.Traces {
		if event := answer.Gross; event != nil && (!vanishes(&answer) || stockWorst <= threshold.SpikeKL ||
			event.KL > threshold.SpikeOverStock*stockWorst || event.Nats > threshold.GrossBeyondDoubt) {
			answers = append(answers, &view.Traces[i])
		}
	}
	return answers
}

// vanishes says that twins have scored an answer's gross event, and that little of it repeats.
func vanishes(answer *compare.Trace) bool {
	repeated, known := repeatedAt(answer, answer.Gross.Position)
	return known && repeated < answer.Gross.KL/threshold.NoiseFactor
}

// grossGround is how the patched side's gross events stand to stock's own.
type grossGround int

const (
	likeStock grossGround = iota
	stockNeverRepeated
	stockNotRepeatedHere
	recurring
	beyondDoubt
	farMoreOften
	seenOnce
	farLarger
	moreOften
	unsteady
)

func weighGross(s subject, unexplained []*compare.Trace) (Status, grossGround) {
	gross := s.view.Gross
	var worst, worstRecurring float64
	for _, answer := range unexplained {
		// A deterministic server also repeats a harmless switch between experts in every run. So an event does not count
		// as recurring if it vanishes in its twins, or is the only one of a view that has no twins.
		mayBeFlip := vanishes(answer) || len(gross.Requests) == 1 && s.view.Name == record.Rescored
		if worst = max(worst, answer.Gross.Nats); slices.Contains(gross.Recurring, answer.Request) && !mayBeFlip {
			worstRecurring = max(worstRecurring, cmp.Or(answer.Gross.KL, answer.Gross.Nats))
		}
	}
	stockHasNone, huge := gross.StockWorstNats == 0, worst > threshold.GrossBeyondDoubt
	switch {
	case gross.StockPrompts == nil && !huge && len(gross.Recurring) == 0:
		return Inconclusive, stockNeverRepeated
	case stockHasNone && worstRecurring > threshold.SpikeOverStock*gross.StockWorstKL:
		return Fail, recurring
	case stockHasNone && huge:
		return Fail, beyondDoubt
	case gross.StockPrompts == nil:
		return Inconclusive, stockNotRepeatedHere
	}
	switch chance := s.chanceOfEvents(gross.MatchedPrompts, *gross.StockPrompts, gross.StockAnswers); {
	case chance < threshold.Chance:
		return Fail, farMoreOften
	case len(unexplained) == 0 && chance < threshold.GrossDoubt:
		return Inconclusive, moreOften
	case len(unexplained) == 0:
		return Pass, likeStock
	case stockHasNone:
		return Inconclusive, seenOnce
	case huge && worst > threshold.NoiseFactor*gross.StockWorstNats:
		return Inconclusive, farLarger
	case gross.MatchedPrompts > *gross.StockPrompts || *gross.StockPrompts == 0:
		return Inconclusive, moreOften
	}
	return Pass, likeStock
}

type grossSeen struct {
	view   *compare.View
	ground grossGround
}

func (g grossSeen) String() string {
	gross := g.view.Gross
	example := "request " + strconv.Quote(gross.Requests[0])
	if len(gross.Requests) > 1 {
		example = "such as " + example
	}
	return fmt.Sprintf("%s a position where the servers disagree strongly, by up to %.1f nats (%s, %s); %s",
		prose.Have(len(gross.Requests), "prompt"), gross.WorstNats, lookup.How(g.view.Name), example, g.againstStock())
}

func (g grossSeen) againstStock() string {
	switch gross := g.view.Gross; g.ground {
	case stockNeverRepeated:
		return "stock was not repeated, so its own rate is unknown. Use --runs 2 or more."
	case stockNotRepeatedHere:
		return "stock was not repeated at this level. Use --runs 2 or more."
	case recurring:
		return "it happens again in other runs, and never in stock against itself."
	case beyondDoubt:
		return "that never happens in stock against itself."
	case farMoreOften:
		return fmt.Sprintf("stock against itself has %d, too few for chance to explain.", *gross.StockPrompts)
	case seenOnce:
		return "stock shows none, but one such flip can be chance. More prompts would show whether it is."
	case unsteady:
		return "stock shows none and repeats itself exactly, and the patched server does not. That may be a race."
	case farLarger:
		return fmt.Sprintf("stock's worst against itself is %.1f nats. "+
			"More prompts would show whether that is chance.", gross.StockWorstNats)
	default:
		if gross.StockWorstNats == 0 {
			return "stock shows none. More prompts would show whether that is chance."
		}
		return fmt.Sprintf("stock against itself has %d here and is not free of them. "+
			"More prompts would show whether the excess is real.", *gross.StockPrompts)
	}
}
