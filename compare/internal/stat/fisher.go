package stat

import (
	"math"

	"gonum.org/v1/gonum/stat/combin"
)

// FisherGreater is the one-sided p of Fisher's exact test that a of n is a higher rate than b of n.
func FisherGreater(a, b, n int) float64 {
	events := a + b
	logChoose := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	var p float64
	for k := a; k <= min(events, n); k++ {
		p += math.Exp(logChoose(n, k) + logChoose(n, events-k) - logChoose(2*n, events))
	}
	return min(p, 1)
}
