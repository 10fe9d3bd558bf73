package job

import (
	"testing"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/report"
)

func TestStanding(t *testing.T) {
	speed := func(status gate.Status, advisory bool) gate.Verdict {
		checks := []gate.Check{{Gate: "throughput", Status: status, Advisory: advisory}}
		checks[0].NeedsRuns = status == gate.Inconclusive && !advisory
		return gate.Verdict{Checks: checks, WantsRuns: status == gate.Inconclusive}
	}
	different := func(kind string, doubts int) gate.Verdict {
		return gate.Verdict{Numerics: gate.Different, Findings: []gate.Finding{{Kind: kind}}, Doubts: make([]gate.Doubt, doubts)}
	}
	for name, test := range map[string]struct {
		verdict   gate.Verdict
		allowance bool
		want      capture.Standing
	}{
		"a named fault":           {different("everywhere", 0), true, capture.Standing{Failed: true, Located: true}},
		"an unnamed one":          {different("ambiguous", 0), true, capture.Standing{Failed: true}},
		"one that looks rare":     {different("rare_requests", 0), true, capture.Standing{Failed: true}},
		"an unconfirmed one":      {different("everywhere", 1), true, capture.Standing{Located: true}},
		"a lapse of behaviour":    {gate.Verdict{Behaviour: gate.Fail}, true, capture.Standing{Failed: true}},
		"a small doubt of speed":  {speed(gate.Inconclusive, true), true, capture.Standing{}},
		"a large one":             {speed(gate.Inconclusive, false), false, capture.Standing{NeedsRuns: true}},
		"a loss by the allowance": {speed(gate.Fail, false), true, capture.Standing{NeedsRuns: true}},
		"a proven loss":           {speed(gate.Fail, false), false, capture.Standing{}},
	} {
		result := &compare.Result{Design: compare.Design{Allowance: test.allowance}}
		if got, _ := standing(report.Variant{Result: result, Verdict: &test.verdict}, nil); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
