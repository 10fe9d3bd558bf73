package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// stretches catches a fault that spoils a few answers by a moderate amount. Every mean dilutes such a fault, and it
// has no gross event, but it shows as runs of positions that all diverge.
func stretches(s subject) []ruling {
	found := stretchesIn(s, lookup.Views(s.cell)...)
	if len(found) == 0 {
		return nil
	}
	sightings := 0
	for _, cell := range s.result.Cells {
		if cell.Phase == s.cell.Phase {
			sightings += len(stretchesIn(s.at(cell), lookup.Views(cell)...))
		}
	}
	seen := stretchesSeen{answers: len(found), stockKL: *lookup.MainView(s.cell).StockSustainedKL, status: Fail}
	seen.worst = slices.MaxFunc(found, func(a, b *compare.Trace) int { return cmp.Compare(a.SustainedKL, b.SustainedKL) })
	if sightings < threshold.StretchSightings {
		seen.status = Inconclusive
	}
	return []ruling{{topic: "stretch", weight: seen.worst.SustainedKL, status: seen.status, why: seen, echo: true}}
}

// stretchesIn lists the answers with a stretch in some views of a cell.
func stretchesIn(s subject, views ...*compare.View) (found []*compare.Trace) {
	main := lookup.MainView(s.cell)
	if main == nil || main.StockSustainedKL == nil || s.policy.Tolerance.exact() {
		return nil
	}
	var sustained []float64
	for _, trace := range main.Traces {
		if len(trace.KL) >= compare.SustainedSpan {
			sustained = append(sustained, trace.SustainedKL)
		}
	}
	usual, err := stats.Median(sustained)
	if err != nil {
		return nil
	}
	_, margin := s.policy.Tolerance.margins(main.Slices[0].All.Noise)
	limit := max(threshold.StretchMargins*margin, threshold.NoiseFactor**main.StockSustainedKL, threshold.StretchOverUsual*usual)
	for _, view := range views {
		for i := range view.Traces {
			if view.Traces[i].SustainedKL > limit {
				found = append(found, &view.Traces[i])
			}
		}
	}
	return found
}

type stretchesSeen struct {
	answers int
	worst   *compare.Trace
	stockKL float64
	status  Status
}

func (s stretchesSeen) String() string {
	text := fmt.Sprintf("%s a stretch of tokens that diverges far more than the rest, by up to %s nats a token "+
		"(request %q); stock's worst against itself is %s.",
		prose.Have(s.answers, "answer"), prose.Nats(s.worst.SustainedKL), s.worst.Request, prose.Nats(s.stockKL))
	if s.status == Inconclusive {
		text += " More --runs would show whether it recurs."
	}
	return text
}
