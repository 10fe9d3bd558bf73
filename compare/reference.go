package compare

import (
	"github.com/inferpair/inferpair/compare/internal/numerics"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Reference has the two sides' mean KL from a more precise server, over the same followed positions.
type Reference struct {
	StockKL      float64   `json:"stock_kl"`
	PatchedKL    float64   `json:"patched_kl"`
	ExcessKL     float64   `json:"excess_kl"` // patched less stock; below 0 if the patch is nearer the reference
	ExcessKLCI95 *Interval `json:"excess_kl_ci95"`

	// These are stock's largest events against the reference, as View has them for stock against itself.
	StockWorstNats   float64 `json:"stock_worst_nats,omitempty" report:"-"`
	StockWorstKL     float64 `json:"stock_worst_kl,omitempty" report:"-"`
	StockSustainedKL float64 `json:"stock_sustained_kl,omitempty" report:"-"`
	StockTotalKL     float64 `json:"stock_total_kl,omitempty" report:"-"`
}

// Excess is the mean of KL(reference || patched) - KL(reference || stock) in nats, paired by prompt.
type Excess struct {
	Mean      float64     `json:"mean"`
	CI95      *Interval   `json:"ci95"` // nil with a single prompt
	Units     int         `json:"units"`
	Positions int         `json:"positions"`
	Spread    stat.Signed `json:"spread" report:"-"` // not part of the stable API
}

func newExcess(byPrompt []stat.Cluster, looks int) *Excess {
	if len(byPrompt) == 0 {
		return nil
	}
	spread := stat.SignedMean(byPrompt, looks)
	excess := &Excess{Mean: spread.Mean, Units: len(byPrompt), Positions: stat.Pool(byPrompt).Count, Spread: spread}
	if low, high, ok := spread.Bounds(1); ok {
		excess.CI95 = &Interval{low, high}
	}
	return excess
}

// referenceOf sums up a followed view; nil if no reference scored any of its positions.
func referenceOf(view *View, tallied *numerics.View, cell *numerics.Cell) *Reference {
	if len(view.Slices) == 0 || view.Slices[0].All.Excess == nil {
		return nil
	}
	excess, stock, worst := view.Slices[0].All.Excess, tallied.TeacherDistance(), cell.TeacherAgainstReference()
	reference := &Reference{StockKL: stock.Sum / float64(stock.Count), ExcessKL: excess.Mean, ExcessKLCI95: excess.CI95}
	reference.PatchedKL = reference.StockKL + excess.Mean
	if worst != nil {
		reference.StockWorstNats, reference.StockWorstKL = worst.GrossNats, worst.PositionKL
		reference.StockSustainedKL, reference.StockTotalKL = worst.SustainedKL, worst.TotalKL
	}
	return reference
}
