package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/fixtures/engine"
)

func requestFixture(name string) string {
	return filepath.Join("..", "..", "fixtures", "requests", name)
}

func TestRequestsReadsTheConfigFile(t *testing.T) {
	t.Parallel()
	config := writeFile(t, "inferpair.toml", `
[workload]
requests = "a,b.jsonl"
prompt_field = "ask"
encoding = "windows-1252"
max_tokens = 7
[output]
output = "report.txt"
[[case]]
name = "twice"
workload.requests = ["a,b.jsonl", "a,b.jsonl"]
workload.prompt_field = ""
workload.prompt_template = "{ask}\n{ask}"
workload.encoding = "windows-1251"
`)
	file := filepath.Join(filepath.Dir(config), "a,b.jsonl")
	if err := os.WriteFile(file, []byte("{\"ask\": \"\xe4\"}"), 0o666); err != nil {
		t.Fatal(err)
	}
	line := func(id, phase, prompt string) string {
		return fmt.Sprintf(`{"id":%q,"phase":%q,"prompt":%q,"max_tokens":7}`+"\n", id, phase, prompt)
	}
	twice := func(prompt string) string {
		return line("a-b/request-1", "a-b", prompt) + line("a-b-2/request-1", "a-b-2", prompt)
	}
	for want, flags := range map[string][]string{
		line("request-1", "requests", "ä"): nil,
		twice("д\nд"):                      {"--case", "twice"},
		twice("ä"):                         {"--requests", file, "--requests", file},
	} {
		stdout, stderr := invoke(t, exitPass, "requests", "--config", config, flags)
		if wantText(t, stderr, `the prompts are taken from "ask".`); stdout != want {
			t.Errorf("%q: got %s, want %s", flags, stdout, want)
		}
	}
	refused(t, "give it with --requests", "requests", "--config", config, "--requests", "")
}

func TestSeveralFilesAreCapturedAsPhasesAndExplained(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, stderr := invoke(t, exitPass, "capture", "--url", startEngine(t, engine.Config{}), "--out", dir,
		"--requests", requestFixture("turns.jsonl"), "--requests", requestFixture("parquet/chat-snappy.parquet"),
		"--max-tokens", "2", "--concurrency", "1", "--runs", "1", noStage)
	const note = `turns.jsonl (phase turns): the prompts are taken from "turns.0".`
	stored := opened(t, dir)
	if want := []string{"turns", "chat-snappy"}; !slices.Equal(stored.Workload.Phases, want) {
		t.Errorf("the phases are %q, want %q", stored.Workload.Phases, want)
	}
	if strings.Count(stderr, "note: "+note) != 1 || !slices.Contains(stored.Notes, note) {
		t.Errorf("want the note once in\n%sand in %q", stderr, stored.Notes)
	}
}

// Earlier releases kept a chat's last assistant turn. The same requests are still made where the extra body asks for
// that turn to be continued, and their baseline has to be replayed whatever becomes of the file now.
func TestABaselineKeepsItsLastAssistantTurn(t *testing.T) {
	t.Parallel()
	stock, patched := t.TempDir(), t.TempDir()
	capture := []string{"capture", "--url", startEngine(t, engine.Config{}), noStage,
		"--requests", requestFixture("chat-with-answers.jsonl"), "--max-tokens", "2", "--concurrency", "1"}
	invoke(t, exitPass, capture, "--out", stock, "--runs", "1", "--extra-body", `{"continue_final_message":true}`)
	invoke(t, exitPass, capture, "--out", patched, "--baseline", stock)
	requests, err := opened(t, patched).ReadRequests()
	if err != nil || !strings.Contains(string(requests[0].Messages), "Here is a finished answer.") ||
		opened(t, patched).Workload.Fingerprint != opened(t, stock).Workload.Fingerprint {
		t.Errorf("replayed %+v, %v", requests, err)
	}
}
