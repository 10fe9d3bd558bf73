package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
)

func TestDemoPassesAHarmlessPatchAndFailsAFaultyOne(t *testing.T) {
	long(t)
	quick := []string{"--prompt-tokens", "6,12", "--max-tokens", "12", "--runs", "2", "--concurrency", "1"}
	dir := t.TempDir()
	stdout, _ := invoke(t, exitPass, "demo", quick, noSpeed, "--out", dir)
	if lines := strings.Count(stdout, "\n"); lines > 24 {
		t.Errorf("a pass takes %d lines, which is more than a screen:\n%s", lines, stdout)
	}
	stdout, _ = invoke(t, exitPass, "compare", filepath.Join(dir, "stock"), filepath.Join(dir, "patched"), anySpeed)
	wantText(t, stdout, "says nothing of any real server", "PASS", "within noise")
	stdout, _ = invoke(t, exitPass, "compare", dir, "--verbose")
	wantText(t, stdout, "No GPU telemetry", "answers equal to the last bit")
	stdout, _ = invoke(t, exitFail, "demo", "--patch", "decode-position", quick)
	wantText(t, stdout, "FAIL", "Only in decoded tokens")
	stdout, _ = invoke(t, exitPass, "demo", "--patch", "decode-position", "--size", "0", quick)
	wantText(t, stdout, "identical")
}

func TestSidesAlternateAndGetTheSameColdRequests(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var order string
	prompts, salts := map[string][]string{}, map[string]bool{}
	watch := func(side string) string {
		return proxied(t, startEngine(t, engine.Config{}), func(_ http.ResponseWriter, _ *http.Request, request generation) bool {
			mu.Lock()
			defer mu.Unlock()
			order, prompts[side], salts[request.CacheSalt] = order+side, append(prompts[side], string(request.Prompt)), true
			return false
		})
	}
	invoke(t, exitPass, "run", "--stock", watch("A"), "--patched", watch("B"), "--out", t.TempDir(), anySpeed,
		"--prompt-tokens", "24", "--count", "4", "--max-tokens", "4", "--concurrency", "1", "--runs", "4", "--warmup", "0",
		timedOnly, noStage)
	// Each request is a round. Of every two, each side begins one.
	if got := strings.NewReplacer("ABBA", "a", "BAAB", "b").Replace(order); len(got) != 8 || strings.Count(got, "a")%8 == 0 {
		t.Errorf("the rounds went %s", order)
	}
	if a := prompts["A"]; !slices.Equal(a, prompts["B"]) || slices.Equal(a[:8], a[8:]) {
		t.Error("both sides must get one order, and it must differ between runs")
	}
	if len(salts) != 32 {
		t.Errorf("32 cold requests had %d cache namespaces", len(salts))
	}
}

func TestFollowingScoresEveryPositionWithinItsBudget(t *testing.T) {
	long(t)
	baseline, another, stock := t.TempDir(), t.TempDir(), startEngine(t, engine.Config{Patch: "attention-scale"})
	for _, dir := range []string{baseline, another} {
		invoke(t, exitPass, "capture", "--url", stock, "--out", dir,
			smallWorkload, "--concurrency", "2", "--max-tokens", "24", "--runs", "1", "--follow", noSensors)
	}
	patched := startEngine(t, engine.Config{Patch: "attention-scale", Patched: true, Size: 2})
	coverage := func(flags ...string) map[record.View]float64 {
		dir := t.TempDir()
		invoke(t, exitPass, "capture", "--url", patched, "--baseline", baseline, "--out", dir, noSensors, flags)
		stdout, _ := invoke(t, exitFail, "compare", baseline, dir, "--format", "json")
		views := map[record.View]float64{}
		for _, view := range parseReport(t, stdout).Comparisons["2"].Evidence.Views {
			views[view.Name] = view.Coverage
		}
		// Against another stock its contexts are unknown, so the view must be left out.
		stdout, _ = invoke(t, exitFail, "compare", another, dir, "--format", "json")
		if left := parseReport(t, stdout).Comparisons["2"].Evidence.Views; len(left) != 1 {
			t.Errorf("against a stock that was not followed, the views are %+v", left)
		}
		return views
	}
	whole, bounded := coverage("--follow-budget", "24"), coverage("--follow-budget", "1")
	if whole[record.Timed] >= 1 || whole[record.Followed] != 1 || whole[record.Scored] != 1 || bounded[record.Followed] != whole[record.Timed] {
		t.Errorf("coverage %v, and with one request a prompt %v", whole, bounded)
	}
}

func TestFollowedContextsAreStocks(t *testing.T) {
	long(t)
	// Bf16 logits flip ties, which makes following restart. A misplaced context would then be a gross event.
	report, _ := runEngines(t, exitPass, engine.Config{Patch: "bf16-logits", Size: 1},
		"--prompt-tokens", "12", "--count", "32", "--max-tokens", "32")
	views := report.Comparisons["1"].Evidence.Views
	if views[0].Coverage >= 1 || views[1].Name != record.Followed || views[1].Coverage != 1 {
		t.Errorf("want flips that following goes past, got %+v", views)
	}
}

func TestOneFailedRequestFailsThePatchAndIsNotRetried(t *testing.T) {
	t.Parallel()
	for name, misbehave := range map[string]func(http.ResponseWriter, *http.Request){
		"429":  func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "slow down", http.StatusTooManyRequests) },
		"HTML": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>\x1b[2Jproxy</html>") },
		"cut":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `data: {"choices":[{"te`) },
		"error after 200": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "data: {\"error\":{\"message\":\"boom\"}}\n\ndata: [DONE]\n\n")
		},
		"reset": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		var seen atomic.Int32
		dir, stock := t.TempDir(), startEngine(t, engine.Config{})
		patched := proxied(t, stock, func(w http.ResponseWriter, r *http.Request, _ generation) bool {
			if seen.Add(1) != 2 {
				return false
			}
			misbehave(w, r)
			return true
		})
		stdout, stderr := invoke(t, exitFail, "run", "--stock", stock, "--patched", patched, "--out", dir, small,
			"--concurrency", "1,2", "--warmup", "0")
		setting := parseReport(t, readFile(t, dir, "report.json")).Settings["patched-c1"]
		if setting.Errors != 1 || setting.Requests != 8 || seen.Load() != 16 || strings.Contains(stdout+stderr, "\x1b") {
			t.Errorf("%s: %+v after %d requests:\n%s", name, setting, seen.Load(), stdout)
		}
	}
}

func TestStalledServerEndsTheRun(t *testing.T) {
	t.Parallel()
	stock := startEngine(t, engine.Config{})
	stalled := proxied(t, stock, func(_ http.ResponseWriter, r *http.Request, _ generation) bool {
		<-r.Context().Done()
		return true
	})
	stdout, _ := invoke(t, exitFail, "run", "--stock", stock, "--patched", stalled, "--out", t.TempDir(), small, "--count", "32", "--warmup", "0", "--timeout", "3s")
	wantText(t, stdout, "stopped answering")
}

func TestTimingWithoutLogprobs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	invoke(t, exitPass, "run", "--stock", startEngine(t, engine.Config{}), "--patched", startEngine(t, engine.Config{}), "--out", dir,
		fewRequests, anySpeed, "--concurrency", "1,2", "--runs", "3", "--timing-logprobs=false")
	capture, entries := opened(t, dir, "patched"), map[record.View]int{}
	for _, pass := range capture.Passes {
		if err := capture.EachResponse(&pass, func(r *record.Response) error { entries[r.View] += len(r.IDs); return nil }); err != nil {
			t.Fatal(err)
		}
	}
	if verdict := parseReport(t, readFile(t, dir, "report.json")).Verdict; entries[record.Timed] != 0 || entries[record.Untimed] != 64 || verdict.Numerics != result.Identical {
		t.Errorf("entries %v, numerics %s", entries, verdict.Numerics)
	}
}

func TestMaxRunsAddsNoRunsOnceDecided(t *testing.T) {
	long(t)
	for runs, want := range map[string]int{"1": 1, "3": 3} { // any interval meets this limit
		dir := t.TempDir()
		invoke(t, exitPass, "run", "--stock", startEngine(t, engine.Config{}), "--patched", startEngine(t, engine.Config{}), "--out", dir,
			small, "--runs", runs, "--max-runs", "8")
		if capture := opened(t, dir, "patched"); capture.Schedule.Runs != want || capture.Schedule.Looks < 3 || !capture.Complete {
			t.Errorf("from %s runs: %+v", runs, capture.Schedule)
		}
	}
}

func TestPhasesWavesAndMoreStreamsThanRequests(t *testing.T) {
	long(t)
	dir := t.TempDir()
	invoke(t, exitPass, "run", "--stock", startEngine(t, engine.Config{}), "--patched", startEngine(t, engine.Config{}), "--out", dir, anySpeed,
		"--suite", "code,chat-sampled", "--count", "2", "--max-tokens", "48", "--concurrency", "1,3", "--runs", "2", "--wave",
		noStage)
	report := parseReport(t, readFile(t, dir, "report.json"))
	if report.Settings["stock-c1-code"].Requests != 4 || report.Settings["stock-c3-chat-sampled"].Requests != 6 || len(report.Comparisons) != 4 {
		t.Errorf("got %+v", report.Settings)
	}
	stdout, _ := invoke(t, exitPass, "show", filepath.Join(dir, "stock"), "--format", "json")
	wantText(t, stdout, `"waves"`, `"per_request"`)
}

func TestCompareRanksVariants(t *testing.T) {
	long(t)
	baseline := t.TempDir()
	invoke(t, exitPass, "capture", "--url", startEngine(t, engine.Config{Patch: "logit-scale"}), "--out", baseline, smallWorkload,
		"--count", "12", noSensors)
	args := []string{"compare", baseline}
	for _, size := range []float64{2, 0} {
		dir := t.TempDir()
		invoke(t, exitPass, "capture", "--url", startEngine(t, engine.Config{Patch: "logit-scale", Patched: true, Size: size}),
			"--out", dir, "--baseline", baseline, "--label", fmt.Sprint("size-", size), timedOnly, noSensors)
		args = append(args, dir)
	}
	stdout, _ := invoke(t, exitFail, args, anySpeed)
	// The summary above the table names any variant whose speed stood out, so only the numbered rows show the order.
	if good, bad := strings.Index(stdout, "1. size-0"), strings.Index(stdout, "2. size-2"); good < 0 || bad < good {
		t.Errorf("the variant that passes must come first:\n%s", stdout)
	}
}

func TestConfigFileAndFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	invoke(t, exitPass, "init")
	refused(t, "exists already", "init")
	text := strings.NewReplacer(
		"http://localhost:8080", startEngine(t, engine.Config{}), "http://localhost:8081", startEngine(t, engine.Config{}),
		"# count = 32", "count = 2", "# max_tokens = 128", "max_tokens = 2", "# max_throughput_drop = 2", "max_throughput_drop = 100",
	).Replace(readFile(t, "inferpair.toml"))
	if err := os.WriteFile("inferpair.toml", []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	invoke(t, exitPass, "run", "--out", "result", "--runs", "010", "--concurrency", "1", noStage, timedOnly)
	if capture := opened(t, "result", "stock"); capture.Schedule.Runs != 10 || capture.Requests.Lines != 2 {
		t.Errorf("got %+v", capture.Schedule)
	}
	// The run keeps its policy.
	os.Remove("inferpair.toml")
	stdout, _ := invoke(t, exitPass, "compare", "result")
	wantText(t, stdout, "--max-throughput-drop 100")
}

// The stored captures are never rewritten: every later release must read them as they are.
func TestFormatVersion1StillOpens(t *testing.T) {
	t.Parallel()
	const dir = "../../fixtures/capture-v1"
	stdout, _ := invoke(t, exitFail, "compare", dir, "--format", "json")
	report := parseReport(t, stdout)
	if len(report.Comparisons["2"].Evidence.Views) != 3 || report.Settings["stock-c1"].Requests != 16 || report.Verdict.Numerics != result.Different {
		t.Errorf("got %+v", report)
	}
	stdout, _ = invoke(t, exitPass, "show", dir+"/stock", "--config", dir+"/inferpair.toml")
	wantText(t, stdout, "VRAM")
	if bodies, err := opened(t, dir, "patched").ReadBodies(); err != nil || len(bodies) != 8 {
		t.Errorf("%d bodies, %v", len(bodies), err)
	}
}

func TestOtherAnswersWithoutLogprobsNeverPass(t *testing.T) {
	t.Parallel()
	stock := startEngine(t, engine.Config{})
	patched := proxied(t, stock, func(w http.ResponseWriter, _ *http.Request, request generation) bool {
		if request.Logprobs == nil && request.MaxTokens == 4 {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"choices":[{"text":"!!!!","finish_reason":"length"}],"usage":{"prompt_tokens":24,"completion_tokens":4}}`+"\n\n")
		}
		return request.Logprobs == nil && request.MaxTokens == 4
	})
	stdout, _ := invoke(t, exitInconclusive, "run", "--stock", stock, "--patched", patched, "--out", t.TempDir(), small, "--timing-logprobs=false")
	wantText(t, stdout, "answers 4 prompts differently without logprobs")
}

func TestARunsFolderGivesOnlyItsPolicy(t *testing.T) {
	long(t)
	_, dir := runEngines(t, exitPass, engine.Config{Patch: "sum-order", Size: 1})
	invoke(t, exitFail, "compare", dir, noSpeed, "--config", writeFile(t, "strict.toml", "[gate]\ntolerance = 'exact'"))
	if err := os.WriteFile(filepath.Join(dir, "gate.toml"), []byte("[output]\noutput = 'elsewhere.txt'"), 0o666); err != nil {
		t.Fatal(err)
	}
	stdout, _ := invoke(t, exitPass, "compare", dir, noSpeed)
	wantText(t, stdout, "PASS")
}
