package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	json "github.com/goccy/go-json"
	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

// matrixConfig is a config file of small cases between two like servers. Each case is its name, then its keys.
func matrixConfig(t *testing.T, cases ...string) []string {
	text := fmt.Sprintf("stock.url = %q\npatched.url = %q\nservers.location = 'remote'\ngate.speed = false\n"+
		"capture = {behaviour = false, follow = false, rounding_probe = false}\n"+
		"workload = {prompt_tokens = [24], count = 4, max_tokens = 4, top_logprobs = 5, concurrency = [1], runs = 2}\n",
		startEngine(t, engine.Config{}), startEngine(t, engine.Config{}))
	for _, table := range cases {
		name, keys, _ := strings.Cut(table, "\n")
		text += fmt.Sprintf("[[case]]\nname = %q\n%s\n", name, keys)
	}
	return []string{"--config", writeFile(t, "matrix.toml", text)}
}

// failingCase fails by a rule that needs no statistics.
func failingCase(t *testing.T, name string) string {
	patched := startEngine(t, engine.Config{Patch: "sum-order", Size: 1, Patched: true})
	return fmt.Sprintf("%s\npatched.url = %q\ngate.tolerance = 'exact'", name, patched)
}

func deadCase(t *testing.T, name string) string {
	return fmt.Sprintf("%s\nstock = {url = %q, cmd = 'echo SECRET; exit 1'}", name, loopback.FreeAddress(t))
}

// wantStatuses checks a matrix's JSON report, given as in "fail: a=pass b=fail".
func wantStatuses(t *testing.T, text, want string) {
	t.Helper()
	validReport(t, []byte(text))
	var matrix struct {
		Verdict struct{ Status string }
		Cases   []struct{ Name, Status string }
	}
	if err := json.Unmarshal([]byte(text), &matrix); err != nil {
		t.Fatal(err)
	}
	got := matrix.Verdict.Status + ":"
	for _, entry := range matrix.Cases {
		got += " " + entry.Name + "=" + entry.Status
	}
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMatrixGivesOneVerdict(t *testing.T) {
	t.Parallel()
	config, dir := matrixConfig(t, deadCase(t, "dead"), "same", failingCase(t, "wrong")), t.TempDir()
	stdout, stderr := invoke(t, exitFail, "run", config, "--out", dir, "--redact")
	wantText(t, stdout, "1 of 3 cases passed. Failed: wrong. Not judged: dead.", "dead was not judged: (redacted)")
	wantText(t, stderr, "[1/3 dead] not judged", "SECRET", "[2/3 same] patched: concurrency 1", "[3/3 wrong] fail")
	wantStatuses(t, readFile(t, dir, "report.json"), "fail: dead=inconclusive same=pass wrong=fail")
	wantText(t, readFile(t, dir, "wrong", "report.md"), "FAIL")

	// A case is an ordinary run, and the whole is judged again by each one's policy unless a flag overrides it.
	invoke(t, exitFail, "compare", filepath.Join(dir, "wrong"))
	invoke(t, exitPass, "compare", filepath.Join(dir, "same"))
	stdout, _ = invoke(t, exitFail, "compare", dir)
	wantText(t, stdout, "dead was not judged: the stock server did not start")
	invoke(t, exitInconclusive, "compare", dir, "--tolerance", "quant")

	refused(t, "already holds a capture of case same", "run", config, "--out", dir)
	invoke(t, exitInconclusive, "run", config, "--out", t.TempDir(), "--case", "dead,same")
	refused(t, "no case could be judged", "run", config, "--out", dir, "--case", "dead", "--resume")
	if _, err := os.Stat(filepath.Join(dir, "report.json")); err == nil {
		t.Error("an earlier run's report outlived a run that judged nothing")
	}
}

func TestPartsOfAMatrixAreJoined(t *testing.T) {
	long(t)
	config, first, second, out := matrixConfig(t, "a", "b", "c"), t.TempDir(), t.TempDir(), t.TempDir()
	stdout, _ := invoke(t, exitPass, "run", config, "--out", first, "--case", "a", "--case", "c")
	wantText(t, stdout, "PASS on 2 of 3 cases", "without b")
	invoke(t, exitPass, "run", config, "--out", second, "--case", "b")
	invoke(t, exitPass, "compare", second, first, "--out", out)
	wantStatuses(t, readFile(t, out, "report.json"), "pass: a=pass b=pass c=pass")
	wantText(t, readFile(t, out, "b", "report.md"), "PASS")

	// A case's folder that this matrix did not run there does not stand in for a lost part.
	if err := os.CopyFS(filepath.Join(first, "b"), os.DirFS(filepath.Join(second, "b"))); err != nil {
		t.Fatal(err)
	}
	stdout, _ = invoke(t, exitInconclusive, "compare", first, "--redact")
	wantText(t, stdout, "Not judged: b.", "Case b is missing")

	failed, other := t.TempDir(), t.TempDir()
	wrong := startEngine(t, engine.Config{Patch: "sum-order", Size: 1, Patched: true})
	invoke(t, exitFail, "run", config, "--out", failed, "--case", "b", "--patched", wrong, "--tolerance", "exact")
	for _, dirs := range [][]string{{first, second, failed}, {failed, first, second}} {
		stdout, _ = invoke(t, exitFail, "compare", dirs)
		wantText(t, stdout, "Case b is in 2 of the folders")
	}
	invoke(t, exitPass, "run", matrixConfig(t, "a", "b", "c"), "--out", other, "--case", "b")
	refused(t, "different matrices", "compare", first, other)
	refused(t, "is not the folder of a matrix", "compare", first, filepath.Join(second, "b"))

	for saying, damage := range map[string]func(dir string) error{
		"gate.toml: no such file": func(dir string) error { return os.Remove(filepath.Join(dir, "gate.toml")) },
		"holds other captures": func(dir string) error {
			_ = os.RemoveAll(dir)
			return os.CopyFS(dir, os.DirFS(filepath.Join(first, "a")))
		},
		"is a link": func(dir string) error {
			_ = os.RemoveAll(dir)
			return os.Symlink(filepath.Join(second, "b"), dir)
		},
	} {
		damaged := t.TempDir()
		if err := os.CopyFS(damaged, os.DirFS(second)); err != nil {
			t.Fatal(err)
		}
		if err := damage(filepath.Join(damaged, "b")); err != nil {
			t.Fatal(err)
		}
		stdout, _ = invoke(t, exitInconclusive, "compare", first, damaged, "--format", "json")
		wantText(t, stdout, saying)
	}
	outside := writeFile(t, "matrix.json", `{"cases": ["../b"], "chosen": {"../b": {"status": "pass"}}}`)
	refused(t, "cannot name a folder", "compare", filepath.Dir(outside))
}

func TestInterruptedMatrixIsResumed(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	server := startEngine(t, engine.Config{})
	interrupting := proxied(t, server, func(http.ResponseWriter, *http.Request, generation) bool {
		interrupt()
		return false
	})
	address, dir := loopback.FreeAddress(t), t.TempDir()
	command := serveCommand(t, address, "--patch", "sum-order")
	config := matrixConfig(t, fmt.Sprintf("managed\nservers = {url = %q, cmd = %q, location = 'local'}", address, command),
		fmt.Sprintf("cut\npatched.url = %q", interrupting), "last")
	args := with("run", config, "--out", dir, "--budget", "1h", "--self-check")
	if code := run(ctx, args, io.Discard, io.Discard); code != exitInterrupted {
		t.Fatalf("exit %d", code)
	}
	stdout, _ := invoke(t, exitInconclusive, "compare", dir)
	wantText(t, stdout, "Not judged: cut and last.", "did not finish")
	before := opened(t, dir, "managed", "patched").Passes
	invoke(t, exitPass, args, "--resume")
	wantStatuses(t, readFile(t, dir, "report.json"), "pass: managed=pass cut=pass last=pass")
	if after := opened(t, dir, "managed", "patched").Passes; !reflect.DeepEqual(after, before) {
		t.Errorf("a finished case of the same build was tested again: %d passes, then %d", len(before), len(after))
	}
	refused(t, "--seed was 1 and is now 2", args, "--resume", "--seed", "2")
	invoke(t, exitPass, "compare", dir) // the refusal has cost no case its verdict
}

func TestMendingOneCaseKeepsTheOthersThatAreUnchanged(t *testing.T) {
	long(t)
	dead := deadCase(t, "broken")
	config, dir := matrixConfig(t, "good", "edited\nworkload.seed = 1", dead), t.TempDir()
	invoke(t, exitInconclusive, "run", config, "--out", dir)
	_, keys, _ := strings.Cut(dead, "\n")
	mended := strings.NewReplacer(keys, "", "seed = 1", "seed = 2").Replace(readFile(t, config[1]))
	invoke(t, exitPass, "run", "--config", writeFile(t, "mended.toml", mended), "--out", dir, "--resume", "--case", "broken")
	stdout, _ := invoke(t, exitInconclusive, "compare", dir, "--format", "json")
	wantStatuses(t, stdout, "inconclusive: good=pass edited=inconclusive broken=pass")
}

func TestAConfigFileThatLiesHereDoesNotChangeAJoinsPolicy(t *testing.T) {
	dir := t.TempDir()
	invoke(t, exitPass, "run", matrixConfig(t, "a"), "--out", dir)
	t.Chdir(filepath.Dir(writeFile(t, "inferpair.toml", "gate.max_error_rate = 60")))
	if stdout, _ := invoke(t, exitPass, "compare", dir, "--format", "json"); strings.Contains(stdout, "max-error-rate") {
		t.Errorf("its limit was applied:\n%s", stdout)
	}
}

func TestMistakesInAnyCaseComeBeforeTheFirstRequest(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	counted := proxied(t, startEngine(t, engine.Config{}), func(http.ResponseWriter, *http.Request, generation) bool {
		requests.Add(1)
		return false
	})
	first, dir := fmt.Sprintf("first\nstock.url = %q", counted), filepath.Join(t.TempDir(), "out")
	for saying, table := range map[string]string{
		"case b: --max-ttft is":            "b\ngate.max_ttft = 'soon'",
		"names concurrency 8":              "b\ngate.max_error_rate = '1@8'",
		"absent.jsonl":                     "b\nworkload = {requests = 'absent.jsonl', prompt_tokens = []}",
		"both sides are the same server":   "b\nservers.url = '" + loopback.FreeAddress(t) + "'",
		`two cases are named "First"`:      "First",
		"case number 2 has no name":        "",
		`"a/b" cannot name a folder`:       "a/b",
		`"Report.json" is one that inferp`: "Report.json",
	} {
		refused(t, saying, "run", matrixConfig(t, first, table), "--out", dir)
	}
	refused(t, `there is no case "b"; the cases are first`, "run", matrixConfig(t, first), "--out", dir, "--case", "b")
	refused(t, "--case needs a config file with", "run", matrixConfig(t), "--out", dir, "--case", "b")
	if _, err := os.Stat(dir); err == nil || requests.Load() > 0 {
		t.Errorf("%d requests were sent, or the folder was made", requests.Load())
	}
}

func TestDryRunOfAMatrixSumsItsCases(t *testing.T) {
	t.Parallel()
	config := matrixConfig(t, "a", "b\nworkload.runs = 3")
	stdout, _ := invoke(t, exitPass, "run", config, "--dry-run", "--format", "json")
	var preview struct {
		Courses []job.Course
		Cases   []caseCourses
	}
	if err := json.Unmarshal([]byte(stdout), &preview); err != nil {
		t.Fatal(err)
	}
	total, a, b := preview.Courses[0], preview.Cases[0].Courses[0], preview.Cases[1].Courses[0]
	if total.Runs != 5 || total.Requests != a.Requests+b.Requests || b.Requests <= a.Requests {
		t.Errorf("%+v is not the sum of %+v and %+v", total, a, b)
	}
	stdout, _ = invoke(t, exitPass, "run", config, "--dry-run")
	wantText(t, stdout, "b In all 3", "All cases In all 5")
}

func TestCommandsOnOneServerTakeACase(t *testing.T) {
	t.Parallel()
	other := startEngine(t, engine.Config{})
	config := matrixConfig(t, "a", "b\nstock.url = '"+other+"'")
	stdout, _ := invoke(t, exitPass, "probe", config, "--case", "b")
	wantText(t, stdout, other)
	_, stderr := invoke(t, exitPass, "probe", config)
	wantText(t, stderr, "none of its cases (a, b); --case chooses one")
	refused(t, "takes one --case", "capture", config, "--out", t.TempDir(), "--case", "a,b")
}

func TestACaseIsJudgedAmongAllOfItsConfig(t *testing.T) {
	t.Parallel()
	config, dir := matrixConfig(t, "a", "b\ngate.tolerance = 'exact'", "c"), t.TempDir()
	invoke(t, exitPass, "run", config, "--out", dir, "--case", "b")
	for runDir, args := range map[string][]string{filepath.Join(dir, "b"): nil, "": with(config, "--case", "b")} {
		a := &app{stderr: io.Discard}
		command := a.compareCommand()
		command.Action = func(_ context.Context, cmd *cli.Command) error {
			settings, err := a.settings(cmd, runDir)
			if err != nil {
				return err
			}
			judge, err := judging(cmd, settings)
			if judge.Policy.Cases != 3 || settings.Gate.Tolerance != "exact" {
				t.Errorf("%q %q: the policy is %+v", runDir, args, judge.Policy)
			}
			return err
		}
		if err := command.Run(t.Context(), with("compare", args)); err != nil {
			t.Error(err)
		}
	}
}
