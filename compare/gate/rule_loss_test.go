package gate_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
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
			if verdict.Status != result.Fail || !strings.Contains(verdict.Reasons[0], test.reason) {
				t.Errorf("got %s, want a fail with %q: %q", verdict.Status, test.reason, verdict.Reasons)
			}
		})
	}
}

// inStarts has a managed server's runs in the given starts.
func inStarts(base spec, starts ...int) spec {
	base.Runs = len(starts)
	return finishing(base, func(m *record.Manifest) {
		m.Schedule.Managed, m.Starts = true, make([]record.Start, starts[len(starts)-1]+1)
		for i := range m.Starts {
			m.Starts[i].LoadS = new(240.0)
		}
		for i, pass := range m.Passes {
			if pass.View == record.Timed {
				m.Passes[i].Start = starts[pass.Run-1]
			}
		}
	})
}

func TestASlowPatchPassesUnderNoDesign(t *testing.T) {
	for name, test := range map[string]struct {
		stock, patched spec
		want           result.Status
		reason         string
	}{
		"two starts": {inStarts(faster(3, -3, 5, -4), 0, 0, 1, 1), inStarts(faster(-60, -58, -66, -65), 0, 0, 1, 1),
			result.Fail, "proven loss"},
		"one start": {inStarts(spec{}, 0, 0), inStarts(faster(-30, -30), 0, 0), result.Fail, "proven loss"},
		"one run":   {spec{Runs: 1}, faster(-91), result.Fail, "proven loss"},
		"noisy runs": {faster(40, -40, 30, -35), faster(-85, -45, -80, -50),
			result.Inconclusive, "too large to pass"},
		"just over a tenth": {inStarts(spec{}, 0, 1), inStarts(faster(-11, -11), 0, 0), result.Inconclusive,
			"Using --runs 4 --starts 4, which takes about 32 minutes"},
		"hidden by a server's age": {inStarts(spec{}, 0, 1), inStarts(faster(-25, 25), 0, 0), result.Inconclusive,
			"by -25.0% in the first run of each server start"},
		"under a tenth": {inStarts(spec{}, 0, 1), inStarts(faster(-8, -8), 0, 0), result.Pass, "A loss of over 5% is not ruled out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test.stock.Prompts, test.stock.Tokens, test.stock.Runs = 4, 2, cmp.Or(test.stock.Runs, 4)
			verdict := judged(t, test.stock, test.patched)
			reasons := strings.Join(verdict.Reasons, "\n")
			if verdict.Status != test.want || !strings.Contains(reasons, test.reason) ||
				verdict.Levels["1"].Speed == result.NoMeasurableChange {
				t.Errorf("got %s and %s, want %s with %q in:\n%s",
					verdict.Status, verdict.Levels["1"].Speed, test.want, test.reason, reasons)
			}
		})
	}
}

// The interval that the report shows rules out a loss, though the one corrected for three levels would not.
func TestAGainIsNotCalledAPossibleLoss(t *testing.T) {
	t.Parallel()
	levels := []int{1, 2, 3}
	stock, patched := spec{Prompts: 4, Tokens: 2, Runs: 4, Levels: levels}, faster(25, 105, 45, 75)
	verdict := judged(t, stock, patched)
	change := compared(t, stock, patched).Cells[0].Comparison.Changes[result.MetricThroughput]
	if change.CI95[0] < 0 || change.Corrected(len(levels))[0] > -5 {
		t.Fatalf("the case needs intervals on both sides of the limit: %v, %v", change.CI95, change.Corrected(len(levels)))
	}
	if !verdict.SpeedEstablished || verdict.SpeedDoubt != "" {
		t.Errorf("speed is in doubt: %q", verdict.Reasons)
	}
}

func TestSpeedCanBeLeftOut(t *testing.T) {
	t.Parallel()
	measured := compared(t, spec{Prompts: 4, Tokens: 2, Runs: 4}, faster(-50, -50, -51, -49))
	policy := gate.Policy{IgnoreSpeed: true}
	if verdict, err := gate.Judge(measured, policy); err != nil || verdict.Status != result.Pass ||
		verdict.Levels["1"].Speed != result.NotJudged || measured.Design.NotJudged != "" {
		t.Errorf("got %+v, %v", verdict, err)
	}
	policy.Limits = policyOf(t, "max-throughput-drop=5").Limits
	if _, err := gate.Judge(measured, policy); err == nil || !strings.Contains(err.Error(), "--speed=false") {
		t.Errorf("a limit on speed went with ignoring it: %v", err)
	}
}

func TestAWideIntervalIsNotCalledCloseToTheLimit(t *testing.T) {
	for want, patched := range map[string]spec{
		"would narrow the interval to 5%": faster(-10, 20, -8, 21),
		"use a quieter machine":           faster(-45, 75, -40, 76),
		"too close to the limit":          faster(4, 4.1, 3.9, 4),
	} {
		measured := compared(t, spec{Prompts: 4, Tokens: 2, Runs: 4}, patched)
		centre := 100 * (measured.Cells[0].Comparison.Changes[result.MetricThroughput].Spread.Centre - 1)
		verdict := verdictOn(t, measured, fmt.Sprint("min-throughput-gain=", centre))
		if !strings.Contains(verdict.Reasons[0], want) {
			t.Errorf("no %q in %q", want, verdict.Reasons)
		}
	}
}

func TestOneRunOnAnUnsteadyMachineProvesNoLoss(t *testing.T) {
	t.Parallel()
	// The same time is lost in both: evenly, or all in the first quarter of the run.
	for want, lost := range map[result.Status]func(prompt int) float64{
		result.Fail:         func(int) float64 { return 0.4 },
		result.Inconclusive: func(prompt int) float64 { return 1.6 * float64(1-min(prompt/2, 1)) },
	} {
		patched := spec{
			Edit:   func(prompt int, r *record.Response) { r.E2ES *= 1 + lost(prompt) },
			Finish: func(m *record.Manifest) { m.Passes[0].WallS *= 1.4 },
		}
		if verdict := judged(t, spec{Prompts: 8, Runs: 1}, patched); verdict.Status != want {
			t.Errorf("got %s, want %s: %q", verdict.Status, want, verdict.Reasons)
		}
	}
}
