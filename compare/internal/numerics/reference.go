package numerics

import (
	"math"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// references are a more precise server's scoring of the teacher's tokens, with those tokens, by request.
type references struct{ scored, script *source.Shelf }

// distances are KL(reference || side) at one position; NaN where they are not known.
type distances struct{ teacher, candidate float32 }

func (d distances) known() bool { return !math.IsNaN(float64(d.teacher)) }

// readReference reads the reference's pass on the tokens that this level's forced views follow.
func (c *Cell) readReference() error {
	p, key := c.pair, c.passKey(record.Followed, 1)
	if p.reference == nil {
		return nil
	}
	if p.reference.Schedule.OneScript && len(c.phase.Cells) > 0 {
		c.reference = c.phase.reference
		return nil
	}
	c.reference = references{p.requests.NewShelf(), p.requests.NewShelf()}
	if p.reference.Schedule.OneScript {
		c.phase.reference = c.reference
	}
	if err := c.eachAside(p.reference, key.View, key.Run, c.reference.scored.Keep); err != nil {
		return err
	}
	// The timed pass is read again by a source of its own, so that its timings are not counted twice.
	untimed := *p.teacher
	untimed.OnTimed = nil
	return c.eachAside(&untimed, p.teacher.ScriptView(), 1, c.reference.script.Keep)
}

// referee walks the reference's entries for as long as a response of the teacher keeps to the tokens that it scored.
type referee struct {
	entries source.Cursor
	reach   int
}

// refereeFor is nil unless the reference scored the request.
func (c *Cell) refereeFor(request *source.Request, teacher *record.Response) *referee {
	scored, script := c.pair.answer(c.reference.scored, request), c.pair.answer(c.reference.script, request)
	if scored == nil || script == nil {
		return nil
	}
	agreed := min(source.AgreedTokens(script, teacher), script.Aligned, teacher.Aligned)
	return &referee{source.Cursor{Tokens: &scored.Tokens}, min(agreed+1, scored.Aligned)}
}

// consult notes how far each side is from the reference at a position. It must be called for each in turn.
func (s *scorer) consult(out *Alignment, position int, a, b source.Entry) {
	if s.referee == nil || position >= s.referee.reach {
		return
	}
	found := distances{teacher: float32(math.NaN())}
	if s.r.load(s.referee.entries.Next(), s.k, s.ambiguous) && s.p.load(a, s.k, s.ambiguous) &&
		s.q.load(b, s.k, s.ambiguous) {
		teacher, _ := observedKL(&s.r, &s.p, &ScaleFit{})
		candidate, _ := observedKL(&s.r, &s.q, &out.ReferenceFit)
		found = distances{float32(teacher), float32(candidate)}
	}
	out.referenced = append(out.referenced, found)
}

// describeReference sums up a followed view; nil if no reference scored any of its positions.
func (v *View) describeReference() *result.Reference {
	if v.Whole() == nil || v.Whole().Excess == nil {
		return nil
	}
	var stock stat.Cluster // its KL from the reference, over the positions that have an excess
	var fit ScaleFit
	for _, a := range v.Alignments {
		fit.Add(a.ReferenceFit)
		for i, found := range a.referenced {
			if found.known() && !math.IsNaN(float64(a.KL[i])) {
				stock.Add(stat.Cluster{Sum: float64(found.teacher), Count: 1})
			}
		}
	}
	excess, worst := v.Whole().Excess, v.cell.againstReference
	_, explained := fit.Solve()
	return &result.Reference{
		StockKL: stock.Mean(), PatchedKL: stock.Mean() + excess.Mean, ExcessKL: excess.Mean, ExcessKLCI95: excess.CI95,
		StockWorstNats: worst.GrossNats, StockWorstKL: worst.PositionKL, StockTotalKL: worst.TotalKL,
		LogitScaleFit: explained,
	}
}

// closeReference takes what is still needed of the reference's pass, and lets go of it.
func (c *Cell) closeReference() {
	alignments := c.pair.alignAll(c.reference.script, c.reference.scored, true)
	c.againstReference, c.reference = c.pair.tallyOf(alignments).worst, references{}
}
