package gate_test

import (
	"math"
	"strings"
	"testing"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// inTraffic has 4 runs of 32 requests at 2 a second. Unless edited, a first token takes 20 ms and an answer 170.
func inTraffic(edit func(prompt int, r *record.Response)) spec {
	return spec{Rate: 2, Runs: 4, Edit: func(prompt int, r *record.Response) {
		if r.LateS != nil && edit != nil {
			edit(prompt, r)
		}
	}}
}

// pause holds an answer up before one of its tokens.
func pause(r *record.Response, token int, seconds float64) {
	for i := token; i < len(r.ArrivalsUS); i++ {
		r.ArrivalsUS[i] += int64(seconds * 1e6)
	}
	r.E2ES += seconds
}

func shed(r *record.Response) {
	*r = record.Response{Request: r.Request, PassKey: r.PassKey, SentS: r.SentS, LateS: r.LateS, E2ES: 30}
	r.Error = &record.Failure{Kind: record.FailureOverload, Message: "no token came"}
}

func everyNth(n int, edit func(*record.Response)) spec {
	return inTraffic(func(prompt int, r *record.Response) {
		if prompt%n == 0 {
			edit(r)
		}
	})
}

func servedWithin(t *testing.T, stock, patched spec) *result.Result {
	t.Helper()
	slo, err := result.ParseSLO("ttft=500ms, TPOT=50ms,gap=300ms")
	if err != nil {
		t.Fatal(err)
	}
	measured, err := compare.Sources(synthetic.Build(stock), synthetic.Build(patched), compare.Options{SLO: slo})
	if err != nil {
		t.Fatal(err)
	}
	return measured
}

func TestServiceLevelsAndOverload(t *testing.T) {
	t.Parallel()
	quick := inTraffic(nil)
	queued := func(r *record.Response) { pause(r, 0, 1) }
	late := everyNth(8, func(r *record.Response) { *r.LateS = 1 })
	growing := inTraffic(func(_ int, r *record.Response) { pause(r, 0, r.SentS/5) })
	slowing := inTraffic(func(_ int, r *record.Response) {
		for token := 1; token < len(r.ArrivalsUS); token++ {
			pause(r, token, r.SentS/30)
		}
	})
	lasting := func(seconds float64) spec { return everyNth(1, func(r *record.Response) { pause(r, 9, seconds) }) }
	halfShed := everyNth(2, shed)
	burst := quick
	burst.Rate = 200
	oneRunLost := inTraffic(func(prompt int, r *record.Response) {
		if prompt%4 == 0 || r.Run == 3 {
			queued(r)
		}
	})
	// Of 4 runs of 32, these lose the given number of requests in each.
	losing := func(byRun ...int) spec {
		return inTraffic(func(prompt int, r *record.Response) {
			if prompt < byRun[r.Run-1] {
				shed(r)
			}
		})
	}
	stalling := everyNth(4, func(r *record.Response) { pause(r, 9, 0.4) })
	for name, test := range map[string]struct {
		stock, patched spec
		limit          string
		want           result.Status
		reason         string
	}{
		"all meet it": {quick, quick, "min-slo-attainment=95@rate-2", result.Pass,
			"128 of 128 requests met ttft=500ms,tpot=50ms,gap=300ms, which is 100% (95% interval 97.16% to 100%)"},
		"too few to prove it": {quick, quick, "min-slo-attainment=99@rate-2", result.Inconclusive, "About 3 times as many"},
		"none may miss":       {quick, quick, "min-slo-attainment=100", result.Pass, ""},
		"a quarter queue": {quick, everyNth(4, queued), "min-slo-attainment=95", result.Fail,
			"At 2 requests/s, 96 of 128 requests met"},
		"a limit for concurrency 1 is not the rate's": {quick, everyNth(4, queued), "min-slo-attainment=95@1 max-ttft=p50=60s", result.Pass, ""},
		"one far worse run":                           {quick, oneRunLost, "min-slo-attainment=90", result.Fail, ""},
		"a stall misses the service level":            {quick, stalling, "min-slo-attainment=95", result.Fail, ""},
		"a stall hides in the time per token":         {quick, stalling, "max-tpot=p99=50ms", result.Pass, ""},
		"but not in the longest gap":                  {quick, stalling, "max-gap=p99=300ms@rate-2.0", result.Fail, "is 410 ms"},
		"lateness counts, and decides nothing":        {quick, late, "max-ttft=p99=500ms", result.Inconclusive, "is 1020 ms"},
		"a late stock flatters the patch":             {late, quick, "max-ttft=p99=+10%", result.Inconclusive, "too late"},
		"a growing queue is said": {quick, growing, "", result.Fail,
			"the patched server was overloaded (its queue kept growing, by 0.2 s of work each second)"},
		"a growing batch meets no limit": {slowing, slowing, "max-ttft=p99=500ms", result.Inconclusive, "still growing"},
		"the last answers are no loss":   {lasting(2), lasting(4), "max-ttft=p99=500ms", result.Pass, "meets --max-ttft"},
		"and meets no limit":             {growing, growing, "max-ttft=p99=10s", result.Inconclusive, "still growing"},
		"a burst proves no rate":         {burst, burst, "max-ttft=p99=500ms", result.Inconclusive, "never built up"},
		"only the patch sheds":           {quick, halfShed, "", result.Fail, "64 of its 128 requests were turned away"},
		"unless errors are allowed":      {quick, halfShed, "max-error-rate=50 max-throughput-drop=60", result.Pass, "overloaded"},
		"a few shed may be chance":       {quick, everyNth(32, shed), "", result.Inconclusive, "So few may be chance"},
		"both shed":                      {halfShed, halfShed, "", result.Pass, "stock was overloaded (64 of its 128"},
		"the patch sheds more":           {everyNth(8, shed), halfShed, "", result.Fail, "a proven loss"},
		"more, within a loss that is accepted": {losing(1, 0, 1, 0), losing(4, 4, 4, 4), "max-throughput-drop=50", result.Fail,
			"lost more requests than stock: 16 of its 128"},
		"more, but in one stall":        {losing(1, 0, 1, 0), losing(1, 14, 0, 1), "max-throughput-drop=90", result.Inconclusive, "may be chance"},
		"a few more":                    {losing(1, 0, 1, 0), losing(1, 2, 1, 1), "max-throughput-drop=50", result.Pass, "overloaded"},
		"survivors prove no latency":    {halfShed, halfShed, "max-ttft=p99=500ms", result.Inconclusive, "lost to overload"},
		"shed requests miss":            {halfShed, halfShed, "min-slo-attainment=90", result.Fail, "64 of 128 requests met"},
		"nothing is answered":           {everyNth(1, shed), everyNth(1, shed), "", result.Inconclusive, "Lower the rate"},
		"an error is still the patch's": {quick, everyNth(32, failRequest), "", result.Fail, "boom"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			encoded, err := json.Marshal(servedWithin(t, test.stock, test.patched))
			var measured result.Result
			if err != nil || json.Unmarshal(encoded, &measured) != nil {
				t.Fatal(err)
			}
			verdict := verdictOn(t, &measured, strings.Fields(test.limit)...)
			if reasons := strings.Join(verdict.Reasons, "\n"); verdict.Status != test.want ||
				!strings.Contains(reasons, test.reason) || strings.Contains(reasons, "%!") {
				t.Errorf("got %s, want %s with %q in:\n%s", verdict.Status, test.want, test.reason, reasons)
			}
		})
	}
}

func TestGoodputCountsOnlyWhatMetTheServiceLevel(t *testing.T) {
	t.Parallel()
	cell := servedWithin(t, inTraffic(nil), everyNth(4, func(r *record.Response) { pause(r, 0, 0.6) })).Cells[1]
	const wallS = 16.17 // the last request is due after 16 s
	stock, patched := *cell.Stock.GoodputRequestsS, *cell.Patched.GoodputRequestsS
	if cell.Key() != "rate-2" || math.Abs(stock-32/wallS)+math.Abs(patched-24/wallS) > 1e-9 ||
		math.Abs(cell.Comparison.Changes[result.MetricGoodput].Percent+25) > 1e-9 {
		t.Errorf("at %s the goodput went from %v to %v", cell.Key(), stock, patched)
	}
}

func TestRunsAreAddedForAnAttainmentThatTheyWouldProve(t *testing.T) {
	t.Parallel()
	measured := servedWithin(t, inTraffic(nil), inTraffic(nil))
	for limit, want := range map[string]bool{"99@rate-2": true, "99.9@rate-2": false} {
		checks := verdictOn(t, measured, "min-slo-attainment="+limit).Checks
		if last := checks[len(checks)-1]; last.Status != result.Inconclusive || last.NeedsRuns != want {
			t.Errorf("%s: got %+v", limit, last)
		}
	}
}

func TestAGainIsNotAskedOfAServerThatKeepsUp(t *testing.T) {
	t.Parallel()
	faster := inTraffic(nil)
	faster.SecondsPerToken = func(int, int) float64 { return 0.008 }
	verdict := verdictOn(t, servedWithin(t, inTraffic(nil), faster), "min-throughput-gain=10")
	if verdict.Status != result.Pass || verdict.Levels["rate-2"].Speed != result.KeptUp {
		t.Errorf("got %s and %s: %q", verdict.Status, verdict.Levels["rate-2"].Speed, verdict.Reasons)
	}
}

func TestAFaultOfTrafficAloneFailsAndIsNamed(t *testing.T) {
	t.Parallel()
	patched := diverging(0.02, func(at position) bool { return at.OpenLoop })
	patched.Rate, patched.Runs = 2, 4
	verdict := verdictOn(t, servedWithin(t, inTraffic(nil), patched))
	if verdict.Status != result.Fail || verdict.Levels["1"].Numerics != result.Identical ||
		verdict.Findings[0].Kind != "traffic" || !strings.Contains(verdict.Findings[0].Summary, "only at 2 requests/s") ||
		len(verdict.Findings) != 1 {
		t.Errorf("got %s with %+v", verdict.Status, verdict.Findings)
	}
}

func TestALimitOnTrafficThatWasNotSentIsRefused(t *testing.T) {
	t.Parallel()
	_, err := gate.Judge(servedWithin(t, inTraffic(nil), inTraffic(nil)), policyOf(t, "max-ttft=p99=1s@rate-8"))
	if err == nil || !strings.Contains(err.Error(), "names the traffic rate-8, and the workload has rate-2") {
		t.Errorf("got %v", err)
	}
	_, err = compare.Sources(synthetic.Build(inTraffic(nil)), synthetic.Build(spec{}), compare.Options{})
	if err == nil || !strings.Contains(err.Error(), "traffic [rate-2] against []") {
		t.Errorf("got %v", err)
	}
}
