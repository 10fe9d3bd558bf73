package gate_test

import (
	"math"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// jumping is a server with some rounding KL everywhere, whose second run is further off at one position of the first
// so many prompts. That position is too small for a spike, and too rare to move a mean.
func jumping(everywhere, jump float64, prompts int) spec {
	return spec{Runs: 2, Tokens: 64, Rounding: 0.0015, Probabilities: func(at position) []float64 {
		shift := math.Sqrt(everywhere/3) + 1e-6*float64(at.Index)
		if at.Run == 2 && at.Prompt < prompts && at.Index == 5+at.Prompt {
			shift -= math.Sqrt(jump / 3 * (1 + math.Sin(float64(at.Prompt))*0.8))
		}
		return synthetic.Shifted(shift)
	}}
}

func TestARace(t *testing.T) {
	steady := jumping(0, 0, 0)
	unrepeatable := func(kl float64) spec {
		return spec{Runs: 2, Tokens: 64, Probabilities: func(at position) []float64 {
			return synthetic.Shifted(math.Sqrt(kl/3) * float64(2*(at.Run%2)-1) * (1 + 1e-3*float64(at.Index)))
		}}
	}
	precise := func(side spec) spec { side.Rounding = 1e-5; return side }
	numericsCases{
		"alone": {stock: steady, patched: jumping(0, 0.012, 20), want: result.Different, reason: "what a race does"},
		"under other rounding": {stock: steady, patched: jumping(0.0015, 0.012, 20), want: result.Different,
			reason: "on 20 prompts two of its passes agree to the bit and then jump apart"},
		"not proven": {stock: steady, patched: jumping(0, 0.0036, 10), want: result.NumericsUndecided,
			reason: "may be a race"},
		"on a few prompts": {stock: steady, patched: jumping(0, 0.02, 5), want: result.NumericsUndecided,
			reason: "on 5 prompts two of its passes agree"},
		"no larger than stock's own runs differ": {stock: unprobed(unrepeatable(0.0012)), patched: jumping(0, 0.004, 32),
			want: result.WithinNoise},
		"one step of a 16-bit logit": {stock: precise(steady), patched: jumping(0, 0.0001, 32),
			flags: []string{"tolerance=noise"}, want: result.WithinNoise},
		"runs that part by rounding": {stock: steady, patched: jumping(0, 0.002, 32), want: result.WithinNoise},
		"runs that never agree":      {stock: steady, patched: unrepeatable(0.0016), want: result.WithinNoise},
		"stock does the same":        {stock: jumping(0, 0.012, 20), patched: jumping(0, 0.011, 24), want: result.WithinNoise},
		"within a wide tolerance": {stock: steady, patched: jumping(0, 0.012, 20), flags: []string{"tolerance=quant"},
			want: result.WithinNoise},
	}.check(t)
}

func TestARaceIsNamed(t *testing.T) {
	t.Parallel()
	findings := judged(t, jumping(0, 0, 0), jumping(0.0015, 0.012, 20)).Findings
	if len(findings) != 1 || findings[0].Kind != "unrepeatable" {
		t.Errorf("got %+v", findings)
	}
}

func TestARaceShowsInOneRunAndItsFollowedPass(t *testing.T) {
	t.Parallel()
	stock := jumping(0, 0, 0)
	stock.Runs, stock.Finish = 1, func(m *record.Manifest) { m.ID = "stock" }
	for want, jump := range map[result.Numerics]float64{result.Different: 0.012, result.WithinNoise: 0.002} {
		twoRuns := jumping(0.0015, jump, 20)
		patched := spec{
			Forced: []record.PassKey{{View: record.Followed, Level: 1, Run: 1}},
			Finish: func(m *record.Manifest) { m.Schedule.Baseline = "stock" },
			Probabilities: func(at position) []float64 {
				if at.View == record.Followed {
					at.Run = 2
				}
				return twoRuns.Probabilities(at)
			},
		}
		if verdict := judged(t, stock, patched); verdict.Numerics != want {
			t.Errorf("a jump of %v is %s, want %s: %q", jump, verdict.Numerics, want, verdict.Reasons)
		}
	}
}
