package config

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/text/encoding/unicode"
)

func loaded(t *testing.T, text string, args ...string) (Settings, error) {
	t.Helper()
	path, settings := filepath.Join(t.TempDir(), DefaultFile), Defaults()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := settings.Load(path); err != nil {
		return settings, err
	}
	cmd := &cli.Command{
		Flags:  slices.Concat(PairFlags(), Flags("run", &Workload{}), Flags("run", &Gate{})),
		Action: func(_ context.Context, cmd *cli.Command) error { return settings.ApplyFlags(cmd) },
	}
	err := cmd.Run(t.Context(), append([]string{"run"}, args...))
	return settings, err
}

func TestPrecedence(t *testing.T) {
	settings, err := loaded(t, `
[servers]
model = "shared"
dialect = "shared"
proxy = "shared"
[patched]
model = "own"
dialect = "own"
[workload]
runs = 7
wave = true
requests = "prompts.txt"
[capture]
timeout = "90s"
[gate]
tolerance = 0.005
min_throughput_gain = 3
`, "--dialect", "flag", "--stock-dialect", "own flag", "--header", "A: b, c", "--header", "D: e", "--wave=false",
		"--max-ttft", "p50=1s", "--max-ttft", "p99=2s")
	if err != nil {
		t.Fatal(err)
	}
	headers := []string{"A: b, c", "D: e"}
	for name, pair := range map[string][2]any{
		"stock":    {settings.Stock, Server{Model: "shared", Dialect: "own flag", Proxy: "shared", Header: headers}},
		"patched":  {settings.Patched, Server{Model: "own", Dialect: "flag", Proxy: "shared", Header: headers}},
		"gate":     {settings.Gate, Gate{Tolerance: "0.005", MinThroughputGain: "3", MaxTTFT: "p50=1s,p99=2s"}},
		"runs":     {*settings.Workload.Runs, 7},
		"wave":     {settings.Workload.Wave, false},
		"timeout":  {settings.Capture.Timeout, Duration{90 * time.Second}},
		"requests": {filepath.IsAbs(settings.Workload.Requests[0]), true},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s is %+v, want %+v", name, pair[0], pair[1])
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"[gate]\n\ntolerans = 1": "line 3: there is no key gate.tolerans; did you mean tolerance " +
			"under [gate]?",
		"[gate]\nmin-throughput-gain = 1":      "did you mean min_throughput_gain under [gate]?",
		"runs = 4":                             "did you mean runs under [workload]?",
		"[patched]\nulr = 'x'":                 "did you mean url under [patched]?",
		"[gates]\ntolerance = 1":               "did you mean [gate]?",
		"[gate]\nzzzzzzzzzz = 1":               "lists them all",
		"[workload]\nruns = 'four'":            "line 2: this key does not take a TOML string",
		"[capture]\ntimeout = 30":              "with its unit",
		"[gate]\nmin_throughput_gain = [5, 6]": "line 2",
		"[gate\n":                              "line 1",
		strings.Repeat("#", maxFileBytes+1):    "over the limit",
	} {
		if _, err := loaded(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	const text = "[workload]\r\nruns = 7\r\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{text, "\uFEFF" + text, wide} {
		if settings, err := loaded(t, saved); err != nil || *settings.Workload.Runs != 7 {
			t.Errorf("%q: %d runs, %v", saved, *settings.Workload.Runs, err)
		}
	}
}

func TestEveryLineOfTheTemplateIsValid(t *testing.T) {
	settings, err := loaded(t, regexp.MustCompile(`(?m)^# ([\w.]+ = |\[\[)`).ReplaceAllString(Template(UsualURLs), "$1"))
	if err != nil {
		t.Fatal(err)
	}
	if policy, err := settings.Gate.Policy(); err != nil || len(policy.Limits) != 10 {
		t.Errorf("%d limits, %v", len(policy.Limits), err)
	}
	if _, err := settings.Plan(true); err != nil {
		t.Error(err)
	}
}
