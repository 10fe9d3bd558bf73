package gate

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare"
)

// Rank orders two judged variants of one stock, the better first: by status, then by mean
// throughput ratio over the levels. One whose speed was not judged or measured comes after the rest.
func Rank(a *compare.Result, aVerdict *Verdict, b *compare.Result, bVerdict *Verdict) int {
	return cmp.Or(
		slices.Index(statusesBestFirst, aVerdict.Status)-slices.Index(statusesBestFirst, bVerdict.Status),
		cmp.Compare(meanLogSpeedUp(b), meanLogSpeedUp(a)),
	)
}

func meanLogSpeedUp(result *compare.Result) (mean float64) {
	for _, cell := range result.Cells {
		change, _ := changeOf(cell, compare.MetricThroughput)
		if change == nil || result.Design.NotJudged != "" {
			return math.Inf(-1)
		}
		mean += math.Log1p(change.Percent/100) / float64(len(result.Cells))
	}
	return mean
}
