package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
)

func TestForcedDecodingScoresEveryPositionAtItsTrueDepth(t *testing.T) {
	long(t)
	flipping := engine.Config{Patch: "attention-scale", Size: 2, TraceReplay: true}
	report, dir := runEngines(t, exitFail, flipping, "--concurrency", "1,2", "--follow-budget", "1")
	for level, comparison := range report.Comparisons {
		if view := comparison.Evidence.Views[1]; !view.Forced || view.Coverage != 1 || view.LongestDecode != 24 {
			t.Errorf("at concurrency %s: %+v", level, view)
		}
	}
	if !opened(t, dir, "patched").Schedule.OneScript ||
		slices.ContainsFunc(report.Findings, func(f result.Finding) bool { return f.Kind == "not_greedy" }) {
		t.Errorf("the levels followed different tokens, or forced tokens were taken for chosen ones: %+v", report.Findings)
	}
	// Forcing may take other code than a free answer does, so the end of a long one is still scored again.
	report, _ = runEngines(t, exitFail, flipping, "--max-tokens", "64")
	if views := report.Comparisons["1"].Evidence.Views; len(views) != 3 || views[2].Name != record.Rescored {
		t.Errorf("views: %+v", views)
	}
	flipping.Size = 0
	runEngines(t, exitPass, flipping, "--concurrency", "1,2", "--tolerance", "exact")
}

func TestGarbageDeepInAnAnswerFailsAlthoughFollowingRestarts(t *testing.T) {
	long(t)
	// The rounding beneath flips a token every few dozen, so no request of following gets as deep as the fault.
	deep := engine.Config{Patch: "deep-decode", Parameter: 256, Size: 8, Beneath: "bf16-cache", Quantised: true}
	report, _ := runEngines(t, exitFail, deep, "--max-tokens", "384", "--count", "16", "--follow-budget", "64")
	views := report.Comparisons["1"].Evidence.Views
	if len(views) < 3 || views[1].LongestDecode >= 256 || views[2].Name != record.Rescored ||
		views[2].LongestDecode != 384 {
		t.Errorf("views: %+v", views)
	}
	if len(report.Findings) == 0 || report.Findings[0].Kind != "decode_depth" {
		t.Errorf("findings: %+v", report.Findings)
	}
	wantText(t, strings.Join(report.Verdict.NotCovered, " "),
		fmt.Sprintf("Past token %d, only the end", max(views[0].LongestDecode, views[1].LongestDecode)))
	deep.Size = 0
	runEngines(t, exitPass, deep, "--max-tokens", "96", "--tolerance", "precision") // the cache has another format
}

func TestTheLongestContextsAreComparedAlthoughFollowingRunsOut(t *testing.T) {
	long(t)
	// Such a fault is the same in a free answer and in its rescoring, so only stock can show it.
	late := engine.Config{Patch: "long-context", Parameter: 400, Size: 1, Beneath: "bf16-cache", Quantised: true}
	flags := []any{"--prompt-tokens", "16", "--max-tokens", "448", "--count", "16", "--follow-budget", "2",
		"--prompt-scoring=false"}
	report, _ := runEngines(t, exitFail, late, flags...)
	if views := report.Comparisons["1"].Evidence.Views; views[1].LongestContext < 450 || views[1].Coverage > 0.7 {
		t.Errorf("the followed view: %+v", views[1])
	}
}

func TestAStockWhosePrefillAndDecodeDisagreeDrawsOnlyAWarning(t *testing.T) {
	long(t)
	side := engine.Config{Patch: "decode-position", Patched: true, Size: 0.5, TraceReplay: true, Quantised: true}
	stock := startEngine(t, side)
	side.Beneath = "bf16-cache"
	stdout, _ := invoke(t, exitPass, "run", noSpeed, "--stock", stock, "--patched", startEngine(t, side), "--out", t.TempDir(),
		enough, "--max-tokens", "64")
	wantText(t, stdout, "own prefill and decode disagree")
}
