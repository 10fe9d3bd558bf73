package compare_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
)

// speedDesign gives the start of each run that a side may take. Looks has the number of patched's runs at each.
type speedDesign struct {
	name           string
	stock, patched []int
	looks          []int
	leastOfStock   int // runs, whatever patched has
}

// noisyRuns has 3% noise between runs and between starts, at two levels that share each start.
func noisyRuns(random *rand.Rand, starts []int, factor float64) compare.Throughputs {
	runs, ofStart := compare.Throughputs{ByLevel: make([][]float64, 2), Starts: starts}, 0.0
	for i, start := range starts {
		if i == 0 || start != starts[i-1] {
			ofStart = 0.03 * random.NormFloat64()
		}
		for level := range runs.ByLevel {
			runs.ByLevel[level] = append(runs.ByLevel[level], 100*factor*math.Exp(ofStart+0.03*random.NormFloat64()))
		}
	}
	return runs
}

func firstRuns(all compare.Throughputs, count int) compare.Throughputs {
	return compare.Throughputs{
		ByLevel: [][]float64{all.ByLevel[0][:count], all.ByLevel[1][:count]}, Starts: all.Starts[:count],
	}
}

// verdict adds runs while the speed check is inconclusive or fails by the allowance, as `run` does.
func (d speedDesign) verdict(t *testing.T, random *rand.Rand, factor float64) (status result.Status) {
	stock, patched := noisyRuns(random, d.stock, 1), noisyRuns(random, d.patched, factor)
	for look, runs := range d.looks {
		schedule := record.Schedule{Managed: true, Looks: look + 1, Pairing: "together"}
		measured := compare.ResultOfThroughputs(firstRuns(stock, max(runs, d.leastOfStock)), firstRuns(patched, runs), schedule)
		verdict, err := gate.Judge(measured, gate.Policy{})
		if err != nil {
			t.Fatal(err)
		}
		status = result.Pass
		for _, check := range verdict.Checks {
			if check.Gate == "throughput" && !check.Advisory && check.Status != result.Pass && status != result.Fail {
				status = check.Status
			}
		}
		if status == result.Pass || status == result.Fail && !measured.Design.Allowance {
			break
		}
	}
	return status
}

// TestSpeedVerdictUnderEachDesign simulates servers that take turns by starts. scripts/speed-intervals.sh prints its
// figures.
func TestSpeedVerdictUnderEachDesign(t *testing.T) {
	const trials = 1000
	own, one := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, make([]int, 16)
	// One design misses the aims of 2% and 5%, as docs/calibration.md explains. This keeps it from getting worse.
	mostInconclusive := map[string]float64{"`--starts 1 --runs 1`": 9}
	for i, design := range []speedDesign{
		{"The default", []int{0, 1, 2, 2}, []int{0, 1, 1, 2}, []int{1, 4}, 2},
		{"`--max-runs 16`", own, own, []int{4, 8, 16}, 0},
		{"`--runs 2`", own, one, []int{2}, 0},
		{"`--runs 4`", []int{0, 0, 1, 1}, one, []int{4}, 0},
		{"`--starts 4`", own, own, []int{4}, 0},
		{"`--starts 2`", []int{0, 0, 1, 1}, []int{0, 0, 1, 1}, []int{4}, 0},
		{"`--starts 1`", one, one, []int{4}, 0},
		{"`--starts 1 --runs 1`", one, one, []int{1}, 0},
	} {
		t.Run(design.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(15, uint64(i)))
			unchanged, slower := map[result.Status]float64{}, map[result.Status]float64{}
			for range trials {
				unchanged[design.verdict(t, random, 1)] += 100.0 / trials
				slower[design.verdict(t, random, 0.7)] += 100.0 / trials
			}
			t.Logf("| %s | %.1f%% | %.1f%% | %.1f%% | %.1f%% |", design.name,
				unchanged[result.Fail], unchanged[result.Inconclusive], slower[result.Fail], slower[result.Pass])
			if unchanged[result.Fail] > 2 || unchanged[result.Inconclusive] > cmp.Or(mostInconclusive[design.name], 5) ||
				slower[result.Pass] > 0 || slower[result.Fail] < 85 {
				t.Errorf("an unchanged server gets %v, and a loss of 30%% %v", unchanged, slower)
			}
		})
	}
}
