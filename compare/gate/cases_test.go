package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
)

func TestAFailureMustStandAmongAllTheCases(t *testing.T) {
	t.Parallel()
	// slower loses so much speed, give or take 1.5% from run to run.
	slower := func(factor float64) spec {
		return spec{Runs: 4, SecondsPerToken: func(_, run int) float64 { return 0.01 * factor * (0.97 + 0.012*float64(run)) }}
	}
	stock := spec{Runs: 4, SecondsPerToken: func(_, run int) float64 { return 0.01 + 0.0001*float64(run%2) }}
	for name, test := range map[string]struct {
		patched    spec
		alone, all result.Status
	}{
		"a loss that is just proven": {slower(1.1), result.Fail, result.Inconclusive},
		"a large loss":               {slower(1.4), result.Fail, result.Fail},
		"a numerical fault":          {diverging(0.02, nil), result.Fail, result.Fail},
		"no change":                  {slower(1), result.Pass, result.Pass},
	} {
		measured := compared(t, stock, test.patched)
		verdict, err := gate.Judge(measured, gate.Policy{Cases: 12})
		if alone := verdictOn(t, measured).Status; err != nil || alone != test.alone || verdict.Status != test.all {
			t.Fatalf("%s: alone %s, and among 12 %+v, %v", name, alone, verdict, err)
		}
		if test.all == result.Inconclusive && (!strings.Contains(verdict.Reasons[0], "among 12 cases") || !verdict.WantsRuns) {
			t.Errorf("%s: %q", name, verdict.Reasons)
		}
	}
}
