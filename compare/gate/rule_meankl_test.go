package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

func TestMeanKL(t *testing.T) {
	numericsCases{
		"large change": {patched: diverging(0.006, nil), want: result.Different, reason: "margin of 0.002"},
		"at the margin": {
			patched: diverging(0.00195, nil),
			want:    result.NumericsUndecided, reason: "too near the margin",
		},
		"noise tolerance": {
			patched: diverging(3e-4, nil),
			flags:   []string{"tolerance=noise"}, want: result.Different,
		},
		"quant tolerance": {
			patched: diverging(0.02, nil),
			flags:   []string{"tolerance=quant"}, want: result.WithinTolerance,
		},
		"a number ignores noise": {
			stock:   diverging(0.002, secondRun),
			patched: diverging(0.001, nil),
			flags:   []string{"tolerance=1e-4"}, want: result.Different,
		},
		"noise widens the margin": {
			stock:   diverging(0.003, secondRun),
			patched: diverging(0.005, nil),
			want:    result.WithinNoise,
		},
		"too noisy to tell": {
			stock:   diverging(0.03, secondRun),
			patched: diverging(0.03, nil),
			want:    result.NumericsUndecided, reason: "too noisy",
		},
		"the patch's noise": {patched: diverging(0.012, secondRun), want: result.Different},
		"first token alone": {
			patched: diverging(0.008, func(at position) bool { return at.Index == 0 }),
			want:    result.Different, reason: "come from prefill",
		},
		"one context band": {
			stock:   spec{Prompts: 64},
			patched: diverging(0.006, func(at position) bool { return (synthetic.PromptTokens(at.Prompt)+at.Index)/32 == 1 }),
			want:    result.Different, reason: "contexts of 32 to 63",
		},
		"last run alone": {
			stock:   spec{Runs: 6},
			patched: diverging(0.006, func(at position) bool { return at.Run == 6 }),
			want:    result.Different, reason: "the last run",
		},
		"hidden by certain tokens": {
			stock: replacing(certain.Probabilities(position{}), func(at position) bool { return at.Index%8 != 7 }),
			patched: spec{Probabilities: func(at position) []float64 {
				if at.Index%8 != 7 {
					return certain.Probabilities(at)
				}
				return diverging(0.008, nil).Probabilities(at)
			}},
			want: result.Different, reason: "where stock is unsure",
		},
		"first run alone": {
			stock:   spec{Runs: 6},
			patched: diverging(0.006, func(at position) bool { return at.Run == 1 }),
			want:    result.Different, reason: "over run 1",
		},
		"one far worse prompt hides nothing": {
			patched: spec{Probabilities: func(at position) []float64 {
				if at.Prompt == 7 {
					return synthetic.Shifted(0.24)
				}
				return diverging(0.0025, nil).Probabilities(at)
			}},
			want: result.Different, reason: "the results differ",
		},
	}.check(t)
}

func TestRoundingNoise(t *testing.T) {
	noisy, unprobed := spec{Rounding: 0.0015}, spec{Unprobed: true}
	numericsCases{
		"as noisy as stock": {stock: noisy, patched: diverging(0.0025, nil), want: result.WithinNoise},
		"three times":       {stock: noisy, patched: diverging(0.0048, nil), want: result.Different},
		"the cap holds": {stock: spec{Rounding: 0.02}, patched: diverging(0.015, nil), want: result.NumericsUndecided,
			reason: "too noisy"},
		"and under quant": {stock: spec{Rounding: 0.08}, patched: diverging(0.07, nil),
			flags: []string{"tolerance=quant"}, want: result.NumericsUndecided},
		"no probe": {stock: unprobed, patched: diverging(0.005, nil), want: result.NumericsUndecided,
			reason: "--reference"},
		"no probe, too much": {stock: unprobed, patched: diverging(0.02, nil), want: result.Different},
		"no probe, not everywhere": {
			stock: unprobed, patched: diverging(0.008, func(at position) bool { return at.Index == 0 }), want: result.Different,
		},
	}.check(t)
	warnings := judged(t, spec{Rounding: 0.02}, diverging(0.001, nil)).Warnings
	if !strings.Contains(strings.Join(warnings, " "), "prefill and decode disagree") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestAFaultAtPageStartsIsNotDiluted(t *testing.T) {
	t.Parallel()
	pageStart := func(at position) bool { return (synthetic.PromptTokens(at.Prompt)+at.Index)%32 == 17 }
	verdict := judged(t, spec{Tokens: 64}, diverging(0.012, pageStart))
	if found := verdict.Findings; len(found) != 1 || found[0].Kind != "context_period" ||
		*found[0].ContextPeriod != 32 || *found[0].ContextRemainder != 17 {
		t.Errorf("got %s with %+v", verdict.Status, found)
	}
}

func TestASmallSliceThatIsMerelyWideIsNotCovered(t *testing.T) {
	t.Parallel()
	verdict := judged(t, spec{}, diverging(0.012, func(at position) bool { return at.Index == 0 && at.Prompt%8 == 0 }))
	if notCovered := strings.Join(verdict.NotCovered, " "); verdict.Status != result.Pass ||
		!strings.Contains(notCovered, "in tokens that come from prefill, but on too few tokens to be sure") {
		t.Errorf("got %s: %q, and not covered: %s", verdict.Status, verdict.Reasons, notCovered)
	}
}
