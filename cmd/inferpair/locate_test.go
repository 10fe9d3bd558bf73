package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/fixtures/engine"
)

func findingOf(t *testing.T, dir, kind string) gate.Finding {
	t.Helper()
	findings := parseReport(t, readFile(t, dir, "report.json")).Findings
	at := slices.IndexFunc(findings, func(f gate.Finding) bool { return f.Kind == kind })
	if at < 0 {
		t.Fatalf("no %s among %+v", kind, findings)
	}
	return findings[at]
}

// failedRun returns the folder of a failed run, with its servers still up.
func failedRun(t *testing.T, config engine.Config, flags ...string) (dir, patched string) {
	t.Helper()
	dir, stock := t.TempDir(), startEngine(t, engine.Config{Patch: config.Patch})
	config.Patched, config.Size = true, 1
	patched = startEngine(t, config)
	invoke(t, exitFail, "run", "--stock", stock, "--patched", patched, "--out", dir, "--runs", "2", "--count", "16",
		"--prompt-scoring=false", noStage, flags)
	return dir, patched
}

func TestLocateFindsTheExactContext(t *testing.T) {
	long(t)
	// No prompt of the run is near the boundary, and a harmless patch blurs every length.
	dir, _ := failedRun(t, engine.Config{Patch: "long-context", Parameter: 41, Beneath: "sum-order"},
		"--prompt-tokens", "10,60", "--max-tokens", "4", "--concurrency", "1")
	invoke(t, exitPass, "locate", dir)
	if got := *findingOf(t, dir, "context_length").MinContextTokens; got != 41 {
		t.Errorf("the boundary is %d, want 41", got)
	}
	wantText(t, readFile(t, dir, "case", "curl.sh"), "expected (stock)", "actual (patched)")

	// The scripts work as they stand.
	bin := t.TempDir()
	if err := os.Symlink(self(t), filepath.Join(bin, "inferpair")); err != nil {
		t.Fatal(err)
	}
	replay := exec.CommandContext(t.Context(), filepath.Join(dir, "case", "run.sh"))
	replay.Env = append(os.Environ(), "PATH="+bin)
	if output, _ := replay.CombinedOutput(); replay.ProcessState.ExitCode() != exitFail {
		t.Errorf("run.sh: exit %d\n%s", replay.ProcessState.ExitCode(), output)
	}
	if _, err := exec.LookPath("curl"); err == nil {
		curl := exec.CommandContext(t.Context(), filepath.Join(dir, "case", "curl.sh"))
		curl.Dir, curl.Env = bin, append(os.Environ(), "no_proxy=*")
		if output, err := curl.CombinedOutput(); err != nil {
			t.Fatalf("curl.sh: %v\n%s", err, output)
		}
		wantText(t, readFile(t, bin, "answer-1.txt"), "top_logprobs", "[DONE]")
	}
}

func TestLocateTellsPromptLengthFromContextLength(t *testing.T) {
	long(t)
	dir, _ := failedRun(t, engine.Config{Patch: "chunked-prefill", Parameter: 70}, "--prompt-tokens", "10,80", "--max-tokens", "2", "--concurrency", "1")
	findingOf(t, dir, "ambiguous")
	invoke(t, exitPass, "locate", dir)
	if got := *findingOf(t, dir, "prompt_length").MinContextTokens; got != 70 {
		t.Errorf("the boundary is %d, want 70", got)
	}
}

func TestLocateFindsTheSmallestConcurrency(t *testing.T) {
	long(t)
	dir, _ := failedRun(t, engine.Config{Patch: "batch-leak", Parameter: 3, Gather: 50 * time.Millisecond},
		"--prompt-tokens", "6", "--max-tokens", "8", "--concurrency", "1,5")
	invoke(t, exitPass, "locate", dir)
	if got := *findingOf(t, dir, "concurrency").MinConcurrency; got != 3 {
		t.Errorf("the smallest concurrency is %d, want 3", got)
	}
}

func TestLocateNeverClaimsWhatItDidNotReplay(t *testing.T) {
	t.Parallel()
	dir, _ := failedRun(t, engine.Config{Patch: "attention-scale"}, "--prompt-tokens", "6", "--max-tokens", "4", "--concurrency", "1")
	for _, flags := range [][]string{{"--patched", startEngine(t, engine.Config{Patch: "attention-scale"})}, {"--budget", "1ms"}} {
		stdout, _ := invoke(t, exitInconclusive, "locate", dir, flags)
		wantText(t, stdout, "It is not confirmed")
	}
	refused(t, "no failure to locate", "locate", dir, "--tolerance", "1000")
}

func TestLocateRunsStoredCommandsOnlyWithConsent(t *testing.T) {
	t.Parallel()
	address, dir, log := freeAddress(t), t.TempDir(), writeFile(t, "starts", "")
	patch := []string{"--patch", "zero-logprobs"}
	invoke(t, exitFail, onOnePort(address, "echo >>"+log+"; "+serveCommand(t, address, patch...), serveCommand(t, address, with(patch, "--patched")...), dir),
		"--starts", "1", "--concurrency", "1")
	refused(t, "were not run", "locate", dir)
	if starts := len(readFile(t, log)); starts != 1 {
		t.Errorf("stock was started %d times without consent", starts-1)
	}
	invoke(t, exitPass, "locate", dir, "--yes")
}
