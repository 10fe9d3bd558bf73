package compare

import (
	"math"

	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Interval is a lower and an upper bound.
type Interval [2]float64

// Spread is what an interval was computed from, kept so that it can be computed again at another confidence.
// Its fields are not part of the stable API.
type Spread = stat.LogSpread

// Estimate is a positive quantity whose error is known on the log scale.
type Estimate struct {
	Mean   float64   `json:"mean"`
	CI95   *Interval `json:"ci95"`  // nil with a single unit
	Units  int       `json:"units"` // prompts, runs or starts
	Spread *Spread   `json:"spread,omitempty" report:"-"`
}

// newEstimate gives a figure the interval of its units, widened if need be to hold the figure.
func newEstimate(figure float64, units int, spread Spread) *Estimate {
	spread.Figure = figure
	estimate := &Estimate{Mean: figure, Units: units, Spread: &spread}
	estimate.CI95 = estimate.Corrected(1)
	return estimate
}

// Corrected is the 95% interval, Bonferroni-widened for so many simultaneous tests.
func (e *Estimate) Corrected(tests int) *Interval {
	low, high, ok := e.Spread.Bounds(tests)
	if !ok {
		return nil
	}
	return &Interval{low, high}
}

// UnitsToClear estimates the units after which the interval would exclude limit; 0 if none is practical.
func (e *Estimate) UnitsToClear(limit float64) int { return e.Spread.UnitsToClear(e.Units, limit, 1) }

// Signed is a mean in nats that may lie on either side of 0, with the prompt as the sampling unit.
type Signed struct {
	Mean      float64     `json:"mean"`
	CI95      *Interval   `json:"ci95"` // nil with a single prompt
	Units     int         `json:"units"`
	Positions int         `json:"positions"`
	Spread    stat.Signed `json:"spread" report:"-"` // not part of the stable API
}

// newSigned is nil if no prompt has a position. Its interval allows for so many looks at the data.
func newSigned(byPrompt []stat.Cluster, looks int) *Signed {
	if byPrompt = reached(byPrompt); len(byPrompt) == 0 {
		return nil
	}
	spread := stat.SignedMean(byPrompt, looks)
	signed := &Signed{Mean: spread.Mean, Units: len(byPrompt), Positions: stat.Pool(byPrompt).Count, Spread: spread}
	if low, high, ok := spread.Bounds(1); ok {
		signed.CI95 = &Interval{low, high}
	}
	return signed
}

// Change is patched against stock, in percent.
type Change struct {
	Percent float64   `json:"percent"`
	CI95    *Interval `json:"ci95"`                        // nil if no spread is known
	Units   int       `json:"units"`                       // runs or starts a side
	Spread  *Spread   `json:"spread,omitempty" report:"-"` // of the ratio patched / stock
}

// Corrected is the 95% interval, Bonferroni-widened for so many simultaneous tests.
func (c *Change) Corrected(tests int) *Interval {
	low, high, ok := c.Spread.Bounds(tests)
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
	return c.Spread.UnitsToClear(c.Units, 1+percent/100, 1)
}

// newChange compares two overall figures. Their samples, if there are any, give the interval.
// It is nil when either figure is missing.
func newChange(stock, patched *float64, before, after sample, design Design, allowed stat.Allowance) *Change {
	if stock == nil || patched == nil || !(*stock > 0) || !(*patched >= 0) || math.IsInf(*patched / *stock, 0) {
		return nil
	}
	var spread Spread
	switch before, after = before.reaching(*stock), after.reaching(*patched); {
	case design.Allowance:
		spread = allowed.Ratio(before.runs, after.runs)
	case design.Paired && len(before.units) == len(after.units):
		spread = stat.PairedRatio(before.units, after.units)
	default:
		spread = stat.WelchRatio(before.units, after.units)
	}
	spread.Figure, spread.Looks = *patched / *stock, design.Looks
	units := min(len(before.units), len(after.units))
	change := &Change{Percent: (spread.Figure - 1) * 100, Units: units, Spread: &spread}
	change.CI95 = change.Corrected(1)
	return change
}
