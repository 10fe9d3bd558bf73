// Package stat holds the statistics that compare and gate share.
package stat

import (
	"math"
	"slices"

	"github.com/montanaflynn/stats"
)

// Distribution summarises a sample. Percentiles are linearly interpolated.
// A field is nil only when it comes from a file that lacks it.
type Distribution struct {
	N     int      `json:"n"`
	Mean  *float64 `json:"mean"`
	P50   *float64 `json:"p50"`
	P90   *float64 `json:"p90"`
	P95   *float64 `json:"p95"`
	P99   *float64 `json:"p99"`
	Min   *float64 `json:"min"`
	Max   *float64 `json:"max"`
	Stdev *float64 `json:"stdev"` // the population's
}

// Describe summarises the finite values, which it sorts in place. It is nil if there are none.
func Describe(values []float64) *Distribution {
	values = sortFinite(values)
	if len(values) == 0 {
		return nil
	}
	// The library fails only on an empty sample.
	mean, _ := stats.Mean(values)
	stdev, _ := stats.StandardDeviationPopulation(values)
	return &Distribution{
		N: len(values), Mean: &mean, Stdev: &stdev,
		P50: new(percentile(values, 50)), P90: new(percentile(values, 90)),
		P95: new(percentile(values, 95)), P99: new(percentile(values, 99)),
		Min: new(values[0]), Max: new(values[len(values)-1]),
	}
}

// Percentiles returns percentiles 0 to 100 of the finite values, which it sorts in place.
func Percentiles(values []float64) []float64 {
	values = sortFinite(values)
	if len(values) == 0 {
		return nil
	}
	all := []float64{values[0]}
	for percent := 1; percent <= 100; percent++ {
		all = append(all, percentile(values, float64(percent)))
	}
	return all
}

// percentile gives what stats.Percentile does, without the copy of the whole sample that each call of that makes.
func percentile(sorted []float64, percent float64) float64 {
	rank := percent / 100 * float64(len(sorted)-1)
	below := int(rank)
	share := rank - float64(below)
	if share == 0 || sorted[below+1] == sorted[below] {
		return sorted[below]
	}
	low, high := sorted[below], sorted[below+1]
	if math.IsInf(high-low, 1) {
		return (1-share)*low + share*high
	}
	return low + share*(high-low)
}

func sortFinite(values []float64) []float64 {
	slices.Sort(values) // NaN sorts first
	for len(values) > 0 && (math.IsNaN(values[0]) || math.IsInf(values[0], -1)) {
		values = values[1:]
	}
	for len(values) > 0 && math.IsInf(values[len(values)-1], 1) {
		values = values[:len(values)-1]
	}
	return values
}

// Sum adds values in their order, and is 0 for none.
func Sum(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum
}
