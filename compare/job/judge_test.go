package job

import (
	"reflect"
	"testing"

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
		want      standing
	}{
		"a named fault":           {different("everywhere", 0), true, standing{failed: true, located: true}},
		"an unnamed one":          {different("ambiguous", 0), true, standing{failed: true}},
		"one that looks rare":     {different("rare_requests", 0), true, standing{failed: true}},
		"an unconfirmed one":      {different("everywhere", 1), true, standing{located: true}},
		"wrong behaviour":         {gate.Verdict{Behaviour: gate.Fail}, true, standing{failed: true}},
		"a small doubt of speed":  {speed(gate.Inconclusive, true), true, standing{}},
		"a large one":             {speed(gate.Inconclusive, false), false, standing{needsRuns: true}},
		"a loss by the allowance": {speed(gate.Fail, false), true, standing{needsRuns: true}},
		"a proven loss":           {speed(gate.Fail, false), false, standing{}},
	} {
		result := &compare.Result{Design: compare.Design{Allowance: test.allowance}}
		test.want.wantsRuns, test.want.doubts = test.verdict.WantsRuns, test.verdict.Doubts
		if got, _ := standingOf(report.Variant{Result: result, Verdict: &test.verdict}, nil); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
