package stat

import "math"

// Signed is an estimate that may lie on either side of 0.
type Signed struct {
	Mean, SE, DF float64
	Looks        int // as in LogSpread
}

// SignedMean estimates the mean per position as ClusteredMean does, but with its error on the plain scale.
func SignedMean(clusters []Cluster, looks int) Signed {
	total := Pool(clusters)
	signed := Signed{Mean: total.Sum / float64(total.Count), DF: float64(len(clusters) - 1), Looks: looks}
	if len(clusters) > 1 {
		signed.SE = clusteredSE(len(clusters), squaredResiduals(clusters, signed.Mean), float64(total.Count))
	}
	return signed
}

// Bounds is the 95% t interval, Bonferroni-corrected for the looks and for so many tests.
func (s Signed) Bounds(tests int) (low, high float64, ok bool) {
	if !(s.DF > 0) || math.IsNaN(s.SE) {
		return 0, 0, false
	}
	width := s.SE * (&LogSpread{Looks: s.Looks}).quantile(s.DF, tests)
	return s.Mean - width, s.Mean + width, true
}

// PairedShares estimates the mean of paired differences that lie between -1 and 1. As in Bonett and Price's interval,
// it adds one pair that went each way: few pairs differ, and none at all would otherwise claim certainty.
func PairedShares(differences []float64) Signed {
	pairs, sum, squares := float64(len(differences)+2), 0.0, 2.0
	for _, difference := range differences {
		sum, squares = sum+difference, squares+difference*difference
	}
	mean := sum / pairs
	return Signed{Mean: mean, SE: math.Sqrt((squares/pairs - mean*mean) / pairs), DF: pairs - 1}
}
