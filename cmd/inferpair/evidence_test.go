package main

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

func reproduceOf(t *testing.T, report string) string {
	t.Helper()
	var parsed struct{ Reproduce string }
	if err := json.Unmarshal([]byte(report), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed.Reproduce
}

func TestReproduceJudgesByTheSamePolicy(t *testing.T) {
	t.Chdir(t.TempDir())
	stock := with("capture", "--url", startEngine(t, engine.Config{}), "--out", "a", smallWorkload)
	patched := with("capture", "--url", startEngine(t, engine.Config{}), "--out=-b", "--baseline", "a", noStage,
		timedOnly)
	invoke(t, exitPass, stock)
	invoke(t, exitPass, patched)
	policy := writeFile(t, "policy.toml", "[gate]\ntolerance = 'exact'\nmax_error_rate = 1\n")
	first, _ := invoke(t, exitPass, "compare", "--config", policy, "--format=json", "--out=gate", "a", "./-b", noSpeed)
	want := "inferpair " + record.CommandLine(stock...) + "\ninferpair " + record.CommandLine(patched...) +
		"\ninferpair compare --config=/dev/null --tolerance=exact --speed=false --max-error-rate=1 a ./-b"
	if got := reproduceOf(t, first); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
	later, _ := invoke(t, exitPass, "compare", "gate", "--format=json", "--tolerance", "noise")
	if got := reproduceOf(t, later); got != strings.Replace(want, "exact", "noise", 1) {
		t.Errorf("with the folder's policy and a flag, got\n%s", got)
	}

	// The lines are run in another folder, which has a policy of its own.
	elsewhere := filepath.Dir(writeFile(t, "inferpair.toml", "[gate]\nmax_vram_increase = 1\n"))
	script := exec.Command("sh", "-ec", "inferpair() { \"$0\" \"$@\"; }\n"+want+" --out again", self(t))
	script.Dir = elsewhere
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	_, got, _ := strings.Cut(readFile(t, elsewhere, "again", "gate.toml"), "[gate]")
	if _, want, _ := strings.Cut(readFile(t, "gate", "gate.toml"), "[gate]"); got != want || got == "" {
		t.Errorf("the lines judged by\n%s\nand the report by\n%s", got, want)
	}
}

func TestLocalServerIsIdentified(t *testing.T) {
	needsProc(t)
	t.Parallel()
	// The engine has no model file, so it is given one in flags that a later --listen overrides.
	address, dir, built := loopback.FreeAddress(t), t.TempDir(), newBuild(t, "")
	program, model := string(built), writeFile(t, "m.gguf", "weights")
	serve := with("demo", "serve", "--listen", "--model="+model, "--listen", "--api-key=sesame", "--listen", address)
	capture := func(name string) []string {
		return with("capture", "--url", address, "--out", filepath.Join(dir, name), smallWorkload)
	}
	managed := with("--cmd", record.CommandLine(with(program, serve)...), "--starts", "1")
	invoke(t, exitPass, capture("a"), managed)
	stored := opened(t, dir, "a")
	programSum := fmt.Sprintf("%x", sha256.Sum256([]byte(readFile(t, self(t)))))
	modelSum := fmt.Sprintf("%x", sha256.Sum256([]byte("weights")))
	shown, _ := invoke(t, exitPass, "show", stored.Dir, "--format=markdown")
	wantText(t, shown, "SHA-256 "+programSum, "SHA-256 "+modelSum, stored.Created.Format(time.RFC3339))
	invoke(t, exitPass, capture("a"), managed, "--resume")

	built.again(t, "patch")
	refused(t, "the program has changed, in server", capture("a"), managed, "--resume")
	invoke(t, exitPass, capture("b"), managed)
	report, _ := invoke(t, exitPass, "compare", stored.Dir, filepath.Join(dir, "b"), noSpeed, "--verbose")
	wantText(t, report, "They differ in program files", "program digest "+programSum[:12]+" with its own server")
	if strings.Contains(report, "The servers differ") {
		t.Errorf("a patched program is warned of:\n%s", report)
	}

	install(t, model, "others")
	refused(t, "the model's files have changed", capture("b"), managed, "--resume")
	running := exec.CommandContext(t.Context(), program, serve...)
	if err := running.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = running.Wait() })
	eventually(t, "the server is up", func() bool { return listening(address) })
	install(t, program, "not what is running")
	invoke(t, exitPass, capture("c"))
	report, _ = invoke(t, exitPass, "compare", stored.Dir, filepath.Join(dir, "c"), noSpeed)
	wantText(t, report, "The servers differ in model digest.")
	want := strings.Replace(record.CommandLine(with(program, serve)...), "--api-key=sesame", "'--api-key=[redacted]'", 1)
	if found := opened(t, dir, "c").Server; found.FoundCommand != want || found.ProgramDigest != nil {
		t.Errorf("of a running server whose program was replaced: %+v", found)
	}
	invoke(t, exitPass, capture("d"), "--location", "remote")
	if found := opened(t, dir, "d").Server; found.FoundCommand != "" || found.ModelDigest != nil {
		t.Errorf("of a remote server: %+v", found)
	}
}
