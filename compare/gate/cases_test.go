package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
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
		alone, all gate.Status
	}{
		"a loss that is just proven": {slower(1.1), gate.Fail, gate.Inconclusive},
		"a large loss":               {slower(1.4), gate.Fail, gate.Fail},
		"a numerical fault":          {diverging(0.02, nil), gate.Fail, gate.Fail},
		"no change":                  {slower(1), gate.Pass, gate.Pass},
	} {
		result := compared(t, stock, test.patched)
		verdict, err := gate.Judge(result, gate.Policy{Cases: 12})
		if alone := verdictOn(t, result).Status; err != nil || alone != test.alone || verdict.Status != test.all {
			t.Fatalf("%s: alone %s, and among 12 %+v, %v", name, alone, verdict, err)
		}
		if test.all == gate.Inconclusive && (!strings.Contains(verdict.Reasons[0], "among 12 cases") || !verdict.WantsRuns) {
			t.Errorf("%s: %q", name, verdict.Reasons)
		}
	}
}
