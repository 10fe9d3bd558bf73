package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

func findingOf(t *testing.T, dir, kind string) result.Finding {
	t.Helper()
	findings := parseReport(t, readFile(t, dir, "report.json")).Findings
	at := slices.IndexFunc(findings, func(f result.Finding) bool { return f.Kind == kind })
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
		"--prompt-scoring=false", noStage, noSensors, flags)
	return dir, patched
}

// wantScriptToFail runs a case's run.sh from some folder, with inferpair and the programs of a PATH at hand.
func wantScriptToFail(t *testing.T, script, from string, path ...string) {
	t.Helper()
	bin := t.TempDir()
	if err := os.Symlink(self(t), filepath.Join(bin, "inferpair")); err != nil {
		t.Fatal(err)
	}
	replay := exec.CommandContext(t.Context(), script)
	replay.Dir, replay.Env = from, append(os.Environ(), "PATH="+strings.Join(append([]string{bin}, path...), ":"))
	if output, _ := replay.CombinedOutput(); replay.ProcessState.ExitCode() != exitFail {
		t.Errorf("run.sh from %s: exit %d\n%s", from, replay.ProcessState.ExitCode(), output)
	}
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
	elsewhere := filepath.Dir(writeFile(t, "inferpair.toml", "[workload]\nsuite = ['code']\n"))
	wantScriptToFail(t, filepath.Join(dir, "case", "run.sh"), elsewhere)
	wantScriptToFail(t, "./run.sh", filepath.Join(dir, "case"))
	bin := t.TempDir()
	if _, err := exec.LookPath("curl"); err == nil {
		curl := exec.CommandContext(t.Context(), filepath.Join(dir, "case", "curl.sh"))
		curl.Dir, curl.Env = bin, append(os.Environ(), "no_proxy=*")
		if output, err := curl.CombinedOutput(); err != nil {
			t.Fatalf("curl.sh: %v\n%s", err, output)
		}
		wantText(t, readFile(t, bin, "answer-1.txt"), "top_logprobs", "[DONE]")
	}
}

func TestLocateFindsTheExactContextByTextAlone(t *testing.T) {
	long(t)
	dir, _ := failedRun(t, engine.Config{Patch: "long-context", Parameter: 21},
		"--prompt-tokens", "10,30", "--max-tokens", "4", "--concurrency", "1", "--text-only", "--tolerance", "exact")
	invoke(t, exitPass, "locate", dir)
	if got := *findingOf(t, dir, "context_length").MinContextTokens; got != 21 {
		t.Errorf("the boundary is %d, want 21", got)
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

func TestLocateNamesAPeriodAndNoBoundary(t *testing.T) {
	long(t)
	for _, c := range []struct {
		config            engine.Config
		period, remainder int
	}{
		{engine.Config{Patch: "prompt-remainder", Parameter: 32, Beneath: "sum-order"}, 32, 5},
		{engine.Config{Patch: "page-start", Parameter: 32}, 32, 1},
	} {
		dir, _ := failedRun(t, c.config, "--prompt-tokens", "10,37,62", "--max-tokens", "8", "--concurrency", "1")
		invoke(t, exitPass, "locate", dir)
		found := findingOf(t, dir, "context_period")
		if *found.ContextPeriod != c.period || found.ContextRemainder == nil || *found.ContextRemainder != c.remainder ||
			!strings.Contains(found.Summary, "comes again") || strings.Contains(readFile(t, dir, "report.json"), "sets in at") {
			t.Errorf("%s: %s", c.config.Patch, found.Summary)
		}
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
	long(t)
	dir, _ := failedRun(t, engine.Config{Patch: "attention-scale"}, "--prompt-tokens", "6", "--max-tokens", "4", "--concurrency", "1")
	for _, flags := range [][]string{{"--patched", startEngine(t, engine.Config{Patch: "attention-scale"})}, {"--budget", "1ms"}} {
		stdout, _ := invoke(t, exitInconclusive, "locate", dir, flags)
		wantText(t, stdout, "It is not confirmed")
	}
	refused(t, "no failure to locate", "locate", dir, "--tolerance", "1000")
}

func TestLocateRunsStoredCommandsOnlyWithConsent(t *testing.T) {
	long(t)
	address, dir, log := loopback.FreeAddress(t), t.TempDir(), writeFile(t, "starts", "")
	patch := []string{"--patch", "zero-logprobs"}
	invoke(t, exitFail, onOnePort(address, "echo >>"+log+"; "+serveCommand(t, address, patch...), serveCommand(t, address, with(patch, "--patched")...), dir),
		"--starts", "1", "--concurrency", "1")
	refused(t, "were not run", "locate", dir)
	if starts := len(readFile(t, log)); starts != 1 {
		t.Errorf("stock was started %d times without consent", starts-1)
	}
	invoke(t, exitPass, "locate", dir, "--yes")
}

func TestLocateWorksOnTheFolderOfABaselineGate(t *testing.T) {
	long(t)
	root, config := t.TempDir(), engine.Config{Patch: "zero-logprobs"}
	baseline, reference := filepath.Join(root, "baseline"), filepath.Join(root, "precise")
	dir := filepath.Join(root, "gate")
	invoke(t, exitPass, "capture", "--url", startEngine(t, config), "--out", baseline, smallWorkload, "--follow", noSensors)
	replay := with("capture", "--baseline", baseline, noStage, noSensors, "--url")
	invoke(t, exitPass, replay, startEngine(t, config), "--side", "reference", "--out", reference)
	config.Patched, config.Size = true, 1
	capturePatched := with(replay, startEngine(t, config), "--out", filepath.Join(dir, "patched"))
	invoke(t, exitPass, capturePatched)
	refused(t, "is not the folder of a run", "locate", dir)
	first, _ := invoke(t, exitFail, "compare", "--out", dir, baseline, filepath.Join(dir, "patched"),
		"--format", "json", "--reference", reference, "--tolerance", "0.123", anySpeed)
	if again, _ := invoke(t, exitFail, "compare", dir, "--format", "json"); again != first {
		t.Errorf("the folder alone gives another report:\n%s\nand then\n%s", first, again)
	}

	invoke(t, exitPass, "locate", dir)
	located := readFile(t, dir, "report.json")
	if kept, _ := invoke(t, exitFail, "compare", dir, "--out", dir, "--format", "json"); kept != located {
		t.Errorf("compare changed what locate wrote:\n%s\nand then\n%s", located, kept)
	}
	wantText(t, located, "smallest_case", "requests.jsonl")

	// What was found goes with the captures that it was found on.
	if err := os.RemoveAll(filepath.Join(dir, "patched")); err != nil {
		t.Fatal(err)
	}
	invoke(t, exitPass, capturePatched)
	if anew, _ := invoke(t, exitFail, "compare", dir, "--format", "json"); strings.Contains(anew, "smallest_case") {
		t.Errorf("a new capture kept the old one's case:\n%s", anew)
	}

	// The folder may be moved without its baseline, but the baseline must not change.
	moved := filepath.Join(t.TempDir(), "artifact")
	if err := os.Rename(dir, moved); err != nil {
		t.Fatal(err)
	}
	invoke(t, exitFail, "compare", moved)
	if err := errors.Join(os.RemoveAll(baseline), os.Rename(reference, baseline)); err != nil {
		t.Fatal(err)
	}
	refused(t, "has been replaced by another", "compare", moved)
	if err := os.WriteFile(filepath.Join(moved, "captures.json"), []byte("{"), 0o666); err != nil {
		t.Fatal(err)
	}
	refused(t, "captures.json is damaged", "locate", moved)
}

func TestTheBugReportSpellsThePromptUnlessRedacted(t *testing.T) {
	long(t)
	var lines strings.Builder
	for i := range 4 {
		fmt.Fprintf(&lines, `{"prompt":"confidential memo number %d"}`+"\n", i)
	}
	dir, _ := failedRun(t, engine.Config{Patch: "attention-scale"}, "--concurrency", "1", "--max-tokens", "2",
		"--requests", writeFile(t, "requests.jsonl", lines.String()), "--tolerance", "exact")
	stdout, stderr := invoke(t, exitPass, "locate", dir, "--header", "Authorization: Bearer planted-header")
	wantText(t, readFile(t, dir, "case", "bug-report.md"), "model inferpair-reference", "### Hardware",
		"token ids, which the server spells as: ```text con", "expected (stock) actual (patched)", "(id ", "POST /v1/")
	wantNothingPlanted(t, stdout+stderr, dir)

	invoke(t, exitPass, "locate", dir, "--redact")
	redacted := readFile(t, dir, "case", "bug-report.md")
	wantText(t, redacted, "The prompt and the tokens are redacted", "expected (stock) actual (patched) (redacted) -")
	for _, leak := range []string{"```text\ncon", "(id ", "POST"} {
		if strings.Contains(redacted, leak) {
			t.Errorf("the redacted page has %q:\n%s", leak, redacted)
		}
	}
}
