package config

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
)

func loadedCase(t *testing.T, text, name string, args ...string) (*Case, Matrix, error) {
	t.Helper()
	path, settings := filepath.Join(t.TempDir(), DefaultFile), &Case{Settings: Defaults(), Name: name}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	matrix, err := settings.Load(path)
	if err != nil {
		return nil, matrix, err
	}
	cmd := &cli.Command{
		Flags:  PairFlags(),
		Action: func(_ context.Context, cmd *cli.Command) error { return settings.ApplyFlags(cmd) },
	}
	return settings, matrix, cmd.Run(t.Context(), append([]string{"run"}, args...))
}

const twoCases = `
[servers]
proxy = "file"
[stock]
model = "file"
[workload]
runs = 7
wave = true
count = 9
concurrency = [1, 2, 3]
[gate]
max_ttft = "p95=1s"

[[case]]
name = "changed"
servers = {url = "case", model = "case", dialect = "case"}
patched.model = "own"
patched.proxy = ""
gate.max_ttft = ""
[case.workload]
runs = 2
Wave = false
count = 0
concurrency = [8]
requests = "prompts.txt"

[[case]]
name = "plain"
`

func TestPrecedenceOfACase(t *testing.T) {
	changed, matrix, err := loadedCase(t, twoCases, "changed", "--stock-dialect", "flag")
	if err != nil {
		t.Fatal(err)
	}
	plain, _, _ := loadedCase(t, twoCases, "plain")
	workload := func(w Workload) []any { return []any{*w.Runs, w.Wave, w.Count, w.Concurrency, w.TopLogprobs} }
	for name, pair := range map[string][2]any{
		"names":          {matrix.Names, []string{"changed", "plain"}},
		"stock":          {changed.Stock, Server{URL: "case", Model: "case", Dialect: "flag", Proxy: "file"}},
		"patched":        {changed.Patched, Server{URL: "case", Model: "own", Dialect: "case"}},
		"reference":      {changed.Reference, Server{Model: "case", Dialect: "case", Proxy: "file"}},
		"workload":       {workload(changed.Workload), []any{2, false, 0, []int{8}, 10}},
		"gate":           {changed.Gate, Gate{Tolerance: "standard"}},
		"requests":       {filepath.IsAbs(changed.Workload.Requests[0]), true},
		"plain stock":    {plain.Stock, Server{Model: "file", Proxy: "file"}},
		"plain workload": {workload(plain.Workload), []any{7, true, 9, []int{1, 2, 3}, 10}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s is %+v, want %+v", name, pair[0], pair[1])
		}
	}
}

func TestOnlySettingsChangeAMatrixsDigest(t *testing.T) {
	digest := func(text string) string {
		_, matrix, _ := loadedCase(t, text, "")
		return matrix.Digest
	}
	reordered := "# A comment\n" + strings.Replace(twoCases, "runs = 7\nwave = true", "wave=true\nruns=7", 1)
	if digest(twoCases) != digest(reordered) || digest(twoCases) == digest(twoCases+"workload.seed = 2") {
		t.Error("the digest must follow the settings, and nothing else")
	}
}

func TestMistakesInACaseAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"[[case]]\nstock.ulr = 'x'":         "line 2: there is no key case.stock.ulr; did you mean url under [case.s",
		"[[case]]\nnam = 'x'":               "did you mean name under [[case]]?",
		"[[cases]]\nname = 'x'":             "did you mean [[case]]?",
		"[case]\nname = 'x'":                "in double brackets",
		"[[case]]\noutput.format = 'json'":  "set it under [output]",
		"[[case]]\n\nworkload.runs = 'two'": "line 3: this key does not take a TOML string",
	} {
		if _, _, err := loadedCase(t, text, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
