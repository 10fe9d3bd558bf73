package stat

import (
	"math"

	"github.com/montanaflynn/stats"
	"gonum.org/v1/gonum/stat/distuv"
)

// LogSpread is a positive estimate with a standard error on the log scale.
// Its zero value has no interval.
type LogSpread struct {
	Centre float64
	SE     float64
	DF     float64 // degrees of freedom
	Looks  int     // times the data may be examined as it grows; the error rate is split among them
}

// Bounds is the 95% t interval, Bonferroni-corrected for the looks and for so many tests.
func (s LogSpread) Bounds(tests int) (low, high float64, ok bool) {
	if !(s.DF > 0) {
		return 0, 0, false
	}
	if s.SE == 0 {
		return s.Centre, s.Centre, true
	}
	// Past e^50 a bound says nothing more, and it must stay finite for JSON.
	width := min(s.quantile(s.DF, tests)*s.SE, 50)
	return s.Centre * math.Exp(-width), s.Centre * math.Exp(width), true
}

func (s LogSpread) quantile(df float64, tests int) float64 {
	tail := 0.025 / float64(max(tests, 1)*max(s.Looks, 1))
	return distuv.StudentsT{Sigma: 1, Nu: df}.Quantile(1 - tail)
}

// UnitsToClear is the sample size at which the interval would exclude limit, if centre and
// variance stay as they are after the present units. It is 0 if over a thousand would not do.
func (s LogSpread) UnitsToClear(units int, limit float64) int {
	if !(s.DF > 0) || !(limit > 0) || !(s.Centre > 0) {
		return 0
	}
	distance := math.Abs(math.Log(s.Centre / limit))
	for n := units + 1; n <= 1000; n += 1 + n/50 {
		growth := float64(n) / float64(units)
		if s.quantile(s.DF*float64(n-1)/float64(units-1), 1)*s.SE/math.Sqrt(growth) < distance {
			return n
		}
	}
	return 0
}

// GeometricMean estimates the typical value of a positive sample.
func GeometricMean(values []float64) LogSpread {
	mean, variance, ok := logMoments(values)
	if !ok {
		return LogSpread{}
	}
	n := float64(len(values))
	return LogSpread{Centre: math.Exp(mean), SE: math.Sqrt(variance / n), DF: n - 1}
}

// PairedRatio estimates patched / stock from values measured in pairs.
func PairedRatio(stock, patched []float64) LogSpread {
	ratios := make([]float64, len(stock))
	for i := range stock {
		ratios[i] = patched[i] / stock[i]
	}
	return GeometricMean(ratios)
}

// WelchRatio estimates patched / stock from independent samples.
func WelchRatio(stock, patched []float64) LogSpread {
	a, b := GeometricMean(stock), GeometricMean(patched)
	if a.DF == 0 || b.DF == 0 {
		return LogSpread{}
	}
	va, vb := a.SE*a.SE, b.SE*b.SE
	spread := LogSpread{Centre: b.Centre / a.Centre, SE: math.Sqrt(va + vb), DF: a.DF + b.DF}
	if va+vb > 0 {
		spread.DF = (va + vb) * (va + vb) / (va*va/a.DF + vb*vb/b.DF)
	}
	return spread
}

func logMoments(values []float64) (mean, variance float64, ok bool) {
	if len(values) < 2 {
		return 0, 0, false
	}
	logs := make([]float64, len(values))
	for i, value := range values {
		if !(value > 0) || math.IsInf(value, 0) {
			return 0, 0, false
		}
		logs[i] = math.Log(value)
	}
	mean, _ = stats.Mean(logs)
	variance, _ = stats.SampleVariance(logs)
	return mean, variance, true
}

// Cluster is the sum of a quantity over the positions of one prompt.
type Cluster struct {
	Sum   float64
	Count int
}

// Add pools another cluster into c.
func (c *Cluster) Add(other Cluster) {
	c.Sum += other.Sum
	c.Count += other.Count
}

// Pool adds up clusters.
func Pool(clusters []Cluster) (total Cluster) {
	for _, cluster := range clusters {
		total.Add(cluster)
	}
	return total
}

// ClusteredMean estimates the mean per position, with the prompt as the sampling unit:
// R = sum S / sum N, se = sqrt(n/(n-1) sum (S - R N)^2) / sum S. No cluster may be empty.
func ClusteredMean(clusters []Cluster) LogSpread {
	total, n := Pool(clusters), float64(len(clusters))
	spread := LogSpread{Centre: total.Sum / float64(total.Count), DF: n - 1}
	if total.Sum == 0 || n < 2 {
		return spread
	}
	var squares float64
	for _, cluster := range clusters {
		residual := cluster.Sum - spread.Centre*float64(cluster.Count)
		squares += residual * residual
	}
	spread.SE = math.Sqrt(n/(n-1)*squares) / total.Sum
	return spread
}
