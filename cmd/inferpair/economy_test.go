package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

func TestABudgetedRunStopsAtAFailureAndNeverPassesUnfinished(t *testing.T) {
	long(t)
	stock := startEngine(t, engine.Config{Patch: "attention-scale"})
	patched := startEngine(t, engine.Config{Patch: "attention-scale", Patched: true, Size: 1})
	dir := t.TempDir()
	job := with("run", "--stock", stock, "--patched", patched, "--out", dir, "--max-tokens", "24", noStage,
		"--prompt-tokens", "12,20", noSensors, "--budget", "1h", "--max-runs", "4", "--speed=false")
	stdout, _ := invoke(t, exitFail, job)
	wantText(t, stdout, "The run stopped at the failure")
	if stored := opened(t, dir, "patched"); len(stored.Passes) != 2 {
		t.Errorf("the patched side took %d passes, want its first run alone", len(stored.Passes))
	}
	stdout, _ = invoke(t, exitInconclusive, "compare", dir, "--tolerance", "5")
	wantText(t, stdout, "was stopped early", "--speed=false")
	invoke(t, exitPass, job, "--resume", "--tolerance", "5")
}

// counting puts a proxy before an engine that adds up the requests which generate, and the tokens that they ask for.
func counting(t *testing.T, target string, requests, tokens *atomic.Int64) string {
	address, _ := url.Parse(target)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var request struct {
			generation
			Forced generation `json:"sampling_params"`
		}
		if json.Unmarshal(body, &request) == nil && request.MaxTokens+request.Forced.MaxTokens > 0 {
			requests.Add(1)
			tokens.Add(int64(request.MaxTokens + request.Forced.MaxTokens))
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestADryRunForetellsTheRealOne(t *testing.T) {
	long(t)
	var requests, tokens atomic.Int64
	dir := filepath.Join(t.TempDir(), "out")
	stock := engine.Config{Patch: "bf16-cache", Size: 1, Quantised: true, TraceReplay: true}
	patched := stock
	patched.Patched = true
	args := with("run", "--out", dir, "--max-tokens", "64", "--runs", "2", noStage, "--speed=false",
		"--stock", counting(t, startEngine(t, stock), &requests, &tokens),
		"--patched", counting(t, startEngine(t, patched), &requests, &tokens))
	stdout, _ := invoke(t, exitPass, args, "--dry-run", "--format", "json")
	var preview struct{ Courses []job.Course }
	if err := json.Unmarshal([]byte(stdout), &preview); err != nil || len(preview.Courses) != 1 {
		t.Fatalf("%v: %s", err, stdout)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the dry run wrote its folder")
	}
	requests.Store(0)
	tokens.Store(0)
	invoke(t, exitPass, args)
	foretold := preview.Courses[0]
	for _, pair := range [][2]int64{{int64(foretold.Requests), requests.Load()}, {int64(foretold.OutputTokens), tokens.Load()}} {
		if ratio := float64(pair[0]) / float64(pair[1]); ratio < 0.9 || ratio > 1.1 {
			t.Errorf("it foretold %+v, and the run sent %d requests for %d tokens", foretold, requests.Load(), tokens.Load())
		}
	}
}

func TestADryRunStartsNothing(t *testing.T) {
	t.Parallel()
	mark, address := filepath.Join(t.TempDir(), "started"), loopback.FreeAddress(t)
	servers := with("--stock", address, "--stock-cmd", "touch "+mark, "--patched", address, "--patched-cmd", ": >"+mark)
	stdout, _ := invoke(t, exitPass, "run", "--dry-run", servers)
	wantText(t, stdout, "In turns, on one port 1 3 ", "fails its first run 1 2 ")
	stdout, _ = invoke(t, exitPass, "run", "--dry-run", "--stock-cmd", "touch "+mark+" {port}", "--patched-cmd", "touch "+mark+" x{port}")
	wantText(t, stdout, "If both servers can be up 1 2 ", "If they must take turns 1 3 ", "fails its first run 1 2 ")
	stdout, _ = invoke(t, exitPass, "run", "--dry-run", servers, "--starts", "6")
	wantText(t, stdout, "In turns, on one port 6 12 ")
	stdout, _ = invoke(t, exitPass, "capture", "--dry-run", "--url", address, "--cmd", "touch "+mark)
	wantText(t, stdout, "If it takes longer 4 1 ")
	refused(t, "--speed=false", "run", "--dry-run", servers, "--speed=false", "--max-throughput-drop", "5")
	if _, err := os.Stat(mark); err == nil {
		t.Error("a server was started")
	}
}
