// Package citest tests the scripts that put inferpair into CI, with a stand-in that exits as told.
package citest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// standIn logs its arguments, writes a report where inferpair would, and exits with $EXIT_<command>.
const standIn = `#!/bin/sh
printf '[%s]' "$@" >>calls
eval "code=\${EXIT_$1:-0}"
for argument; do
	case $1:$argument in
	run:--out=* | compare:--out=*)
		out=${argument#--out=}
		[ -n "$NO_REPORT" ] || { mkdir -p -- "$out" && echo "the report" >"$out/report.md"; } ;;
	esac
done
printf '::error::from a prompt'
[ "$code" != wait ] || { trap 'echo stopped >>calls; exit 130' TERM; kill "$PPID"; while sleep 0.05; do :; done; }
exit "$code"
`

// A sandbox is the working folder of one script run.
type sandbox string

func newSandbox(t *testing.T) sandbox {
	t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the scripts need bash")
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "inferpair"), []byte(standIn), 0o700); err != nil {
		t.Fatal(err)
	}
	return sandbox(dir)
}

func (s sandbox) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(string(s), name)) // an absent file is empty
	return string(content)
}

func (s sandbox) run(t *testing.T, script string, env []string, args ...string) (code int, output string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", script))
	if err == nil {
		_, err = os.Stat(path) // so that go test sees the script change
	}
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("bash", append([]string{path}, args...)...)
	cmd.Dir = string(s)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + string(s)}, env...)
	printed, _ := cmd.CombinedOutput() // the exit code tells
	return cmd.ProcessState.ExitCode(), string(printed)
}

func (s sandbox) action(t *testing.T, env ...string) (code int, output string) {
	t.Helper()
	base := []string{"GITHUB_OUTPUT=outputs", "GITHUB_STEP_SUMMARY=summary", "RUNNER_TEMP=.", "INPUT_BINARY=./inferpair", "INPUT_OUT=out"}
	const inputs = "STOCK STOCK_CMD PATCHED PATCHED_CMD BASELINE CONFIG CAPTURE_FLAGS GATE_FLAGS ARTIFACT"
	for name := range strings.FieldsSeq(inputs) {
		base = append(base, "INPUT_"+name+"=")
	}
	return s.run(t, ".github/actions/inferpair/gate.sh", append(base, env...))
}

func TestActionPassesOnlyOnAPass(t *testing.T) {
	for _, c := range []struct {
		env     string
		code    int
		verdict string
	}{
		{"EXIT_run=0", 0, "pass"},
		{"EXIT_run=1", 1, "fail"},
		{"EXIT_run=2", 2, "error"},
		{"EXIT_run=3", 3, "inconclusive"},
		{"EXIT_run=wait", 130, "error"},
		{"NO_REPORT=1", 2, "error"},
		{"INPUT_OUT=.", 2, "error"},
		{"INPUT_OUT=-out", 0, "pass"},
		{"INPUT_OUT=-out INPUT_BASELINE=b EXIT_compare=3", 3, "inconclusive"},
		{"INPUT_BINARY=./absent", 127, "error"},
		{"INPUT_BASELINE=b", 0, "pass"},
		{"INPUT_BASELINE=b EXIT_capture=2", 2, "error"},
		{"INPUT_BASELINE=b EXIT_capture=1 EXIT_compare=1", 1, "fail"},
		{"INPUT_BASELINE=b INPUT_STOCK=s", 2, "error"},
	} {
		s := newSandbox(t)
		code, output := s.action(t, strings.Fields(c.env)...)
		if code != c.code || !strings.HasSuffix(s.read("outputs"), fmt.Sprintf("verdict=%s\nexit-code=%d\n", c.verdict, c.code)) {
			t.Errorf("%s: exit %d, outputs %q\n%s", c.env, code, s.read("outputs"), output)
		}
		if summary := s.read("summary"); (summary == "the report\n") == (c.verdict == "error") || summary == "" {
			t.Errorf("%s: summary %q", c.env, summary)
		}
		if strings.Contains(s.read("calls"), "stopped") != (c.code == 130) {
			t.Errorf("%s: calls %q", c.env, s.read("calls"))
		}
	}
}

func TestActionKeepsInputsAndOutputAsText(t *testing.T) {
	s := newSandbox(t)
	_, output := s.action(t, `INPUT_PATCHED_CMD=serve "$(echo a)" *`, "INPUT_CAPTURE_FLAGS=  --header=A: b\\c\r\n\n*\n", "INPUT_GATE_FLAGS=--tolerance=noise")
	if want := `[run][--out=out][--patched-cmd=serve "$(echo a)" *][--header=A: b\c][*][--tolerance=noise]`; s.read("calls") != want {
		t.Errorf("got %s, want %s", s.read("calls"), want)
	}
	first, _, _ := strings.Cut(output, "\n")
	token := strings.TrimPrefix(first, "::stop-commands::")
	if len(token) != 32 || output != first+"\n::error::from a prompt\n::"+token+"::\n" {
		t.Errorf("got %q", output)
	}
}

func TestTwoGatesKeepArtifactsOfDifferentNames(t *testing.T) {
	name := func(input string) string {
		s := newSandbox(t)
		s.action(t, "INPUT_ARTIFACT="+input)
		_, rest, _ := strings.Cut(s.read("outputs"), "artifact=")
		name, _, _ := strings.Cut(rest, "\n")
		return name
	}
	first, second, chosen := name("report-*"), name("report-*"), name("mine")
	if first == second || !strings.HasPrefix(first, "report-") || strings.Contains(first, "*") || chosen != "mine" {
		t.Errorf("got %q, %q and %q", first, second, chosen)
	}
}

func TestBisectExitCodes(t *testing.T) {
	for _, c := range []struct {
		env, build string
		code       int
	}{
		{"", "true", 0},
		{"EXIT_compare=1", "true", 1},
		{"EXIT_capture=1 EXIT_compare=1", "true", 1},
		{"EXIT_compare=2", "true", 125},
		{"EXIT_compare=3", "true", 125},
		{"EXIT_capture=2", "true", 125},
		{"", "false", 125},
		{"", "exit 130", 130},
		{"EXIT_capture=130", "true", 130},
		{"EXIT_compare=4", "true", 128},
		{"EXIT_show=2", "true", 128},
		{"INFERPAIR_BIN=./absent", "true", 128},
	} {
		env := append([]string{"INFERPAIR_BIN=./inferpair"}, strings.Fields(c.env)...)
		if code, output := newSandbox(t).run(t, "scripts/bisect.sh", env, "--build", c.build, "b", "--url", "u", "--", "--tolerance", "noise"); code != c.code {
			t.Errorf("%s, build %q: exit %d, want %d\n%s", c.env, c.build, code, c.code, output)
		}
	}
	if code, _ := newSandbox(t).run(t, "scripts/bisect.sh", nil); code != 128 {
		t.Errorf("with no arguments: exit %d, want 128", code)
	}
}
