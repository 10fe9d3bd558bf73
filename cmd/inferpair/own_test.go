package main

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

// usersFolder holds the named files, each with some text of the user's.
func usersFolder(t *testing.T, names ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range names {
		path := filepath.Join(dir, name)
		text := map[bool]string{false: "## My notes on inferpair\n", true: "{\n  \"schema_version\": 1,\n  \"verdict\": 2\n}\n"}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text[strings.HasSuffix(name, ".json")]), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// contents maps everything under a folder to its text.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if all[path] = ""; err == nil && !entry.IsDir() {
			all[path] = readFile(t, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func twoEngines(t *testing.T) []string {
	return with("--stock", startEngine(t, engine.Config{}), "--patched", startEngine(t, engine.Config{}), smallWorkload, noSpeed,
		noSensors)
}

func TestNoCommandReplacesAUsersFile(t *testing.T) {
	t.Parallel()
	servers, done, matrixDone, config := twoEngines(t), t.TempDir(), t.TempDir(), matrixConfig(t, "a")
	invoke(t, exitPass, "run", servers, "--out", done)
	invoke(t, exitPass, "run", config, "--out", matrixDone)
	stock, patched := filepath.Join(done, "stock"), filepath.Join(done, "patched")
	const reports = "report.md report.json report.xml report.html "
	for _, test := range []struct {
		command []string
		names   string
	}{
		{with("run", servers), reports + "gate.toml stock/runs/mine patched/main.c"},
		{with("run", servers, "--resume"), "report.md stock/runs/mine"},
		{with("run", servers, "--reference", startEngine(t, engine.Config{})), "reference/notes"},
		{with("demo"), "report.md stock/main.c"},
		{with("run", config), "report.md matrix.json a/report.md a/stock/main.c"},
		{with("capture", "--url", servers[1], smallWorkload), "runs/mine logs/start-1.log requests.jsonl.zst"},
		{with("compare", stock, patched, noSpeed), reports + "gate.toml captures.json"},
		{with("compare", "--history", stock, patched, noSpeed), "report.md"},
		{with("compare", matrixDone), "report.md a/report.md"},
	} {
		for name := range strings.FieldsSeq(test.names) {
			dir := usersFolder(t, name)
			before := contents(t, dir)
			refused(t, "is in the way", test.command, "--out", dir)
			if after := contents(t, dir); !maps.Equal(before, after) {
				t.Errorf("%q beside %s left %q", test.command, name, after)
			}
		}
	}
}

func TestAFolderWithOtherFilesIsUsedAndKeepsThem(t *testing.T) {
	long(t)
	dir, address := usersFolder(t, "main.c", "runs/mine", "reference/notes", "case/notes"), loopback.FreeAddress(t)
	before := contents(t, dir)
	// The patched server lists fewer alternatives, so stock's capture is discarded and begun again.
	args := with(onOnePort(address, serveCommand(t, address), serveCommand(t, address), dir), "--starts", "1",
		"--top-logprobs", "10", "--patched-extra-body", `{"logprobs":5}`)
	stdout, stderr := invoke(t, exitInconclusive, args)
	wantText(t, stderr, "starting over")
	wantText(t, stdout, "lists 5 alternatives a token on the completions API where stock lists 10")
	if k := opened(t, dir, "stock").Workload.TopLogprobs; k != 5 {
		t.Errorf("stock was captured with %d alternatives, want the 5 that both give", k)
	}
	invoke(t, exitInconclusive, "compare", dir, "--out", dir)
	after := contents(t, dir)
	for path, text := range before {
		if kept, found := after[path]; !found || kept != text {
			t.Errorf("%s is now %q", path, kept)
		}
	}

	empty := t.TempDir()
	refused(t, "server", "capture", "--url", address, "--out", empty)
	refused(t, "server", "run", "--stock", address, "--patched", address+"/other", "--out", empty)
	if left := contents(t, empty); len(left) != 1 {
		t.Errorf("a folder of the user's became %q", left)
	}
}

func TestLocateKeepsAUsersFilesAndLeavesNoTrials(t *testing.T) {
	long(t)
	dir, scratch, patched := usersFolder(t, "case/run.sh"), t.TempDir(), engine.Config{Patch: "zero-logprobs", Patched: true, Size: 1}
	servers := with("--stock", startEngine(t, engine.Config{Patch: "zero-logprobs"}), "--patched", startEngine(t, patched))
	invoke(t, exitFail, "run", servers, "--out", dir, small)
	refused(t, "case is in the way", "locate", dir)
	if err := os.RemoveAll(filepath.Join(dir, "case")); err != nil {
		t.Fatal(err)
	}

	before, reached := contents(t, dir), make(chan bool, 1)
	stalling := proxied(t, servers[3], func(_ http.ResponseWriter, r *http.Request, _ generation) bool {
		select {
		case reached <- true:
		default:
		}
		<-r.Context().Done()
		return true
	})
	search := exec.CommandContext(t.Context(), self(t), "locate", dir, "--patched", stalling)
	search.Env = append(os.Environ(), "TMPDIR="+scratch)
	if err := search.Start(); err != nil {
		t.Fatal(err)
	}
	if <-reached; len(contents(t, scratch)) < 3 {
		t.Errorf("the trials are elsewhere: %q", contents(t, scratch))
	}
	_ = search.Process.Kill()
	_ = search.Wait()
	eventually(t, "the trials are gone", func() bool { left, _ := os.ReadDir(scratch); return len(left) == 0 })
	if after := contents(t, dir); !maps.Equal(before, after) {
		t.Errorf("the run's folder has %d entries, and had %d", len(after), len(before))
	}
}

func TestNoReportOutlivesItsCommand(t *testing.T) {
	long(t)
	servers, dir, matrixDir := twoEngines(t), t.TempDir(), t.TempDir()
	invoke(t, exitPass, "run", servers, "--out", dir)
	invoke(t, exitPass, "run", matrixConfig(t, "a"), "--out", matrixDir)
	for _, mistake := range [][]string{
		{"compare", filepath.Join(dir, "absent")}, {"compare", dir, "--tolerance", "bogus"}, {"compare", "--bogus", dir},
		{"run", "--config", filepath.Join(dir, "absent")},
	} {
		for _, source := range []string{dir, matrixDir} {
			out := t.TempDir()
			invoke(t, exitPass, "compare", source, "--out", out)
			refused(t, "the earlier reports in "+out+" were removed", mistake, "--out", out)
			for path := range contents(t, out) {
				if strings.HasPrefix(filepath.Base(path), "report.") {
					t.Errorf("%q left %s", mistake, path)
				}
			}
		}
	}
	for _, format := range []string{"text", "json", "markdown", "html", "junit", "benchfmt"} {
		output := filepath.Join(t.TempDir(), "verdict")
		invoke(t, exitPass, "compare", dir, "--format", format, "--output", output)
		invoke(t, exitSetUp, "compare", dir, "--tolerance=bogus", "--output="+output)
		if _, err := os.Stat(output); err == nil {
			t.Errorf("a report in %s outlived its command", format)
		}
	}
	invoke(t, exitPass, "run", servers, "--out", dir, "--dry-run")
	wantText(t, readFile(t, dir, "report.md"), "PASS")
}

func TestARunsPolicyIsStoredFirstAndKept(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	dir, rounding := t.TempDir(), startEngine(t, engine.Config{Patch: "sum-order", Size: 1, Patched: true})
	patched := proxied(t, rounding, func(http.ResponseWriter, *http.Request, generation) bool {
		if _, err := os.Stat(filepath.Join(dir, "patched", "manifest.json")); err == nil {
			interrupt()
		}
		return false
	})
	lax := with("--config", writeFile(t, "lax.toml", "gate = {tolerance = 'quant', max_error_rate = 1}"))
	args := with("run", "--stock", startEngine(t, engine.Config{Patch: "sum-order"}), "--patched", patched, "--out", dir,
		smallWorkload, noSpeed, noSensors, "--format", "json")
	if code := run(ctx, with(args, lax, "--tolerance", "exact"), io.Discard, io.Discard); code != exitInterrupted {
		t.Fatalf("exit %d", code)
	}
	judgedBy := func(want string, parts ...any) {
		t.Helper()
		verdict := parseReport(t, string(reportOf(t, with(parts...)...))).Verdict
		if verdict.Tolerance != want || (verdict.Status == result.Fail) != (want == "exact") {
			t.Errorf("%q: %s under %s, want %s", with(parts...), verdict.Status, verdict.Tolerance, want)
		}
	}
	judgedBy("exact", "compare", dir, "--format", "json")
	judgedBy("exact", args, "--resume")
	judgedBy("exact", args, "--resume", lax)
	refused(t, "already holds a capture", args, "--tolerance", "quant")
	refused(t, "--seed was 1", args, "--tolerance", "quant", "--resume", "--seed", "2")
	judgedBy("exact", "compare", dir, "--format", "json")
	judgedBy("noise", args, "--resume", "--tolerance", "noise")
	judgedBy("noise", "compare", dir, "--format", "json")

	// What came from a config file follows that file.
	reportOf(t, with(args, "--resume", "--config", writeFile(t, "strict.toml", "gate.max_error_rate = 0"))...)
	wantText(t, readFile(t, dir, "gate.toml"), "tolerance = 'noise'", "max_error_rate = '0'")
}
