package stat

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/montanaflynn/stats"
)

func TestPercentilesAreExactlyTheLibrarys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	samples := [][]float64{{-math.MaxFloat64, math.MaxFloat64}, {2, 2, 2}}
	for size := 1; size <= 120; size++ {
		sample := make([]float64, size)
		for i := range sample {
			sample[i] = random.NormFloat64()
		}
		samples = append(samples, sample)
	}
	for _, sample := range samples {
		for i, got := range Percentiles(sample)[1:] {
			if want, err := stats.Percentile(sample, float64(i+1)); got != want || err != nil {
				t.Fatalf("percentile %d of %v is %v; want %v, %v", i+1, sample, got, want, err)
			}
		}
	}
}
