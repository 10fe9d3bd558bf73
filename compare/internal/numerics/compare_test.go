package numerics

import (
	"math"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// everything hands the numerics each response as it is.
type everything struct{}

func (everything) Usable(side *source.Source, key record.PassKey) source.Answers {
	return side.Answers(key)
}

func (everything) SeePair(*source.Request, *record.Response, *record.Response, int, bool) bool {
	return true
}

// cellOf compares two captures of one level. The patched one has followed stock's tokens.
func cellOf(t *testing.T, stock, patched synthetic.Spec) *result.Cell {
	t.Helper()
	a, b := source.New(synthetic.Build(stock)), source.New(synthetic.Build(patched))
	b.Schedule.Baseline = a.ID
	if err := source.Load(a, b); err != nil {
		t.Fatal(err)
	}
	cell := &result.Cell{Level: 1, Comparison: &result.Comparison{Evidence: &result.Evidence{}}}
	NewPair(a, b, nil).ComparePhase("default", []*result.Cell{cell}, []Reader{everything{}})
	if err := a.Err(); err != nil {
		t.Fatal(err)
	}
	return cell
}

// near allows for logprobs being stored in 32 bits.
func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 2e-6) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// shiftedKL is that of synthetic.Shifted from the usual distribution.
func shiftedKL(shift float64) float64 {
	return 0.5*math.Log(0.5/(0.5+shift)) + 0.25*math.Log(0.25/(0.25-shift))
}

func shiftedWhere(spec synthetic.Spec, shift float64, holds func(synthetic.Position) bool) synthetic.Spec {
	spec.Probabilities = func(at synthetic.Position) []float64 {
		if holds(at) {
			return synthetic.Shifted(shift)
		}
		return synthetic.Usual()
	}
	return spec
}

func TestEachSliceHasTheKLOfItsOwnPositions(t *testing.T) {
	// The prompts have 10, 14 ... 30 tokens, so only the last two tokens of the last answer have a context of 32 or more.
	spec := synthetic.Spec{Prompts: 6, Tokens: 4, Runs: 1, Unprobed: true}
	cell := cellOf(t, spec, shiftedWhere(spec, 0.05, func(at synthetic.Position) bool { return at.Index == 3 }))
	kl := shiftedKL(0.05)
	want := map[string]struct {
		positions int
		mean      float64
	}{
		"all positions": {24, kl / 4}, "tokens that come from prefill": {6, 0}, "decoded tokens": {18, kl / 3},
		"contexts under 32 tokens": {22, 5 * kl / 22}, "contexts of 32 to 63 tokens": {2, kl / 2},
	}
	found := cell.MainView().Slices
	if len(found) != len(want) {
		t.Errorf("there are %d slices, want %d", len(found), len(want))
	}
	for _, slice := range found {
		near(t, "the positions of "+slice.Name, float64(slice.All.ObservedKL.Positions), float64(want[slice.Name].positions))
		near(t, "the KL of "+slice.Name, slice.All.ObservedKL.Mean, want[slice.Name].mean)
	}
	// One less the squares of 1/2, 1/4 ... 1/32.
	near(t, "the impurity", cell.MainView().Whole().Impurity, 1-341.0/1024)
}

func TestStocksNoiseIsItsKLFromItsPreviousRun(t *testing.T) {
	spec := synthetic.Spec{Prompts: 2, Tokens: 4, Runs: 2, Unprobed: true}
	cell := cellOf(t, shiftedWhere(spec, 0.02, func(at synthetic.Position) bool { return at.Run == 2 && at.Prompt == 0 }), spec)
	whole, evidence := cell.MainView().Whole(), cell.Evidence()
	near(t, "stock's noise", *whole.Noise, shiftedKL(0.02)/2)
	near(t, "the patched side's noise", *whole.PatchedNoise, 0)
	near(t, "stock's worst answer", *cell.MainView().StockTotalKL, 4*shiftedKL(0.02))
	if *evidence.StockUnsteady != 1 || *evidence.PatchedUnsteady != 0 {
		t.Errorf("%d and %d prompts are unsteady, want 1 and 0", *evidence.StockUnsteady, *evidence.PatchedUnsteady)
	}
}

func TestRunsThatJumpApartAreMeasuredWhereTheyPart(t *testing.T) {
	spec := synthetic.Spec{Prompts: 2, Tokens: 6, Runs: 2, Unprobed: true}
	jumps := func(at synthetic.Position) bool { return at.Run == 2 && at.Prompt == 1 && at.Index >= 3 }
	partings := cellOf(t, spec, shiftedWhere(spec, 0.1, jumps)).Evidence().Partings
	if len(partings) != 1 || partings[0].Request != "p1" {
		t.Fatalf("got %+v", partings)
	}
	near(t, "the jump", partings[0].KL, shiftedKL(0.1))
}

func TestAFaultOfOneRemainderGetsASlice(t *testing.T) {
	spec := synthetic.Spec{Prompts: 12, Tokens: 16, Runs: 1, Unprobed: true}
	atPageEnd := func(at synthetic.Position) bool { return (synthetic.PromptTokens(at.Prompt)+at.Index)%16 == 15 }
	all := cellOf(t, spec, shiftedWhere(spec, 0.1, atPageEnd)).MainView().Slices
	slice := all[len(all)-1]
	if slice.Kind != result.SlicePeriodic || slice.Period != 16 || slice.Remainder != 15 || slice.All.ObservedKL.Positions != 12 {
		t.Fatalf("the last slice is %+v", slice)
	}
	near(t, "its KL", slice.All.ObservedKL.Mean, shiftedKL(0.1))
}

func TestOnlyWhatRepeatsInTwinsIsSystematic(t *testing.T) {
	spec := synthetic.Spec{Prompts: 2, Tokens: 3, Runs: 1, Unprobed: true, Forced: []record.PassKey{
		{View: record.Twin, Level: 1, Run: 1}, {View: record.Twin, Level: 1, Run: 2},
	}}
	// The part that repeats is twice the product of the twins' differences in the square roots of the probabilities.
	moves := func(shift float64) (best, second float64) {
		return math.Sqrt(0.5+shift) - math.Sqrt(0.5), math.Sqrt(0.25-shift) - 0.5
	}
	for name, shifts := range map[string][2]float64{"a fault": {0.05, 0.05}, "one twin": {0.05, 0}, "both ways": {0.05, -0.05}} {
		patched := spec
		patched.Probabilities = func(at synthetic.Position) []float64 { return synthetic.Shifted(shifts[at.Run-1]) }
		cell := cellOf(t, spec, patched)
		best1, second1 := moves(shifts[0])
		best2, second2 := moves(shifts[1])
		near(t, "what repeats of "+name, cell.Comparison.SystematicKL.Mean, 2*(best1*best2+second1*second2))
		near(t, "the KL of "+name, cell.SystematicView().Whole().ObservedKL.Mean, (shiftedKL(shifts[0])+shiftedKL(shifts[1]))/2)
		if positions := cell.Comparison.SystematicKL.Positions; positions != 6 {
			t.Errorf("%s: %d positions, want each of the 6 once", name, positions)
		}
	}
}
