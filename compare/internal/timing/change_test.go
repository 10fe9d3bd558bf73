package timing

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// overall is the throughput of runs of equal work taken together.
func overall(rates []float64) *float64 {
	mean, _ := stats.HarmonicMean(rates)
	return &mean
}

// TestSpeedIntervalCoverage simulates runs with 3% noise around a true gain of 4%, on a machine whose speed
// wanders if the sides are interleaved. scripts/speed-intervals.sh prints its figures.
func TestSpeedIntervalCoverage(t *testing.T) {
	const trials, truth = 4000, 4.0
	for _, test := range []struct {
		name      string
		paired    bool
		looks     []int
		low, high float64
	}{
		{"ABBA, 2 runs", true, []int{2}, 93, 97},
		{"ABBA, 4 runs", true, []int{4}, 93, 97},
		{"ABBA, 16 runs", true, []int{16}, 93, 97},
		{"separate captures (Welch), 4 runs", false, []int{4}, 93, 97},
		{"ABBA, 4 runs, --max-runs 16", true, []int{4, 8, 16}, 93, 100},
		{"ABBA, 2 runs, --max-runs 32", true, []int{2, 4, 8, 16, 32}, 93, 100},
	} {
		random, covered := rand.New(rand.NewPCG(4, uint64(len(test.name)))), 0
		for range trials {
			var stock, patched []float64
			var drift float64
			measure := func(gain float64) float64 {
				if test.paired {
					drift += 0.005*random.NormFloat64() - 0.001
				}
				return 100 * (1 + gain/100) * math.Exp(drift+0.03*random.NormFloat64())
			}
			var interval *result.Interval
			for _, runs := range test.looks {
				for len(stock) < runs {
					if len(stock)%2 == 0 {
						stock, patched = append(stock, measure(0)), append(patched, measure(truth))
					} else {
						patched, stock = append(patched, measure(truth)), append(stock, measure(0))
					}
				}
				design := result.Design{Paired: test.paired, Looks: len(test.looks)}
				interval = newChange(overall(stock), overall(patched),
					Sample{Units: stock}, Sample{Units: patched}, design, allowanceFor(result.MetricThroughput)).CI95
				// The gate claims the truth itself, so it stops early only when it is wrong: the worst case.
				if interval[0] > truth || interval[1] < truth {
					break
				}
			}
			if interval[0] <= truth && truth <= interval[1] {
				covered++
			}
		}
		percent := 100 * float64(covered) / trials
		t.Logf("| %s | %.1f%% |", test.name, percent)
		if percent < test.low || percent > test.high {
			t.Errorf("%s: the interval held the truth in %.1f%% of trials, want %v to %v", test.name, percent, test.low, test.high)
		}
	}
}

// TestRoundsIntervalCoverage simulates a true gain of 4% on a machine that drifts, where each round has 5% noise and
// each process differs by as much as is allowed for. Runs are added until the interval is narrow, as `run` does.
func TestRoundsIntervalCoverage(t *testing.T) {
	const trials, truth = 4000, 4.0
	for _, test := range []struct{ rounds, mostRuns int }{{8, 1}, {32, 1}, {8, 4}} {
		random, covered := rand.New(rand.NewPCG(5, uint64(test.rounds+test.mostRuns))), 0
		for range trials {
			var seconds [2][]float64
			var interval *result.Interval
			process, drift := threshold.ProcessAllowance*math.Sqrt2*random.NormFloat64(), 0.0
			for range test.mostRuns {
				var samples [2]Sample
				var figures [2]*float64
				for range test.rounds {
					drift += 0.05 * random.NormFloat64()
					seconds[0] = append(seconds[0], math.Exp(drift+0.05*random.NormFloat64()))
					seconds[1] = append(seconds[1], math.Exp(drift+process+0.05*random.NormFloat64())/(1+truth/100))
				}
				for i, all := range seconds {
					total, count := stat.Sum(all), float64(len(all))
					figures[i], samples[i].Without.Starts = new(count/total), make([]int, len(all))
					for _, one := range all {
						samples[i].Without.Values = append(samples[i].Without.Values, (count-1)/(total-one))
					}
				}
				design := result.Design{Unit: result.UnitRound}
				interval = newChange(figures[0], figures[1], samples[0], samples[1], design, allowanceFor(result.MetricThroughput)).CI95
				if interval[0] > 0 {
					break
				}
			}
			if interval[0] <= truth && truth <= interval[1] {
				covered++
			}
		}
		percent := 100 * float64(covered) / trials
		t.Logf("| %d rounds a run; runs: up to %d | %.1f%% |", test.rounds, test.mostRuns, percent)
		if percent < 93 || percent > 99 {
			t.Errorf("%+v: the interval held the truth in %.1f%% of trials", test, percent)
		}
	}
}
