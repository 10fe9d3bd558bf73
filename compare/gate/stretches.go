package gate

import (
	"cmp"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/compare"
)

// A fault that spoils a few answers by a moderate amount is diluted in every mean, and has no gross event.
// It shows as stretches of positions that stand far above the margin, stock's worst and the patch's usual answer.
const (
	stretchOverMargin = 1.5
	stretchOverUsual  = 20
	// stretchSightings in a phase rule out a single unlucky answer.
	stretchSightings = 3
)

// stretches lists the answers with such a stretch in some views of a cell.
func (j *judge) stretches(cell *compare.Cell, among ...*compare.View) (found []*compare.Trace) {
	main := mainView(cell)
	if main == nil || main.StockSustainedKL == nil || j.policy.Tolerance.name == "exact" {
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
	_, margin := j.policy.Tolerance.margins(main.Slices[0].All.Noise)
	threshold := max(stretchOverMargin*margin, noiseFactor**main.StockSustainedKL, stretchOverUsual*usual)
	for _, view := range among {
		for i := range view.Traces {
			if view.Traces[i].SustainedKL > threshold {
				found = append(found, &view.Traces[i])
			}
		}
	}
	return found
}

func (j *judge) ruleOnStretches(r *ruling) {
	found := j.stretches(r.cell, views(r.cell)...)
	if len(found) == 0 {
		return
	}
	sightings := 0
	for _, cell := range j.result.Cells {
		if cell.Phase == r.cell.Phase {
			sightings += len(j.stretches(cell, views(cell)...))
		}
	}
	worst := slices.MaxFunc(found, func(a, b *compare.Trace) int { return cmp.Compare(a.SustainedKL, b.SustainedKL) })
	label, advice := Different, ""
	if sightings < stretchSightings {
		label, advice = NumericsUndecided, " More --runs would show whether it recurs."
	}
	r.object(label, "stretch", worst.SustainedKL, "%s a stretch of tokens that diverges far more than the rest, "+
		"by up to %s nats a token (request %q); stock's worst against itself is %s.%s",
		pluralHas(len(found), "answer"), nats(worst.SustainedKL), worst.Request, nats(*mainView(r.cell).StockSustainedKL), advice)
}
