package compare

import (
	"github.com/inferpair/inferpair/compare/internal/numerics"
)

// Reference has the two sides' mean KL from a more precise server, over the same followed positions.
type Reference struct {
	StockKL      float64   `json:"stock_kl"`
	PatchedKL    float64   `json:"patched_kl"`
	ExcessKL     float64   `json:"excess_kl"` // patched less stock; below 0 if the patch is nearer the reference
	ExcessKLCI95 *Interval `json:"excess_kl_ci95"`

	// These are stock's largest events against the reference, as View has them for stock against itself.
	StockWorstNats float64 `json:"stock_worst_nats,omitempty" report:"-"`
	StockWorstKL   float64 `json:"stock_worst_kl,omitempty" report:"-"`
	StockTotalKL   float64 `json:"stock_total_kl,omitempty" report:"-"`
	// LogitScaleFit is the share of the patched side's distance that one factor on the reference's logits explains.
	LogitScaleFit float64 `json:"logit_scale_fit,omitempty" report:"-"`
}

// referenceOf sums up a followed view; nil if no reference scored any of its positions.
func referenceOf(view *View, tallied *numerics.View, cell *numerics.Cell) *Reference {
	if len(view.Slices) == 0 || view.Slices[0].All.Excess == nil {
		return nil
	}
	excess, stock, worst := view.Slices[0].All.Excess, tallied.TeacherDistance(), cell.TeacherAgainstReference()
	reference := &Reference{StockKL: stock.Sum / float64(stock.Count), ExcessKL: excess.Mean, ExcessKLCI95: excess.CI95}
	reference.PatchedKL = reference.StockKL + excess.Mean
	var fit numerics.ScaleFit
	for _, a := range tallied.Alignments {
		fit.Add(a.ReferenceFit)
	}
	if _, reference.LogitScaleFit = fit.Solve(); worst != nil {
		reference.StockWorstNats, reference.StockWorstKL = worst.GrossNats, worst.PositionKL
		reference.StockTotalKL = worst.TotalKL
	}
	return reference
}
