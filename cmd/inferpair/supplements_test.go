package main

import (
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
)

func TestABaselineWithoutTheNewerPhasesStillCompares(t *testing.T) {
	long(t)
	url, old, fresh, again := startEngine(t, quickStock), t.TempDir(), t.TempDir(), t.TempDir()
	thorough := with("capture", "--url", url, "--suite", "thorough", "--max-context", "512", "--max-tokens", "4",
		"--count", "12", "--runs", "1", "--warmup", "0", "--rounding-probe=false", noStage, noSensors)
	invoke(t, exitPass, thorough, "--out", old, "--extra-phases=false")
	invoke(t, exitPass, thorough, "--out", fresh, "--prompt-scoring")
	invoke(t, exitPass, "capture", "--url", url, "--baseline", fresh, "--out", again, timedOnly, "--prompt-scoring", noSensors)
	if a, b := opened(t, old).Workload, opened(t, fresh).Workload; a.Fingerprint != b.Fingerprint ||
		len(b.Supplements) != 4 {
		t.Errorf("the workloads are %+v and %+v", a, b)
	}
	compared := func(stock, patched string) ([]string, string) {
		report := passesWhereLoaded(t, "compare", stock, patched)
		return slices.Sorted(maps.Keys(report.Comparisons)), strings.Join(report.Verdict.NotCovered, " ")
	}
	for _, pair := range [][2]string{{old, fresh}, {fresh, old}} {
		keys, notCovered := compared(pair[0], pair[1])
		if !slices.Equal(keys, []string{"1", "3", "8"}) ||
			!strings.Contains(notCovered, "do not both have them: thorough-batch") {
			t.Errorf("got %q, and not covered: %s", keys, notCovered)
		}
	}
	keys, _ := compared(fresh, again)
	want := []string{"1", "256-thorough-batch", "3", "3-thorough-cached", "3-thorough-scripts", "8", "8-thorough-long"}
	if !slices.Equal(keys, want) {
		t.Errorf("got %q, want %q", keys, want)
	}

	capture, warm := opened(t, again), 0
	scored := capture.Pass(record.PassKey{View: record.Scored, Phase: "thorough-cached", Level: 3, Run: 1})
	err := capture.EachResponse(scored, func(r *record.Response) error {
		if r.Warm {
			warm++
		}
		return nil
	})
	if err != nil || warm != 2 {
		t.Errorf("%d prompts were scored on a cached prefix: %v", warm, err)
	}
}

func TestAFaultOfTheFullBatchFailsTheThoroughSuite(t *testing.T) {
	long(t)
	fault := engine.Config{Patch: "batch-leak", Parameter: 64, Patched: true, Size: 2}
	stdout, _ := invoke(t, exitFail, "run", noSpeed, "--stock", startEngine(t, engine.Config{Patch: fault.Patch}), "--patched",
		startEngine(t, fault),
		"--suite", "thorough", "--max-context", "128", "--max-tokens", "8", "--count", "16", "--runs", "1", "--warmup", "0",
		"--prompt-scoring=false", "--out", t.TempDir(), "--format", "json", noStage)
	if findings := parseReport(t, stdout).Findings; len(findings) == 0 || findings[0].MinConcurrency == nil ||
		*findings[0].MinConcurrency != 256 {
		t.Errorf("got %+v", findings)
	}
}

func TestPromptLogprobsThatGoStaleOnACacheHitFailAndAreNamed(t *testing.T) {
	long(t)
	wrong, _ := url.Parse(startEngine(t, engine.Config{Patch: "attention-scale", Patched: true, Size: 3}))
	var salts sync.Map
	stale := proxied(t, startEngine(t, quickStock), func(w http.ResponseWriter, r *http.Request, g generation) bool {
		if _, cached := salts.LoadOrStore(g.CacheSalt, true); !cached || g.PromptLogprobs == nil {
			return false
		}
		httputil.NewSingleHostReverseProxy(wrong).ServeHTTP(w, r)
		return true
	})
	stdout, _ := invoke(t, exitFail, "run", noSpeed, "--stock", startEngine(t, quickStock), "--patched", stale,
		"--suite", "thorough", "--max-context", "512", "--max-tokens", "4", "--concurrency", "1", "--runs", "1",
		"--warmup", "0", "--follow=false", "--prompt-scoring", "--rounding-probe=false",
		"--out", t.TempDir(), "--format", "json", noStage)
	if findings := parseReport(t, stdout).Findings; len(findings) == 0 || findings[0].Kind != "cache_hit" {
		t.Errorf("got %+v", findings)
	}
}
