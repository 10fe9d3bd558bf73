package result

import (
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Distribution summarises a sample.
type Distribution = stat.Distribution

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

// NewEstimate gives a figure the interval of its units, widened if need be to hold the figure.
func NewEstimate(figure float64, units int, spread Spread) *Estimate {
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

// Signed is a mean in nats that may lie on either side of 0, with the prompt as the sampling unit.
type Signed struct {
	Mean      float64     `json:"mean"`
	CI95      *Interval   `json:"ci95"` // nil with a single prompt
	Units     int         `json:"units"`
	Positions int         `json:"positions"`
	Spread    stat.Signed `json:"spread" report:"-"` // not part of the stable API
}

// Change is patched against stock, in percent.
type Change struct {
	Percent float64   `json:"percent"`
	CI95    *Interval `json:"ci95"`                        // nil if no spread is known
	Units   int       `json:"units"`                       // rounds, runs or starts a side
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

// Unchanged says that an interval holds 0 and is narrow enough for that to mean something.
func (c *Change) Unchanged() bool {
	const narrow = threshold.ToleratedLossPercent
	return c.CI95 != nil && !c.Measurable() && c.CI95[0] >= -narrow && c.CI95[1] <= narrow
}
