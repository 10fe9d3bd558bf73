package gate

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/result"
)

// Rank orders two judged variants of one stock, the better first: by status, then by mean
// throughput ratio over the levels. One whose speed was not judged or measured comes after the rest.
func Rank(a *result.Result, aVerdict *result.Verdict, b *result.Result, bVerdict *result.Verdict) int {
	return cmp.Or(
		slices.Index(statusesBestFirst, aVerdict.Status)-slices.Index(statusesBestFirst, bVerdict.Status),
		cmp.Compare(meanLogSpeedUp(b), meanLogSpeedUp(a)),
	)
}

func meanLogSpeedUp(measured *result.Result) (mean float64) {
	for _, cell := range measured.Cells {
		change, _ := changeOf(cell, result.MetricThroughput)
		if change == nil || measured.Design.NotJudged != "" {
			return math.Inf(-1)
		}
		mean += math.Log1p(change.Percent/100) / float64(len(measured.Cells))
	}
	return mean
}
