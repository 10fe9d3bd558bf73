package main

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
)

func mustPlan(t *testing.T, set string) []trial {
	t.Helper()
	trials, err := plan(set, nil)
	if err != nil {
		t.Fatal(err)
	}
	return trials
}

func TestReportSetIsLargeEnough(t *testing.T) {
	harmless, inBand, perKind := 0, 0, map[string]int{}
	for _, trial := range mustPlan(t, "report") {
		switch {
		case !trial.patch.Faulty:
			harmless++
		case band.holds(trial.target):
			inBand++
		case !trial.patch.NoKL:
			continue
		}
		perKind[trial.patch.Name]++
	}
	if harmless < 300 || inBand < 300 {
		t.Errorf("%d harmless and %d faulty in the band", harmless, inBand)
	}
	for _, patch := range engine.Patches() {
		if perKind[patch.Name] < 20 && !patch.Extra {
			t.Errorf("%s runs %d times", patch.Name, perKind[patch.Name])
		}
	}
}

func TestSetsShareNoSeedOrThreshold(t *testing.T) {
	type setting struct {
		patch     string
		threshold int
	}
	seeds, settings := map[int64]bool{}, map[setting]bool{}
	for _, trial := range mustPlan(t, "tune") {
		seeds[trial.config.Seed] = true
		if _, varies := thresholds[trial.patch.Name]; varies {
			settings[setting{trial.patch.Name, trial.config.Parameter}] = true
		}
	}
	for _, trial := range mustPlan(t, "report") {
		if seeds[trial.config.Seed] || settings[setting{trial.patch.Name, trial.config.Parameter}] {
			t.Errorf("%+v was used for tuning", trial.config)
		}
	}
}

// response gives every token the same logprob, and lists the ids 0 to 5 as its alternatives.
func response(text string, logprob float32, ids ...int32) *record.Response {
	r := &record.Response{Text: text}
	for _, id := range ids {
		r.Append(id, logprob, []int32{0, 1, 2, 3, 4, 5}, make([]float32, 6))
	}
	return r
}

func TestRulesInUseElsewhere(t *testing.T) {
	for name, c := range map[string]struct {
		patched *record.Response
		want    ruleFailures
	}{
		"small difference":      {response("ab", -1.04, 0, 1), ruleFailures{}},
		"large difference":      {response("ab", -1.06, 0, 1), ruleFailures{Logprob: true}},
		"null":                  {response("ab", record.Null(), 0, 1), ruleFailures{Logprob: true}},
		"flip to the fifth":     {response("ae", -1, 0, 4), ruleFailures{Text: true}},
		"flip to the sixth":     {response("af", -1, 0, 5), ruleFailures{Text: true, TopFive: true}},
		"nothing after a flip":  {response("cf", -9, 2, 5), ruleFailures{Text: true}},
		"a request that failed": {&record.Response{Error: &record.Failure{}}, ruleFailures{true, true, true}},
	} {
		if got := judgePairs([]pair{{response("ab", -1, 0, 1), c.patched}}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTables(t *testing.T) {
	scored := func(name, numerics string, kl float64, kinds ...string) (r outcome) {
		for _, patch := range engine.Patches() {
			if patch.Name == name {
				r.patch = patch
			}
		}
		r.Verdict.Numerics, r.Divergence = numerics, engine.Divergence{Positions: 1, Sum: kl}
		for _, kind := range kinds {
			r.Findings = append(r.Findings, finding{Kind: kind})
		}
		return r
	}
	var out strings.Builder
	writeTables(&out, []outcome{
		scored("sum-order", "identical", 0), scored("sum-order", "within_noise", 0), scored("sum-order", "different", 0),
		scored("odd-batch", "different", 0.01, "batch_shape"),
		scored("odd-batch", "different", 0.01, "concurrency"),
		scored("odd-batch", "different", 0.01, "batch_shape", "cache_hit"),
		scored("odd-batch", "inconclusive", 0.05, "ambiguous"),
		scored("odd-batch", "within_tolerance", 0.001),
	})
	for _, want := range []string{
		"| `sum-order` | 2 | 1 (50%) | 0 (0%) |",
		"| `odd-batch` | 4 | 3 (75%) | 1 (25%) | 0 (0%) |",
		"| 0.3 to 1 | 1 | 0 (0%) |",
		"| 3 to 10 | 3 | 3 (100%) |",
		"| `odd-batch` | 4 | 2 (50%) | 1 (25%) | 1 (25%) | 1 (25%) |",
		"1 harmless ones that were bit-identical",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, out.String())
		}
	}
}
