package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// faster has so many percent more throughput in each run.
func faster(percents ...float64) spec {
	return spec{SecondsPerToken: func(_, run int) float64 { return 0.01 / (1 + percents[run-1]/100) }}
}

func TestSpeed(t *testing.T) {
	steady, slow, unsteady := faster(9, 10, 11, 10), faster(-21, -20, -19, -20), faster(-20, 10, -15, 5)
	elsewhere := finishing(slow, func(m *record.Manifest) { m.Hardware.GPUs = []record.GPU{{Name: "Other card"}} })
	for name, test := range map[string]struct {
		patched   spec
		flag      string
		want      result.Status
		reason    string
		wantsRuns bool
	}{
		"a gain":                    {steady, "", result.Pass, "+10.0%", false},
		"a proven loss":             {slow, "", result.Fail, "proven loss", false},
		"a small loss":              {faster(-3, -3.1, -2.9, -3), "", result.Pass, "-3.0%", false},
		"not established":           {unsteady, "", result.Pass, "A loss of over 5% is not ruled out", true},
		"no measurable change":      {faster(1, -1, 0.5, -0.5), "", result.Pass, "(95% interval -1.4% to +1.5%)", false},
		"a proven claim":            {steady, "min-throughput-gain=5", result.Pass, "meets --min-throughput-gain 5", false},
		"a disproven claim":         {steady, "min-throughput-gain=15", result.Fail, "does not meet", false},
		"an open claim":             {steady, "min-throughput-gain=9.5", result.Inconclusive, "Using --runs 13, which takes", true},
		"an accepted loss":          {slow, "max-throughput-drop=25", result.Pass, "", false},
		"an unaccepted loss":        {slow, "max-throughput-drop=15", result.Fail, "", false},
		"latency":                   {slow, "max-latency-increase=20", result.Fail, "mean latency changed by +25", false},
		"latency accepted":          {slow, "max-latency-increase=30", result.Pass, "", false},
		"TTFT under a time":         {steady, "max-ttft=p95=19ms", result.Pass, "TTFT p95", false},
		"TTFT over a time":          {steady, "max-ttft=p95=17ms", result.Fail, "", false},
		"TPOT increase":             {faster(-3, -3.1, -2.9, -3), "max-tpot=p99=+2%", result.Fail, "TPOT p99", false},
		"another limit, and a loss": {slow, "max-error-rate=1", result.Fail, "proven loss", false},
		"error rate":                {editing(1, failRequest), "max-error-rate=10", result.Fail, "25% of", false},
		"VRAM not measured":         {steady, "max-vram-increase=5", result.Inconclusive, "cannot be judged", false},
		"other hardware":            {elsewhere, "", result.Pass, "different hardware", false},
		"a claim on other hardware": {elsewhere, "max-throughput-drop=50", result.Inconclusive, "different hardware", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verdict := judged(t, spec{Prompts: 4, Tokens: 2, Runs: 4}, test.patched, strings.Fields(test.flag)...)
			if reasons := strings.Join(verdict.Reasons, "\n"); verdict.Status != test.want || !strings.Contains(reasons, test.reason) || verdict.WantsRuns != test.wantsRuns {
				t.Errorf("got %s (more runs: %v), want %s with %q in:\n%s", verdict.Status, verdict.WantsRuns, test.want, test.reason, reasons)
			}
		})
	}
}

func TestAPercentileIsJudgedByTheFigureThatIsShown(t *testing.T) {
	t.Parallel()
	// One first token of 32 takes a second. Each run's own p99 is then 0.7 s, and that of all runs is 1 s.
	patched := editing(1, func(r *record.Response) {
		for i := range r.ArrivalsUS {
			r.ArrivalsUS[i] += 980_000 + 1000*int64(r.Run)
		}
		r.E2ES += 0.98
	})
	verdict := judged(t, spec{Runs: 4}, patched, "max-ttft=p99=800ms")
	if verdict.Status != result.Fail || !strings.Contains(verdict.Reasons[0], "TTFT p99 is 1003 ms") {
		t.Errorf("got %s: %q", verdict.Status, verdict.Reasons)
	}
}

func TestOneStalledRunProvesNothing(t *testing.T) {
	// The first tokens of three prompts come late by so much in the first run, and all by so much in every run.
	delayed := func(inFirstRun, always int64) spec {
		return spec{Runs: 4, Edit: func(prompt int, r *record.Response) {
			delay := always
			if prompt < 3 && r.Run == 1 {
				delay += inFirstRun
			}
			for i := range r.ArrivalsUS {
				r.ArrivalsUS[i] += 1000 * delay
			}
			r.E2ES += float64(delay) / 1000
		}}
	}
	eightRuns := func(first, others float64) spec {
		runs := faster(first, others, others, others, others, others, others, others)
		runs.Prompts, runs.Tokens, runs.Runs = 4, 2, 8
		return runs
	}
	for name, test := range map[string]struct {
		stock, patched spec
		flag           string
		never          result.Status
	}{
		"no gain":           {eightRuns(-93, 0), eightRuns(-9, -9), "min-throughput-gain=10", result.Pass},
		"no loss":           {eightRuns(0, 0), eightRuns(-90, 0), "", result.Fail},
		"no percentile met": {delayed(200, 0), delayed(0, 10), "max-ttft=p99=+10%", result.Pass},
		"nor one missed":    {delayed(0, 0), delayed(20, 0), "max-ttft=p99=+10%", result.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verdict := judged(t, test.stock, test.patched, strings.Fields(test.flag)...)
			if verdict.Status == test.never {
				t.Errorf("got %s: %q", verdict.Status, verdict.Reasons)
			}
		})
	}
}
