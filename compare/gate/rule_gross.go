package gate

import (
	"fmt"
	"strconv"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// grossEvents catches rare corruption of single positions, which a mean would hide.
func grossEvents(s subject) []ruling {
	gross := s.view.Gross
	if len(gross.Requests) == 0 || gross.WorstNats <= threshold.GrossPerFloor*s.policy.Tolerance.floor {
		return nil
	}
	status, ground := weighGross(gross, s.evidence().Prompts)
	if status == Pass {
		return nil
	}
	return []ruling{{topic: "gross", weight: float64(len(gross.Requests)), status: status, why: grossSeen{s.view, ground}}}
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
)

func weighGross(gross compare.Gross, prompts int) (Status, grossGround) {
	stockHasNone, huge := gross.StockWorstNats == 0, gross.WorstNats > threshold.GrossBeyondDoubt
	switch {
	case gross.StockPrompts == nil && !huge && len(gross.Recurring) == 0:
		return Inconclusive, stockNeverRepeated
	case stockHasNone && len(gross.Recurring) > 0:
		return Fail, recurring
	case stockHasNone && huge:
		return Fail, beyondDoubt
	case gross.StockPrompts == nil:
		return Inconclusive, stockNotRepeatedHere
	case stat.FisherGreater(gross.MatchedPrompts, *gross.StockPrompts, prompts) < threshold.Chance:
		return Fail, farMoreOften
	case stockHasNone:
		return Inconclusive, seenOnce
	case huge && gross.WorstNats > threshold.NoiseFactor*gross.StockWorstNats:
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
	return fmt.Sprintf("%s a position where the sides disagree grossly, by up to %.1f nats (%s view, %s); %s",
		prose.Have(len(gross.Requests), "prompt"), gross.WorstNats, g.view.Name, example, g.againstStock())
}

func (g grossSeen) againstStock() string {
	switch gross := g.view.Gross; g.ground {
	case stockNeverRepeated:
		return "stock was not repeated, so its own rate is unknown. Use --runs 2 or more."
	case stockNotRepeatedHere:
		return "stock was not repeated at this level. Use --runs 2 or more."
	case recurring:
		return "it recurs, and stock shows none against itself."
	case beyondDoubt:
		return "stock shows none against itself."
	case farMoreOften:
		return fmt.Sprintf("stock against itself has %d, too few for chance to explain.", *gross.StockPrompts)
	case seenOnce:
		return "stock shows none, but it was seen only once. More --runs would show whether it recurs."
	case farLarger:
		return fmt.Sprintf("stock's worst against itself is %.1f nats. "+
			"More prompts would show whether that is chance.", gross.StockWorstNats)
	default:
		return fmt.Sprintf("stock against itself has %d here and is not free of them. "+
			"More prompts would show whether the excess is real.", *gross.StockPrompts)
	}
}
