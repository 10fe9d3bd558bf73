package compare

import (
	"math"

	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Interval is a lower and an upper bound.
type Interval [2]float64

// Estimate is a positive quantity whose error is known on the log scale.
type Estimate struct {
	Mean  float64   `json:"mean"`
	CI95  *Interval `json:"ci95"`  // nil with a single unit
	Units int       `json:"units"` // prompts, runs or starts

	spread stat.LogSpread
}

func newEstimate(mean float64, units int, spread stat.LogSpread) *Estimate {
	estimate := &Estimate{Mean: mean, Units: units, spread: spread}
	estimate.CI95 = estimate.Corrected(1)
	return estimate
}

// Corrected is the 95% interval, Bonferroni-widened for so many simultaneous tests.
func (e *Estimate) Corrected(tests int) *Interval {
	low, high, ok := e.spread.Bounds(tests)
	if !ok {
		return nil
	}
	return &Interval{low, high}
}

// Change is patched against stock, in percent.
type Change struct {
	Percent float64   `json:"percent"`
	CI95    *Interval `json:"ci95"`  // nil with a single unit
	Units   int       `json:"units"` // runs or starts a side

	spread stat.LogSpread
}

// Corrected is the 95% interval, Bonferroni-widened for so many simultaneous tests.
func (c *Change) Corrected(tests int) *Interval {
	low, high, ok := c.spread.Bounds(tests)
	if !ok {
		return nil
	}
	return &Interval{(low - 1) * 100, (high - 1) * 100}
}

// Measurable reports whether the interval excludes 0.
func (c *Change) Measurable() bool {
	return c.CI95 != nil && (c.CI95[0] > 0 || c.CI95[1] < 0)
}

// UnitsToClear estimates the runs or starts after which the interval would exclude percent.
// It is 0 when no practical number would.
func (c *Change) UnitsToClear(percent float64) int {
	return c.spread.UnitsToClear(c.Units, 1+percent/100)
}

// UnitsToClear estimates the units after which the interval would exclude limit; 0 if none is practical.
func (e *Estimate) UnitsToClear(limit float64) int {
	return e.spread.UnitsToClear(e.Units, limit)
}

// newChange compares two overall figures, with an interval from their per-unit values if there are any.
// It is nil when either figure is missing.
func newChange(stock, patched *float64, stockUnits, patchedUnits []float64, design Design) *Change {
	if stock == nil || patched == nil || !(*stock > 0) || !(*patched >= 0) || math.IsInf(*patched / *stock, 0) {
		return nil
	}
	change := &Change{Percent: (*patched / *stock - 1) * 100, Units: min(len(stockUnits), len(patchedUnits))}
	if design.Paired && len(stockUnits) == len(patchedUnits) {
		change.spread = stat.PairedRatio(stockUnits, patchedUnits)
	} else {
		change.spread = stat.WelchRatio(stockUnits, patchedUnits)
	}
	change.spread.Looks = design.Looks
	change.CI95 = change.Corrected(1)
	return change
}
