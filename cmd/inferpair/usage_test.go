package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

func TestWrongUsageExits2(t *testing.T) {
	out := []string{"--out", filepath.Join(t.TempDir(), "out")}
	pair := with("run", "--stock", loopback.FreeAddress(t), "--patched", loopback.FreeAddress(t), out)
	for saying, args := range map[string][]string{
		"give a command":                  nil,
		`no command "help"`:               {"help"},
		`no command "rnu"`:                {"rnu"},
		"cannot read h":                   {"compare", "h"},
		"flag provided but not defined":   {"compare", "--bogus"},
		"see `inferpair demo serve":       {"demo", "serve", "--bogus"},
		"give --out":                      {"run", "--resume"},
		"--build needs --git":             {"run", "--build", "make"},
		"give both servers":               with("run", out),
		"give --url":                      with("capture", out),
		`no patch "x"`:                    {"demo", "--patch", "x"},
		"as in --follow=false":            with(pair, "--follow", "false"),
		"whole numbers":                   with(pair, "--concurrency", "1,x"),
		"from 1 to 32768":                 with(pair, "--concurrency", "0"),
		"--runs is 0":                     with(pair, "--runs", "0"),
		"--max-runs is 2":                 with(pair, "--runs", "4", "--max-runs", "2"),
		"--max-tokens must":               with(pair, "--max-tokens", "0"),
		"with its unit":                   with(pair, "--timeout", "5"),
		"--tolerance":                     with(pair, "--tolerance", "loose"),
		"names concurrency 8":             with(pair, "--concurrency", "1", "--min-throughput-gain", "5@8"),
		"pdf":                             with(pair, "--format", "pdf"),
		"--api-key-env names is not set":  with(pair, "--api-key-env", "INFERPAIR_NO_SUCH_KEY"),
		"'Name: value'":                   with(pair, "--header", "nocolon"),
		"a server that inferpair starts":  with(pair, "--patched-expect", "kernel"),
		"line 2":                          with(pair, "--requests", writeFile(t, "r.jsonl", "{\"id\":\"a\",\"prompt\":\"x\"}\n{\"id\":\n")),
		"both sides are the same server":  with("run", "--stock", "localhost:1234", "--patched", "http://127.0.0.1:1234/v1/", out),
		"did you mean max_tokens under [": with(pair, "--config", writeFile(t, "c.toml", "[workload]\nmax_token = 4\n")),
		"would look perfect":              with("run", "--stock", "localhost:1234", "--patched", "localhost:1234", "--patched-model", "m", out),
		"the stock server":                pair,
		"holds no capture":                {"show", t.TempDir()},
	} {
		refused(t, saying, args)
	}
}

func TestEveryCommandHasAnExampleAndCompletes(t *testing.T) {
	for _, command := range (&app{}).rootCommand().Commands {
		stdout, _ := invoke(t, exitPass, command.Name, "--help")
		wantText(t, stdout, "Example", "inferpair "+command.Name)
	}
	stdout, _ := invoke(t, exitPass, "demo", "--help")
	for _, patch := range engine.Patches() {
		wantText(t, stdout, patch.Name)
	}
	stdout, _ = invoke(t, exitPass, "--version")
	wantText(t, stdout, "inferpair version")
	stdout, _ = invoke(t, exitPass, "completion", "bash")
	wantText(t, stdout, "complete", "inferpair")
}

// plainServer speaks the OpenAI protocol without logprobs, and wants a key if one is given.
func plainServer(t *testing.T, key, word string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case key != "" && r.Header.Get("Authorization") != "Bearer "+key:
			http.Error(w, `{"error":{"message":"bad key `+r.Header.Get("Authorization")+`"}}`, http.StatusUnauthorized)
		case r.URL.Path == "/v1/models":
			fmt.Fprint(w, `{"data":[{"id":"plain"}]}`)
		case r.URL.Path == "/v1/completions":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: {\"choices\":[{\"text\":%q,\"finish_reason\":\"stop\"}],\"usage\":{\"prompt_tokens\":3,\"completion_tokens\":1}}\n\ndata: [DONE]\n\n", word)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestServersThatCannotBeCaptured(t *testing.T) {
	dir, reference := filepath.Join(t.TempDir(), "capture"), startEngine(t, engine.Config{})
	t.Setenv("TEST_KEY", "wrong-key-123")
	refused(t, "key", "capture", "--out", dir, "--url", plainServer(t, "right", "a"), "--api-key-env", "TEST_KEY")
	refused(t, "returns no logprobs; add --text-only", "capture", "--out", dir, "--url", plainServer(t, "", "a"))
	long := writeFile(t, "long.jsonl", `{"id":"long","prompt":"`+strings.Repeat("many words ", 2000)+`"}`)
	refused(t, `request "long" does not fit`, "capture", "--out", dir, "--url", reference, "--requests", long)

	// None of those left anything in the way.
	invoke(t, exitPass, "capture", "--out", dir, "--url", reference, smallWorkload)
	refused(t, "already holds a capture", "capture", "--out", dir, "--url", reference, smallWorkload)
	refused(t, "its workload is another", "capture", "--out", dir, "--url", reference, smallWorkload, "--seed", "9", "--resume")
	refused(t, "the same capture", "compare", dir, dir)
	invoke(t, exitPass, "compare", dir, dir, "--self-check", anySpeed)
	other := t.TempDir()
	invoke(t, exitPass, "capture", "--out", other, "--url", reference, smallWorkload, "--max-tokens", "5")
	refused(t, "different workloads", "compare", dir, other)
}

func TestTextOnly(t *testing.T) {
	args := with("run", "--text-only", "--concurrency", "1", "--runs", "2", "--count", "3", anySpeed, "--stock", plainServer(t, "", "a"))
	stdout, _ := invoke(t, exitPass, args, "--patched", plainServer(t, "", "a"), "--out", t.TempDir())
	wantText(t, stdout, "text only")
	invoke(t, exitInconclusive, args, "--patched", plainServer(t, "", "b"), "--out", t.TempDir())
}

func TestProbe(t *testing.T) {
	stdout, _ := invoke(t, exitPass, "probe", "--url", startEngine(t, engine.Config{}))
	wantText(t, stdout, "Context limit 1024", "with 20 alternatives", "Following works", "Prompt scoring works")
	stdout, _ = invoke(t, exitPass, "probe", "--url", plainServer(t, "", "a"), "--format", "json")
	wantText(t, stdout, `"model": "plain"`, "only --text-only works")
}

func TestLowOpenFileLimit(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -n 64 && exec "$@"`, "sh",
		self(t), "capture", "--url", startEngine(t, engine.Config{}), "--out", t.TempDir(), "--concurrency", "100").CombinedOutput()
	if err == nil {
		t.Error("concurrency 100 was captured with 64 open files")
	}
	wantText(t, string(output), "the limit is 64; raise it with ulimit -n")
}
