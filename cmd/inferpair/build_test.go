package main

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

func needsProc(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("it needs /proc")
	}
}

// install writes a program by way of another, since a file that this one has open while a parallel test forks cannot
// be run.
func install(t *testing.T, path, content string) {
	t.Helper()
	writer := exec.Command("sh", "-c", `rm -f "$0" && cat >"$0" && chmod +x "$0"`, path)
	writer.Stdin = strings.NewReader(content)
	if err := writer.Run(); err != nil {
		t.Fatal(err)
	}
}

// build is a copy of the engine's program, with a mark that makes it another build.
type build string

func newBuild(t *testing.T, mark string) build {
	b := build(filepath.Join(t.TempDir(), "server"))
	b.again(t, mark)
	return b
}

func (b build) again(t *testing.T, mark string) {
	t.Helper()
	script := `rm -f "$0" && cp "$1" "$0" && printf %s "$2" >>"$0"`
	if err := exec.Command("sh", "-c", script, string(b), self(t), mark).Run(); err != nil {
		t.Fatal(err)
	}
}

func (b build) at(address string) string {
	return record.CommandLine(string(b), "demo", "serve", "--listen", address)
}

func TestResumeRefusesARebuiltServerEvenWhenFinished(t *testing.T) {
	needsProc(t)
	long(t)
	address, dir, patched := loopback.FreeAddress(t), t.TempDir(), newBuild(t, "patch")
	args := with(onOnePort(address, serveCommand(t, address), patched.at(address), dir), "--starts", "1", "--resume")
	invoke(t, exitPass, args)
	first := opened(t, dir, "patched").Passes
	patched.again(t, "patch") // the same bytes in a new file
	invoke(t, exitPass, args)
	if again := opened(t, dir, "patched").Passes; len(again) != len(first) || again[0].Responses != first[0].Responses {
		t.Error("an unchanged build was tested again")
	}
	patched.again(t, "fault")
	refused(t, "the program has changed, in server", args)
	invoke(t, exitPass, "compare", dir)
}

func TestResumeTestsAgainAServerThatCannotBeIdentified(t *testing.T) {
	long(t)
	for _, finished := range []bool{true, false} {
		var rebuilt atomic.Bool
		patched := proxied(t, startEngine(t, engine.Config{}), func(w http.ResponseWriter, _ *http.Request, _ generation) bool {
			if rebuilt.Load() {
				http.Error(w, "illegal memory access", http.StatusInternalServerError)
			}
			return rebuilt.Load()
		})
		dir := t.TempDir()
		args := with("run", "--stock", startEngine(t, engine.Config{}), "--patched", patched, "--out", dir,
			smallWorkload, anySpeed, "--resume")
		invoke(t, exitPass, args)
		_, stderr := invoke(t, exitPass, args)
		wantText(t, stderr, "nothing shows that the patched server is still the build")
		if !finished {
			dropLastPass(t, filepath.Join(dir, "stock"))
			alter(t, filepath.Join(dir, "patched"), func(m *record.Manifest) { m.Complete = false })
		}
		first := opened(t, dir, "patched").Passes[0]
		rebuilt.Store(true)
		invoke(t, exitFail, args)
		if kept := opened(t, dir, "patched").Pass(first.PassKey).Responses == first.Responses; kept == finished {
			t.Errorf("finished %t: the first run was kept: %t", finished, kept)
		}
	}
}

func TestOneServerOnBothSidesDoesNotPass(t *testing.T) {
	needsProc(t)
	long(t)
	first, second, copied := loopback.FreeAddress(t), loopback.FreeAddress(t), newBuild(t, "")
	pair := func(patched string) []string {
		return with("run", "--stock", first, "--stock-cmd", serveCommand(t, first), "--patched", second,
			"--patched-cmd", patched, "--out", t.TempDir(), smallWorkload, anySpeed, "--starts", "1")
	}
	stdout, stderr := invoke(t, exitInconclusive, pair("cd / && "+copied.at(second)))
	wantText(t, stdout, "ran byte-identical programs with the same arguments and environment")
	wantText(t, stderr, "only --self-check can pass them")
	invoke(t, exitPass, pair(copied.at(second)), "--self-check")
	invoke(t, exitPass, pair("FUSED=1 "+copied.at(second)))
	invoke(t, exitPass, pair("nice -n 1 "+copied.at(second)))
	invoke(t, exitPass, pair(copied.at(second)+" --size 0"))

	running := exec.CommandContext(t.Context(), "sh", "-c", "exec "+copied.at(first))
	if err := running.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = running.Wait() })
	eventually(t, "the server is up", func() bool { return listening(first) })
	stock, patched := t.TempDir(), t.TempDir()
	invoke(t, exitPass, "capture", "--url", first, "--out", stock, smallWorkload)
	copied.again(t, "rebuilt, and not restarted")
	invoke(t, exitPass, "capture", "--url", first, "--out", patched, "--baseline", stock, noStage, timedOnly)
	stdout, _ = invoke(t, exitInconclusive, "compare", stock, patched, noSpeed)
	wantText(t, stdout, "are one running process")
	invoke(t, exitPass, "compare", stock, patched, noSpeed, "--self-check")
}

func TestAMatrixIsOfOneBuild(t *testing.T) {
	needsProc(t)
	long(t)
	address, patched, variant := loopback.FreeAddress(t), newBuild(t, "yesterday"), newBuild(t, "variant")
	managed := func(name, command string) string {
		return fmt.Sprintf("%s\nservers.location = 'local'\nstock = {url = %q, cmd = %q}\n"+
			"patched = {url = %[2]q, cmd = %[4]q}", name, address, serveCommand(t, address), command)
	}
	config := matrixConfig(t, managed("a", "nice -n 0 "+patched.at(address)),
		managed("b", "env X=1 "+patched.at(address)+" --size 0"), managed("c", "nice -n 0 "+variant.at(address)))
	yesterday, alike, today := t.TempDir(), t.TempDir(), t.TempDir()
	invoke(t, exitPass, "run", config, "--out", yesterday, "--case", "a,c")
	invoke(t, exitPass, "run", config, "--out", alike, "--case", "b")
	invoke(t, exitPass, "compare", yesterday, alike)

	patched.again(t, "today")
	invoke(t, exitPass, "run", config, "--out", today, "--case", "b")
	for _, dir := range []string{filepath.Join(yesterday, "a"), filepath.Join(today, "b")} {
		refused(t, "program "+opened(t, dir, "patched").Server.ProgramDigest.Short(), "compare", yesterday, today)
	}
	stdout, _ := invoke(t, exitInconclusive, "run", config, "--out", yesterday, "--resume")
	wantText(t, stdout, "a was not judged", "the program has changed")
	refused(t, "two patched builds", "compare", yesterday)
}

func TestAJoinAppliesALimitToTheCasesThatHaveItsLevel(t *testing.T) {
	long(t)
	dir := t.TempDir()
	config := matrixConfig(t, "plain", "rated\nworkload = {rate = [20], duration = '300ms', concurrency = [1, 2]}", failingCase(t, "wrong"))
	invoke(t, exitFail, "run", config, "--out", dir)
	for _, limit := range []string{"0@rate-20", "0@2"} {
		stdout, _ := invoke(t, exitFail, "compare", dir, "--max-error-rate", limit, "--format", "json")
		wantStatuses(t, stdout, "fail: plain=pass rated=pass wrong=fail")
		wantText(t, stdout, "meets --max-error-rate "+limit)
	}
	refused(t, "names the traffic rate-21", "compare", dir, "--max-error-rate", "0@rate-21")
}
