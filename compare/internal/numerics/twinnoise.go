package numerics

import (
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// TwinRates bound the KL that the teacher's rounding gives a position for each unit of its impurity. They lie far apart
// where a lead moves the model much more than rounding does.
type TwinRates struct{ Least, Most float64 }

// learnFromTwins takes what a view of twins shows of the teacher's own rounding: its size, and its rare events unless a
// steady probe has those at first hand.
func (p *Phase) learnFromTwins(cell *Cell, view *View) {
	part := view.Cross.Part(All, Every)
	byPrompt := stat.Reached(part.TeacherNoise)
	if len(byPrompt) < threshold.SlicePrompts || part.TotalImpurity() == 0 {
		return
	}
	// A patch that changes how much the lead is heeded, as a factor on the logits does, also moves the estimate. So it
	// counts only as far as the difference does not repeat, and as the candidate has such rounding too.
	estimate := stat.SignedMean(byPrompt, 1)
	least, most, _ := estimate.Bounds(1)
	proven := min(estimate.Mean, 2*least) // it is taken as it is, like the probe's, once it is known to within a half
	random := view.Cross.meanKL() - stat.SignedMean(part.Systematic, 1).Mean
	noise, probed := max(min(proven, random, 2*random-least), 0), p.rounding.mean
	if probed != nil && noise > threshold.ProbeShortfall**probed {
		return
	}
	perImpurity := float64(stat.Pool(part.Observed).Count) / part.TotalImpurity()
	cell.TwinNoise = &TwinRates{noise * perImpurity, max(min(most, random, 2*random-least), noise) * perImpurity}
	if noise <= view.Cross.meanKL()/2 || p.rounding.steady() && noise <= threshold.RoundingFactor**probed {
		return
	}
	own := eventsOf(nil)
	for _, a := range view.Alignments {
		own.note(a.Request.PromptIndex, a.teacherJump, a.teacherJump > threshold.GrossKL)
		// A comparison of two roundings has the flips of both, and this has only the teacher's.
		own.differing[a.Request.PromptIndex] += a.Total().Count / 2
		p.TeacherWorst.include(Extremes{true, grossness(a.teacherJump, 0), a.teacherJump, a.teacherJump})
	}
	p.roundingEvents = append(p.roundingEvents, own)
}
