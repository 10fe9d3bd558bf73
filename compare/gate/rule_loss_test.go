package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

func TestALossCannotBeHidden(t *testing.T) {
	// Half the throughput at the same latency, as when one slow answer holds up each wave.
	stalled := func(wave bool) func(*record.Manifest) {
		return func(m *record.Manifest) {
			m.Schedule.Wave = wave
			for i := range m.Passes {
				m.Passes[i].WallS *= 2
			}
		}
	}
	inWaves := finishing(spec{}, func(m *record.Manifest) { m.Schedule.Wave = true })
	uncounted := faster(-90, -90.1, -89.9, -90)
	uncounted.Edit = editing(1, func(r *record.Response) { r.OutputTokens = nil }).Edit
	for name, test := range map[string]struct {
		stock, patched spec
		flag, reason   string
	}{
		"by a latency limit, in waves": {inWaves, finishing(spec{}, stalled(true)), "max-latency-increase=10", "over 5%"},
		"by a loose one":               {inWaves, finishing(spec{}, stalled(true)), "max-latency-increase=500", "over 5%"},
		"by one in a closed loop":      {spec{}, finishing(spec{}, stalled(false)), "max-latency-increase=10", "over 9.09%"},
		"by a missing token count":     {spec{}, uncounted, "", "throughput in requests changed by -90.0%"},
		"the same, from a limit":       {spec{}, uncounted, "max-throughput-drop=20", "does not meet"},
		"by one far slower run":        {spec{}, faster(-20, -21, -95, -19), "", "far worse than the rest"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test.stock.Prompts, test.stock.Tokens, test.stock.Runs = 4, 2, 4
			verdict := judged(t, test.stock, test.patched, strings.Fields(test.flag)...)
			if verdict.Status != gate.Fail || !strings.Contains(verdict.Reasons[0], test.reason) {
				t.Errorf("got %s, want a fail with %q: %q", verdict.Status, test.reason, verdict.Reasons)
			}
		})
	}
}
