package gate_test

import (
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

// firstTokensLate delays the first token of some prompts, and makes up for it while decoding.
func firstTokensLate(microseconds int64, prompts int) spec {
	return editing(prompts, func(r *record.Response) {
		for i, arrival := range r.ArrivalsUS {
			r.ArrivalsUS[i] = max(arrival, r.ArrivalsUS[0]+microseconds*int64(max(1-i, 0)))
		}
	})
}

func TestLargeRisesAreNamed(t *testing.T) {
	for name, test := range map[string]struct {
		runs    int
		patched spec
		want    []string
	}{
		"every first token":      {4, firstTokensLate(100_000, 8), []string{"the time to first token rose by 500%"}},
		"even in one run":        {1, firstTokensLate(100_000, 8), []string{"the time to first token rose by 500%"}},
		"one length of prompt":   {4, firstTokensLate(20_000, 1), []string{"the time to first token of 10-token prompts rose by 100%"}},
		"a small rise":           {4, firstTokensLate(4_000, 8), nil},
		"one that is not proven": {1, firstTokensLate(6_000, 8), nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verdict := judged(t, spec{Prompts: 8, Runs: test.runs}, test.patched)
			if verdict.Status != gate.Pass || !slices.Equal(verdict.Rises, test.want) {
				t.Errorf("got %s with %q, want a pass with %q", verdict.Status, verdict.Rises, test.want)
			}
		})
	}
}

func TestARiseInVRAMIsNamed(t *testing.T) {
	t.Parallel()
	result := compared(t, spec{Prompts: 4, Tokens: 2}, spec{})
	result.Stock.Schedule.Managed, result.Patched.Schedule.Managed = true, true
	result.Cells[0].Stock.PeakVRAMBytes, result.Cells[0].Patched.PeakVRAMBytes = new(10.0*(1<<30)), new(20.0*(1<<30))
	if verdict := verdictOn(t, result); !slices.Equal(verdict.Rises, []string{"peak VRAM rose by 100%"}) ||
		!slices.Contains(verdict.Reasons, "At concurrency 1, peak VRAM went from 10.00 to 20.00 GiB (+100.0%).") {
		t.Errorf("got %q and %q", verdict.Rises, verdict.Reasons)
	}
	result.Design.Paired = false
	if verdict, err := gate.Judge(result, gate.Policy{IgnoreSpeed: true}); err != nil || len(verdict.Rises) != 1 {
		t.Errorf("--speed=false hides it: %+v, %v", verdict, err)
	}
}
