package numerics

import (
	"math"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// references are a more precise server's scoring of stock's tokens, with those tokens, by request.
type references struct{ scored, script *source.Shelf }

// distances are KL(reference || side) at one position; NaN where they are not known.
type distances struct{ stock, patched float32 }

func (d distances) known() bool { return !math.IsNaN(float64(d.stock)) }

// readReference reads the reference's pass on the tokens that this level's forced views follow.
func (c *cellReading) readReference() {
	p := c.pair
	if p.reference == nil {
		return
	}
	if p.reference.Schedule.OneScript && len(c.phase.cells) > 0 {
		c.reference = c.phase.reference
		return
	}
	// The timed pass is read again by a source of its own, so that its timings are not counted twice.
	untimed := *p.stock
	untimed.OnTimed = nil
	c.reference.scored = p.reference.Shelve(c.aside(p.reference, record.Followed, 1))
	c.reference.script = untimed.Shelve(c.aside(&untimed, p.stock.ScriptView(), 1))
	if p.reference.Schedule.OneScript {
		c.phase.reference = c.reference
	}
}

// referenceCursor walks the reference's entries for as long as a response of stock keeps to the tokens that it scored.
type referenceCursor struct {
	entries source.Cursor
	reach   int
}

// referenceCursorFor is nil unless the reference scored the request.
func (c *cellReading) referenceCursorFor(request *source.Request, stock *record.Response) *referenceCursor {
	scored, script := c.reference.scored.Get(request), c.reference.script.Get(request)
	if scored == nil || script == nil {
		return nil
	}
	agreed := min(source.AgreedTokens(script, stock), script.Aligned, stock.Aligned)
	return &referenceCursor{source.Cursor{Tokens: &scored.Tokens}, min(agreed+1, scored.Aligned)}
}

// consult notes how far each side is from the reference at a position. It must be called for each in turn.
func (s *scorer) consult(out *alignment, position int, a, b source.Entry) {
	if s.reference == nil || position >= s.reference.reach {
		return
	}
	found := distances{stock: float32(math.NaN())}
	if s.r.load(s.reference.entries.Next(), s.k, s.ambiguous) && s.p.load(a, s.k, s.ambiguous) &&
		s.q.load(b, s.k, s.ambiguous) {
		stock, _ := observedKL(&s.r, &s.p, &scaleFit{})
		patched, _ := observedKL(&s.r, &s.q, &out.referenceFit)
		found = distances{float32(stock), float32(patched)}
	}
	out.referenced = append(out.referenced, found)
}

// describeReference sums up a followed view; nil if no reference scored any of its positions.
func (v *viewReading) describeReference() *result.Reference {
	if v.Whole() == nil || v.Whole().Excess == nil {
		return nil
	}
	var stock stat.Cluster // its KL from the reference, over the positions that have an excess
	var fit scaleFit
	for _, a := range v.alignments {
		fit.add(a.referenceFit)
		for i, found := range a.referenced {
			if found.known() && !math.IsNaN(float64(a.kl[i])) {
				stock.Add(stat.Cluster{Sum: float64(found.stock), Count: 1})
			}
		}
	}
	excess, worst := v.Whole().Excess, v.cell.againstReference
	_, explained := fit.solve()
	return &result.Reference{
		StockKL: stock.Mean(), PatchedKL: stock.Mean() + excess.Mean, ExcessKL: excess.Mean, ExcessKLCI95: excess.CI95,
		StockWorstNats: worst.grossNats, StockWorstKL: worst.positionKL, StockTotalKL: worst.totalKL,
		LogitScaleFit: explained,
	}
}

// closeReference takes what is still needed of the reference's pass, and lets go of it.
func (c *cellReading) closeReference() {
	alignments := c.pair.alignAll(c.reference.script, c.reference.scored, true)
	c.againstReference, c.reference = c.pair.tallyOf(alignments).worst, references{}
}
