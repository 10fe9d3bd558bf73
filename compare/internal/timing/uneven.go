package timing

import (
	"cmp"
	"math"
	"slices"

	"github.com/montanaflynn/stats"
)

// unevenness is how much a side's speed wanders within a run, as a standard deviation on the log scale. It sets each
// quarter of a run against the same requests on the other side, so that what the requests themselves cost cancels.
// It is 0 if that cannot be told.
func unevenness(stock, patched []*timedRun) float64 {
	var variances []float64
	for i := range min(len(stock), len(patched)) {
		if ratios := quarterRatios(stock[i], patched[i]); len(ratios) > 1 {
			variance, _ := stats.SampleVariance(ratios) // the library fails only on an empty sample
			variances = append(variances, variance/2)   // a ratio has the noise of both sides
		}
	}
	if mean, err := stats.Mean(variances); err == nil {
		return math.Sqrt(mean)
	}
	return 0
}

// quarterRatios are the logarithms of patched's time over stock's. Only answers of the same length count.
func quarterRatios(stock, patched *timedRun) (ratios []float64) {
	type pair struct{ sentS, stockS, patchedS float64 }
	var pairs []pair
	theirs := patched.inOrder()
	for _, ours := range stock.inOrder() {
		at, found := slices.BinarySearchFunc(theirs, ours, byRequest)
		if found && alike(ours, theirs[at]) {
			pairs = append(pairs, pair{ours.sentS, *ours.E2ES, *theirs[at].E2ES})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(a.sentS, b.sentS) })
	const quarters = 4
	for quarter := range quarters {
		var sum pair
		for _, one := range pairs[quarter*len(pairs)/quarters : (quarter+1)*len(pairs)/quarters] {
			sum.stockS, sum.patchedS = sum.stockS+one.stockS, sum.patchedS+one.patchedS
		}
		if sum.stockS > 0 && sum.patchedS > 0 {
			ratios = append(ratios, math.Log(sum.patchedS/sum.stockS))
		}
	}
	return ratios
}

// alike says that two answers were both given, and are not known to differ in length.
func alike(a, b timedAnswer) bool {
	return a.failure == nil && b.failure == nil &&
		(a.OutputTokens == nil || b.OutputTokens == nil || *a.OutputTokens == *b.OutputTokens)
}
