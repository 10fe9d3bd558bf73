package gate

import (
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// This test changes a table, so it must not run beside others.
func TestANewRuleIsOneFunctionAndOneRow(t *testing.T) {
	measured, err := compare.Sources(synthetic.Build(synthetic.Spec{}), synthetic.Build(synthetic.Spec{}), compare.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if before, err := Judge(measured, Policy{}); err != nil || before.Status != result.Pass {
		t.Fatalf("without the rule, got %+v, %v", before, err)
	}

	answersTooShort := func(s subject) []ruling {
		if longest := s.evidence().LongestAnswer; longest < 100 {
			return fail("length", "no answer has over %d tokens.", longest)
		}
		return nil
	}
	defer func(table []rule) { numericsRules = table }(numericsRules)
	numericsRules = append(slices.Clone(numericsRules), where(subject.hasEvidence, answersTooShort))

	after, err := Judge(measured, Policy{})
	if err != nil || after.Status != result.Fail || after.Levels["1"].Numerics != result.Different ||
		!slices.Equal(after.Reasons, []string{"At concurrency 1, no answer has over 16 tokens."}) {
		t.Errorf("with the rule, got %+v, %v", after, err)
	}
}

func TestAPeriodicSliceSharesItsErrorRateWithEveryRemainderOfEveryCase(t *testing.T) {
	const remainders = 16 + 32 + 64 + 128 + 256
	amongThree := subject{otherCases: 2}
	for kind, want := range map[result.SliceKind]int{result.SliceAll: 3 * 10, result.SlicePeriodic: 3 * (10 + remainders)} {
		if got := amongThree.testsWith(&result.Slice{Kind: kind}, 10); got != want {
			t.Errorf("%s: %d tests, want %d", kind, got, want)
		}
	}
}

// Scoring a prompt is the noisier route here, so more may repeat there than in decoding.
func TestWhatRepeatsIsHeldToTheLimitOfItsOwnView(t *testing.T) {
	twins := func(name record.View, kl, repeats, noise float64) *result.View {
		whole := result.Divergence{Systematic: &result.Signed{Mean: repeats}, RepeatNoise: &noise, SmoothRepeatNoise: noise}
		whole.ObservedKL.Mean, whole.ObservedKL.DistinctPositions = kl, 100
		return &result.View{Name: name, Slices: []*result.Slice{{Kind: result.SliceAll, All: whole}}}
	}
	for repeats, held := range map[float64]bool{3e-4: false, 6e-4: true} {
		decoded, scored := twins(record.Twin, 1, 5e-5, 0), twins(record.TwinScored, 1, repeats, 0.003)
		cell := &result.Cell{Comparison: &result.Comparison{
			Evidence: &result.Evidence{Views: []*result.View{decoded, scored}}, SystematicKL: scored.Whole().Systematic,
			Reference: &result.Reference{ExcessKLCI95: &result.Interval{-0.02, -0.01}},
		}}
		side := &result.Side{Server: &record.Server{}}
		s := subject{result: &result.Result{Stock: side, Patched: side, Reference: side}, cell: cell}
		s.policy.Tolerance = standardTolerance
		// The limits are a twentieth of 0.002 in decoding, and of three times 0.003 in scoring.
		if got := referenceMayShare(s) != nil; got != held {
			t.Errorf("with %g repeating, held back: %t", repeats, got)
		}
	}
}
