package stat

import (
	"math"
	"slices"
	"sync"

	"github.com/montanaflynn/stats"
	"gonum.org/v1/gonum/mathext"
)

// LogSpread is a positive estimate with a standard error on the log scale.
// Its zero value has no interval.
type LogSpread struct {
	Centre float64
	SE     float64
	DF     float64 // degrees of freedom
	Looks  int     // times the data may be examined as it grows; the error rate is split among them

	// Figure is the value that is reported, if that is taken over all units together. One extreme unit can carry it far
	// from Centre. The bounds are then widened to hold it, and not moved, or that unit alone could prove a claim.
	Figure float64 `json:",omitempty"`

	Clusters []Cluster `json:",omitempty"` // what a ClusteredMean was made from
	Logs     []float64 `json:",omitempty"` // what any other was made from: the log of each unit's value or ratio
	// StockSE is, for a ratio, the standard error that it would have if both sides varied as stock does.
	StockSE float64 `json:",omitempty"`
}

// widest is the most that a bound lies from its centre, on the log scale. It keeps bounds finite for JSON.
const widest = 50

// Bounds is the 95% t interval, Bonferroni-corrected for the looks and for so many tests.
func (s *LogSpread) Bounds(tests int) (low, high float64, ok bool) {
	if s == nil || !(s.DF > 0) {
		return 0, 0, false
	}
	t := s.quantile(s.DF, tests)
	width := min(t*s.SE, widest)
	low, high = s.Centre*math.Exp(-width), s.Centre*math.Exp(width)
	if len(s.Clusters) > 1 && s.SE > 0 {
		low, high = highestLowerBound(s.Clusters, t, low, s.Centre), highestUpperBound(s.Clusters, t, high)
	}
	if s.Figure > 0 {
		low, high = min(low, s.Figure), max(high, s.Figure)
	}
	return low, high, true
}

func (s *LogSpread) quantile(df float64, tests int) float64 {
	return studentsT(df, 1-0.025/float64(max(tests, 1)*max(s.Looks, 1)))
}

// quantiles remembers those of whole degrees of freedom. A verdict asks for the same few thousands of times, and each
// is a search for a root.
var quantiles sync.Map

// studentsT is a quantile of Student's t distribution.
func studentsT(df, p float64) float64 {
	key := [2]float64{df, p}
	if known, found := quantiles.Load(key); found {
		return known.(float64)
	}
	// gonum's distuv has this too, but brings all of its linear algebra into the build.
	tails := mathext.InvRegIncBeta(df/2, 0.5, 2*min(p, 1-p))
	t := math.Copysign(math.Sqrt(df*(1-tails)/tails), p-0.5)
	if df == math.Trunc(df) {
		quantiles.Store(key, t)
	}
	return t
}

// UnitsToClear is the sample size at which the interval would exclude limit, if centre and
// variance stay as they are after the present units. It is 0 if over a thousand would not do.
func (s *LogSpread) UnitsToClear(units int, limit float64, tests int) int {
	if s == nil || !(s.DF > 0) || units < 2 || !(limit > 0) || !(s.Centre > 0) {
		return 0
	}
	distance := math.Abs(math.Log(s.Centre / limit))
	for n := units + 1; n <= 1000; n += 1 + n/50 {
		growth := float64(n) / float64(units)
		if s.quantile(s.DF*float64(n-1)/float64(units-1), tests)*s.SE/math.Sqrt(growth) < distance {
			return n
		}
	}
	return 0
}

// GeometricMean estimates the typical value of a positive sample.
func GeometricMean(values []float64) LogSpread {
	if len(values) < 2 {
		return LogSpread{}
	}
	logs := make([]float64, len(values))
	for i, value := range values {
		if !(value > 0) || math.IsInf(value, 0) {
			return LogSpread{}
		}
		logs[i] = math.Log(value)
	}
	mean, _ := stats.Mean(logs) // the library fails only on an empty sample
	variance, _ := stats.SampleVariance(logs)
	n := float64(len(values))
	return LogSpread{Centre: math.Exp(mean), SE: math.Sqrt(variance / n), DF: n - 1, Logs: logs}
}

// Reaching scales the units' values until the figure of all units together lies within their range. A figure lies
// outside it only because small samples are biased: each run of 32 requests understates the 99th percentile.
func Reaching(values []float64, figure float64) []float64 {
	if len(values) == 0 || !(slices.Min(values) > 0) {
		return values
	}
	factor, scaled := figure/min(max(figure, slices.Min(values)), slices.Max(values)), slices.Clone(values)
	for i := range scaled {
		scaled[i] *= factor
	}
	return scaled
}

// PairedRatio estimates patched / stock from values measured in pairs.
func PairedRatio(stock, patched []float64) LogSpread {
	ratios := make([]float64, len(stock))
	for i := range stock {
		ratios[i] = patched[i] / stock[i]
	}
	spread := GeometricMean(ratios)
	spread.StockSE = math.Sqrt2 * GeometricMean(stock).SE
	return spread
}

// WelchRatio estimates patched / stock from independent samples.
func WelchRatio(stock, patched []float64) LogSpread {
	a, b := GeometricMean(stock), GeometricMean(patched)
	if a.DF == 0 || b.DF == 0 {
		return LogSpread{}
	}
	va, vb := a.SE*a.SE, b.SE*b.SE
	spread := LogSpread{Centre: b.Centre / a.Centre, SE: math.Sqrt(va + vb), DF: a.DF + b.DF}
	spread.StockSE = a.SE * math.Sqrt(1+(a.DF+1)/(b.DF+1))
	for _, value := range b.Logs {
		spread.Logs = append(spread.Logs, value-math.Log(a.Centre))
	}
	if va+vb > 0 {
		spread.DF = (va + vb) * (va + vb) / (va*va/a.DF + vb*vb/b.DF)
	}
	return spread
}
