package job

import (
	"reflect"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

func TestStanding(t *testing.T) {
	speed := func(status result.Status, label result.Speed, wants, needs bool) result.Verdict {
		checks := []result.Check{{Gate: "throughput", Level: "2", Status: status, WantsRuns: wants, NeedsRuns: needs}}
		return result.Verdict{Status: status, Checks: checks, WantsRuns: wants, Levels: map[string]*result.Level{"2": {Speed: label}}}
	}
	different := func(kind string, doubts int) result.Verdict {
		return result.Verdict{Numerics: result.Different, Findings: []result.Finding{{Kind: kind}}, Doubts: make([]record.Doubt, doubts)}
	}
	for name, test := range map[string]struct {
		verdict result.Verdict
		want    standing
	}{
		"a named fault":          {different("everywhere", 0), standing{failed: true, located: true}},
		"an unnamed one":         {different("ambiguous", 0), standing{failed: true}},
		"one that looks rare":    {different("rare_requests", 0), standing{failed: true}},
		"an unconfirmed one":     {different("everywhere", 1), standing{located: true}},
		"wrong behaviour":        {result.Verdict{Behaviour: result.Fail}, standing{failed: true}},
		"no change in speed":     {speed(result.Pass, result.NoMeasurableChange, false, false), standing{}},
		"a gain not yet shown":   {speed(result.Pass, result.Unclear, false, false), unsure},
		"a small doubt of speed": {speed(result.Inconclusive, result.Unclear, true, false), unsure},
		"a large one":            {speed(result.Inconclusive, result.Unclear, true, true), slower},
		"a loss in few starts":   {speed(result.Fail, result.Slower, false, true), standing{wantsRuns: theLevel, needsRuns: theLevel, needsStarts: true}},
		"a proven loss":          {speed(result.Fail, result.Slower, false, false), standing{}},
	} {
		side := &result.Side{Workload: &record.Workload{Phases: []string{"synthetic"}}, Schedule: &record.Schedule{}}
		measured := &result.Result{Stock: side, Patched: side, Cells: []*result.Cell{{Level: 2}}}
		if test.verdict.Levels == nil {
			test.verdict.Levels = map[string]*result.Level{"2": {}}
		}
		got, _ := standingOf(report.Variant{Result: measured, Verdict: &test.verdict}, nil)
		if test.want.doubts, got.numerics = test.verdict.Doubts, ""; !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestWhatTooFewRoundsShowIsTimedAgain(t *testing.T) {
	for label, status := range map[result.Speed]result.Status{result.Faster: result.Pass, result.Slower: result.Fail} {
		for rounds, want := range map[int]int{1: 1, 3: 1, 4: 0} {
			side := &result.Side{Workload: &record.Workload{Phases: []string{"synthetic"}}, Schedule: &record.Schedule{}}
			measured := &result.Result{Stock: side, Patched: side, Design: result.Design{Unit: result.UnitRound},
				Cells: []*result.Cell{{Level: 2, Comparison: &result.Comparison{Rounds: rounds}}}}
			verdict := &result.Verdict{Status: status, Levels: map[string]*result.Level{"2": {Speed: label}},
				Checks: []result.Check{{Gate: "throughput", Level: "2", Status: status}}}
			if got, _ := standingOf(report.Variant{Result: measured, Verdict: verdict}, nil); len(got.needsRuns) != want {
				t.Errorf("%s in %d rounds: %+v", label, rounds, got)
			}
		}
	}
}
