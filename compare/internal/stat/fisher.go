package stat

import (
	"math"

	"gonum.org/v1/gonum/stat/combin"
)

// FisherGreater is the one-sided p of Fisher's exact test that a of n is a higher rate than b of m.
// A total that is under its count is taken to be that count.
func FisherGreater(a, n, b, m int) float64 {
	n, m = max(n, a), max(m, b)
	events := a + b
	logChoose := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	var p float64
	for k := a; k <= min(events, n); k++ {
		p += math.Exp(logChoose(n, k) + logChoose(m, events-k) - logChoose(n+m, events))
	}
	return min(p, 1)
}
