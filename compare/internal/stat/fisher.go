package stat

import (
	"math"

	"gonum.org/v1/gonum/mathext"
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

// BinomialTail is the chance of so many events or more in n trials, each of which has one with chance p.
func BinomialTail(events, n int, p float64) float64 {
	switch {
	case events <= 0:
		return 1
	case events > n:
		return 0
	}
	return 1 - mathext.RegIncBeta(float64(n-events+1), float64(events), 1-p)
}

// LogRatio is the evidence of one trial for a faulty rate of events against the rate by chance. The trial may have had
// the event only by a share.
func LogRatio(share, faulty, byChance float64) float64 {
	return share*math.Log(faulty/byChance) + (1-share)*math.Log((1-faulty)/(1-byChance))
}
