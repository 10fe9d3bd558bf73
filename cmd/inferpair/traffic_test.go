package main

import (
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
)

// dueTimes are in microseconds after the first request of a run was due, by request.
func dueTimes(t *testing.T, capture *record.Capture, phase string, run int) map[string]int {
	t.Helper()
	due := map[string]float64{}
	pass := capture.Pass(record.PassKey{View: record.Timed, Phase: phase, Level: 2, Run: run})
	err := capture.EachResponse(pass, func(r *record.Response) error {
		due[r.Request] = r.SentS - *r.LateS
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	first, times := slices.Min(slices.Collect(maps.Values(due))), map[string]int{}
	for id, at := range due {
		times[id] = int((at-first)*1e6 + 0.5)
	}
	return times
}

func TestRatesAndATraceAreLevelsOfTheirOwn(t *testing.T) {
	t.Parallel()
	url, dir, again := startEngine(t, engine.Config{}), t.TempDir(), t.TempDir()
	traffic := with("--rate", "50,20", "--trace", "../../fixtures/traces/lengths-trace.jsonl", "--trace-speed", "5",
		"--max-context", "600", "--concurrency", "1,2", noSensors)
	report := passesWhereLoaded(t, "run", "--stock", url, "--patched", url, "--self-check", "--out", dir,
		fewRequests, traffic, "--slo", "e2e=1h")
	if keys := slices.Sorted(maps.Keys(report.Comparisons)); !slices.Equal(keys, []string{"1", "2", "rate-20", "rate-50", "trace"}) ||
		report.Settings["patched-rate-50"].Requests != 8 || report.Settings["stock-trace"].Requests != 4 {
		t.Errorf("got %q and %v", keys, report.Settings)
	}
	if views := report.Comparisons["rate-50"].Evidence.Views; views[1].Name != record.Followed || views[1].Coverage != 1 {
		t.Errorf("the numerics at the rate rest on %+v", views)
	}
	validReport(t, []byte(readFile(t, dir, "report.json")))
	lines, _ := invoke(t, exitPass, "show", filepath.Join(dir, "stock"), "--format", "benchfmt")
	wantText(t, lines, "BenchmarkServe/traffic=rate_20 1 ", "BenchmarkServe/traffic=trace 1 ")
	wantText(t, readFile(t, dir, "report.html"), "Latency against rate", "Goodput counts only the requests that met e2e=1h0m0s")

	invoke(t, exitPass, "capture", "--url", url, "--baseline", filepath.Join(dir, "stock"), "--out", again, noStage)
	stock := opened(t, dir, "stock")
	for run := 1; run <= 2; run++ {
		for _, other := range []*record.Capture{opened(t, dir, "patched"), opened(t, again)} {
			if ours, theirs := dueTimes(t, stock, "rate-20", run), dueTimes(t, other, "rate-20", run); !maps.Equal(ours, theirs) {
				t.Errorf("run %d was due at %v on stock, and at %v in %s", run, ours, theirs, other.Dir)
			}
		}
	}
	if maps.Equal(dueTimes(t, stock, "rate-20", 1), dueTimes(t, stock, "rate-20", 2)) {
		t.Error("both runs had the same arrivals")
	}
	if due := dueTimes(t, stock, "trace", 1); due["trace/2"] != 50_000 {
		t.Errorf("the trace was due at %v", due)
	}
	for flag, saying := range map[string]string{
		"--burstiness=2": "--burstiness of rate-20 was 1", "--trace-speed=4": `"trace/2" is due was 0.05`,
	} {
		refused(t, saying, "run", "--stock", url, "--patched", url, "--self-check", "--out", dir, noSpeed, "--resume",
			fewRequests, traffic, flag)
	}
	refused(t, "was taken without the traffic rate-3", "capture", "--url", url, "--baseline", again, "--rate", "3",
		"--out", t.TempDir())
}

func TestRequestsThatAServerCannotTakeAreShedAndMissTheServiceLevel(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]func(http.ResponseWriter, *http.Request){
		"given up":    func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"turned away": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
	} {
		// Only the trace asks for 3 tokens.
		url := proxied(t, startEngine(t, engine.Config{}), func(w http.ResponseWriter, r *http.Request, g generation) bool {
			if g.MaxTokens == 3 {
				answer(w, r)
			}
			return g.MaxTokens == 3
		})
		dir, trace := t.TempDir(), writeFile(t, "trace.csv", "timestamp,request tokens,response tokens\n0,30,3\n0.01,30,3\n")
		invoke(t, exitPass, "capture", "--url", url, "--out", dir, smallWorkload, "--trace", trace, "--patience", "50ms")
		stdout, _ := invoke(t, exitPass, "show", dir, "--slo", "ttft=1h", "--format", "json")
		if setting := parseReport(t, stdout).Settings["stock-trace"]; setting.Errors != 4 {
			t.Errorf("%s: %+v", name, setting)
		}
		wantText(t, stdout, `"shed": 4, "overloaded": true`, `"goodput_requests_s": 0,`, `"met": 0, "requests": 4`)
	}
}

func TestAFullServerIsNoFaultWhileTokensAreFollowed(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	url := proxied(t, startEngine(t, engine.Config{}), func(w http.ResponseWriter, _ *http.Request, g generation) bool {
		// Only the trace asks for 3 tokens. Once it is full, the server takes that request's first run and no more.
		refuses := g.MaxTokens == 3 && full.Swap(true)
		if refuses {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return refuses
	})
	stock, patched := t.TempDir(), t.TempDir()
	trace := writeFile(t, "trace.csv", "timestamp,request tokens,response tokens\n0,30,3\n")
	invoke(t, exitPass, "capture", "--url", url, "--out", stock, "--prompt-tokens", "24", "--count", "2", "--max-tokens", "4",
		"--concurrency", "1", "--runs", "1", "--rounding-probe=false", noStage, "--trace", trace)
	full.Store(false)
	invoke(t, exitPass, "capture", "--url", url, "--out", patched, "--baseline", stock, "--rounding-probe=false", noStage)
	invoke(t, exitPass, "compare", noSpeed, stock, patched)
}

func TestMistakesAboutTrafficAreRefusedBeforeAnyStart(t *testing.T) {
	run := with("run", "--stock", "127.0.0.1:1", "--stock-cmd", "false", "--patched", "127.0.0.1:1", "--patched-cmd", "true",
		"--out", t.TempDir())
	refused(t, "names the traffic rate-4, and the workload has rate-2", run, "--rate", "2", "--max-ttft", "p99=1s@rate-4")
	refused(t, "needs the service level", run, "--min-slo-attainment", "99")
	refused(t, `--slo has "ttft=500"`, run, "--slo", "ttft=500")
	refused(t, `--slo has "ttft=2s"`, run, "--slo", "ttft=1s", "--slo", "ttft=2s")
	refused(t, "a percentage up to 100", run, "--slo", "ttft=1s", "--min-slo-attainment", "101")
	refused(t, "give numbers separated by commas", run, "--rate", "2/s")
	refused(t, "--rate is +Inf", run, "--rate", "inf")
	refused(t, "must be over 0", run, "--rate", "2", "--burstiness", "0")
}
