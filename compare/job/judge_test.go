package job

import (
	"reflect"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

func TestStanding(t *testing.T) {
	speed := func(status result.Status, advisory bool) result.Verdict {
		checks := []result.Check{{Gate: "throughput", Status: status, Advisory: advisory}}
		checks[0].NeedsRuns = status == result.Inconclusive && !advisory
		return result.Verdict{Checks: checks, WantsRuns: status == result.Inconclusive}
	}
	different := func(kind string, doubts int) result.Verdict {
		return result.Verdict{Numerics: result.Different, Findings: []result.Finding{{Kind: kind}}, Doubts: make([]record.Doubt, doubts)}
	}
	for name, test := range map[string]struct {
		verdict   result.Verdict
		allowance bool
		want      standing
	}{
		"a named fault":           {different("everywhere", 0), true, standing{failed: true, located: true}},
		"an unnamed one":          {different("ambiguous", 0), true, standing{failed: true}},
		"one that looks rare":     {different("rare_requests", 0), true, standing{failed: true}},
		"an unconfirmed one":      {different("everywhere", 1), true, standing{located: true}},
		"wrong behaviour":         {result.Verdict{Behaviour: result.Fail}, true, standing{failed: true}},
		"a small doubt of speed":  {speed(result.Inconclusive, true), true, standing{}},
		"a large one":             {speed(result.Inconclusive, false), false, standing{needsRuns: true}},
		"a loss by the allowance": {speed(result.Fail, false), true, standing{needsRuns: true}},
		"a proven loss":           {speed(result.Fail, false), false, standing{}},
	} {
		result := &result.Result{Design: result.Design{Allowance: test.allowance}}
		test.want.wantsRuns, test.want.doubts = test.verdict.WantsRuns, test.verdict.Doubts
		if got, _ := standingOf(report.Variant{Result: result, Verdict: &test.verdict}, nil); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
