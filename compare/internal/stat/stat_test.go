package stat

import (
	"math"
	"os"
	"testing"

	json "github.com/goccy/go-json"
)

func near(t *testing.T, name string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", name, got, want)
	}
}

func TestDescribeByHand(t *testing.T) {
	d := Describe([]float64{4, math.NaN(), 1, math.Inf(1), 3, 2})
	if d.N != 4 {
		t.Fatalf("n is %d, want the 4 finite values", d.N)
	}
	for name, pair := range map[string][2]float64{
		"mean": {*d.Mean, 2.5}, "p50": {*d.P50, 2.5}, "p90": {*d.P90, 3.7}, "p99": {*d.P99, 3.97},
		"min": {*d.Min, 1}, "max": {*d.Max, 4}, "stdev": {*d.Stdev, math.Sqrt(1.25)},
	} {
		near(t, name, pair[0], pair[1], 1e-12)
	}
	if Describe(nil) != nil || *Describe([]float64{7}).P99 != 7 {
		t.Error("an empty sample has no distribution, and one value is every percentile")
	}
}

func TestDescribeReproducesOptimumBenchmark(t *testing.T) {
	data, err := os.ReadFile("../../../../shared/reference-results/optimum-benchmark-report.json")
	if err != nil {
		t.Skip("the reference results are not beside the project")
	}
	var phases map[string]struct {
		Latency struct {
			Values                          []float64
			Mean, P50, P90, P95, P99, Stdev float64
		}
	}
	if err := json.Unmarshal(data, &phases); err != nil || len(phases) != 4 {
		t.Fatal(len(phases), err)
	}
	for phase, report := range phases {
		want, got := report.Latency, Describe(report.Latency.Values)
		for name, pair := range map[string][2]float64{
			"mean": {*got.Mean, want.Mean}, "p50": {*got.P50, want.P50}, "p90": {*got.P90, want.P90},
			"p95": {*got.P95, want.P95}, "p99": {*got.P99, want.P99}, "stdev": {*got.Stdev, want.Stdev},
		} {
			near(t, phase+" "+name, pair[0], pair[1], 1e-12)
		}
	}
}

func TestPairedRatioByHand(t *testing.T) {
	// The log ratios are 0.1, 0.2 and 0.3: mean 0.2, se 0.1/sqrt(3), t(2) = 4.302653.
	spread := PairedRatio([]float64{10, 20, 5}, []float64{10 * math.Exp(0.1), 20 * math.Exp(0.2), 5 * math.Exp(0.3)})
	low, high, _ := spread.Bounds(1)
	near(t, "low", low, math.Exp(0.2-0.2484138), 1e-6)
	near(t, "high", high, math.Exp(0.2+0.2484138), 1e-6)
	// Five tests or five looks both take the 99% quantile, 9.924843.
	low, _, _ = spread.Bounds(5)
	near(t, "corrected", low, math.Exp(0.2-0.5730111), 1e-6)
	spread.Looks = 5
	looked, _, _ := spread.Bounds(1)
	near(t, "after looks", looked, low, 1e-12)
	if _, _, ok := new(PairedRatio([]float64{1}, []float64{2})).Bounds(1); ok {
		t.Error("one run gave an interval")
	}
}

func TestWelchRatioByHand(t *testing.T) {
	// The logs are (0, 2) and (1, 2, 3): variances of the mean 1 and 1/3.
	spread := WelchRatio([]float64{1, math.Exp(2)}, []float64{math.E, math.Exp(2), math.Exp(3)})
	near(t, "centre", spread.Centre, math.E, 1e-12)
	near(t, "se", spread.SE, math.Sqrt(4.0/3), 1e-12)
	near(t, "df", spread.DF, 32.0/19, 1e-12)
}

func TestClusteredMeanByHand(t *testing.T) {
	// R = 12/6, the residuals are -1, 0 and 1, and se = sqrt(3/2 x 2) / 12.
	spread := ClusteredMean([]Cluster{{1, 1}, {4, 2}, {7, 3}})
	near(t, "mean", spread.Centre, 2, 1e-12)
	near(t, "se", spread.SE, math.Sqrt(3)/12, 1e-12)
	if low, high, ok := new(ClusteredMean([]Cluster{{0, 4}, {0, 4}})).Bounds(1); !ok || low != 0 || high != 0 {
		t.Errorf("no KL gave [%v, %v]", low, high)
	}
}

func TestFisherByHand(t *testing.T) {
	near(t, "3 of 4 against 1 of 4", FisherGreater(3, 4, 1, 4), 17.0/70, 1e-9)
	near(t, "4 of 4 against none", FisherGreater(4, 4, 0, 4), 1.0/70, 1e-9)
	near(t, "none against some", FisherGreater(0, 4, 3, 4), 1, 1e-9)
	near(t, "3 of 4 against none of 2", FisherGreater(3, 4, 0, 2), 4.0/20, 1e-9)
	near(t, "a count over its total", FisherGreater(3, 4, 6, 4), 1, 1e-9)
}

func TestUnitsToClear(t *testing.T) {
	// With a deviation of 0.1, t x 0.1 / sqrt(n) is 0.0514 at n = 17 and 0.0497 at n = 18.
	spread := LogSpread{Centre: math.Exp(0.05), SE: 0.05, DF: 3}
	if got := spread.UnitsToClear(4, 1, 1); got != 18 {
		t.Errorf("got %d runs, want 18", got)
	}
	if got := spread.UnitsToClear(4, spread.Centre, 1); got != 0 {
		t.Errorf("got %d runs for a limit that no sample can exclude", got)
	}
}
