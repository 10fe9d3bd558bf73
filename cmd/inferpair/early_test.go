package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

func TestWhatIsKnownBeforehandIsSaidBeforeTheFirstStart(t *testing.T) {
	t.Parallel()
	address, started := loopback.FreeAddress(t), filepath.Join(t.TempDir(), "started")
	// These servers never come up, so whatever is said was said without them.
	run := with("run", "--stock", address, "--patched", address, "--stock-cmd", "touch "+started, "--patched-cmd", "false")

	refused(t, "names concurrency 16, and the levels are [1 4]",
		run, "--out", t.TempDir(), "--max-latency-increase", "5@16")
	if _, err := os.Stat(started); err == nil {
		t.Error("a server was started for a limit that gates nothing")
	}
	for warning, flags := range map[string][]string{
		"only 2 distinct prompts, and 16 are needed": {"--requests", writeFile(t, "few.txt", "Once\nTwice\nOnce\n")},
		"only 128 tokens in all":                     {"--max-tokens", "4"},
		"--top-logprobs is 3":                        {"--top-logprobs", "3"},
		"":                                           nil,
	} {
		_, stderr := invoke(t, exitSetUp, run, "--out", t.TempDir(), flags)
		before, _, found := strings.Cut(stderr, "starting the server")
		if !found || !strings.Contains(before, warning) || strings.Contains(before, "cannot pass") != (warning != "") {
			t.Errorf("%q: want %q before the first start, in:\n%s", flags, warning, stderr)
		}
	}
}

func TestSwappedCapturesAreRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	invoke(t, exitPass, "run", "--stock", startEngine(t, engine.Config{}), "--patched", startEngine(t, engine.Config{}),
		"--out", dir, small)
	for _, run := range []string{dir, "../../fixtures/capture-v1"} {
		refused(t, "give stock first", "compare", filepath.Join(run, "patched"), filepath.Join(run, "stock"))
	}
}
