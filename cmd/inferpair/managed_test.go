package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

// onOnePort is a run of two managed servers.
func onOnePort(address, stockCommand, patchedCommand, dir string) []string {
	return with("run", "--stock", address, "--patched", address, "--stock-cmd", stockCommand, "--patched-cmd", patchedCommand, "--out", dir,
		smallWorkload, anySpeed)
}

func TestManagedServersTakeTurnsOnOnePort(t *testing.T) {
	t.Parallel()
	for starts, want := range map[string]string{"4": "ABBAABBA", "1": "AB"} {
		address, dir, log := loopback.FreeAddress(t), t.TempDir(), writeFile(t, "order", "")
		logging := func(letter string, flags ...string) string {
			return fmt.Sprintf("printf %s >>%s; %s", letter, record.CommandLine(log), serveCommand(t, address, flags...))
		}
		stdout, _ := invoke(t, exitPass, onOnePort(address, logging("A"), logging("B", "--patched", "--size", "0"), dir),
			"--runs", "4", "--starts", starts, "--patched-expect", `^reference engine with patch`)
		capture := opened(t, dir, "patched")
		if order := readFile(t, log); order != want || len(capture.Starts) != len(want)/2 || capture.Starts[0].LoadS == nil || listening(address) {
			t.Errorf("the starts went %s, want %s; recorded %+v", order, want, capture.Starts)
		}
		wantText(t, readFile(t, capture.Dir, capture.Starts[0].Log), "listening at")
		if starts == "1" {
			wantText(t, stdout, "too few server starts to measure how speed varies")
		}
	}
}

func TestManagedSetUpErrors(t *testing.T) {
	long(t)
	address := loopback.FreeAddress(t)
	stock, patched := serveCommand(t, address), serveCommand(t, address, "--patched", "--size", "0")
	refused(t, "both sides are the same server", onOnePort(address, stock, stock, t.TempDir()))
	refused(t, "matches stock's log", onOnePort(address, stock, patched, t.TempDir()), "--patched-expect", "listening")

	dir := t.TempDir()
	refused(t, "may never have loaded", onOnePort(address, stock, patched, dir), "--patched-expect", "my kernel", "--starts", "1")
	invoke(t, exitInconclusive, "compare", dir)

	// A command that is put right needs no new stock runs.
	dir = t.TempDir()
	refused(t, "no such kernel", onOnePort(address, stock, "echo no such kernel; exit 7", dir))
	first := opened(t, dir, "stock").Passes[0]
	invoke(t, exitPass, onOnePort(address, stock, patched, dir), "--resume")
	if again := opened(t, dir, "stock").Passes[0]; again.Responses != first.Responses {
		t.Error("stock's finished run was taken again")
	}
	refused(t, "may never have loaded", onOnePort(address, stock, patched, dir), "--resume", "--patched-expect", "my kernel")
	invoke(t, exitPass, "compare", dir)
	refused(t, "matches stock's log", "capture", "--url", address, "--cmd", patched, "--out", t.TempDir(),
		"--baseline", filepath.Join(dir, "stock"), "--patched-expect", "listening")

	taken := strings.TrimPrefix(startEngine(t, engine.Config{}), "http://")
	refused(t, "already", onOnePort(taken, "sleep 60", "sleep 61", t.TempDir()))
}

func TestPatchedServerThatDiesUnderLoadFails(t *testing.T) {
	t.Parallel()
	address, dir := loopback.FreeAddress(t), t.TempDir()
	// It dies once the first of its runs is stored.
	dying := fmt.Sprintf(`%s & until [ -e %s ]; do sleep 0.01; done; cat %s; kill -KILL 0`,
		serveCommand(t, address), record.CommandLine(filepath.Join(dir, "patched", "manifest.json")),
		writeFile(t, "last-words", "illegal memory access\n"))
	args := with(onOnePort(address, serveCommand(t, address), dying, dir), "--count", "32", "--concurrency", "1,2",
		"--follow", "--rounding-probe")
	stdout, _ := invoke(t, exitFail, args)
	wantText(t, stdout, "went down under load", "illegal memory access")
	invoke(t, exitFail, "compare", dir)
}

func TestNoServerOutlivesASignal(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: exitInterrupted, syscall.SIGTERM: exitInterrupted, syscall.SIGKILL: -1} {
		address := loopback.FreeAddress(t)
		process := child(t, "capture", "--url", address, "--cmd", serveCommand(t, address), "--out", t.TempDir(), "--runs", "100", "--starts", "1")
		eventually(t, "the server is up", func() bool { return listening(address) })
		if err := process.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if _ = process.Wait(); process.ProcessState.ExitCode() != want {
			t.Errorf("%v: exit %d, want %d", signal, process.ProcessState.ExitCode(), want)
		}
		if signal != syscall.SIGKILL && listening(address) {
			t.Errorf("%v: the server is still up", signal)
		}
		eventually(t, "the server is gone", func() bool { return !listening(address) })
	}
}

func TestCredentialsAreStoredAndShownNowhere(t *testing.T) {
	t.Setenv("TEST_KEY", "sesame-key")
	address, dir := loopback.FreeAddress(t), t.TempDir()
	stock := "echo using sesame-hub; HF_TOKEN=sesame-hub " + serveCommand(t, address) + " # --api-key 'sesame-flag'"
	echoing := proxied(t, startEngine(t, engine.Config{}), func(w http.ResponseWriter, r *http.Request, _ generation) bool {
		http.Error(w, fmt.Sprint("cannot serve ", r.URL, r.Header), http.StatusInternalServerError)
		return true
	})
	stdout, stderr := invoke(t, exitFail, "run", "--out", dir, fewRequests, anySpeed, "--starts", "1", "--stock", address, "--stock-cmd", stock,
		"--patched", strings.Replace(echoing, "://", "://user:sesame-url@", 1)+"?key=sesame-query", "--api-key-env", "TEST_KEY",
		"--header", "X-Auth: sesame-header", "--patched-header=X-Other: sesame-other", "--extra-body", `{"api_key":"sesame-body"}`)
	wantText(t, stdout, "cannot serve")
	texts := map[string]string{"the output": stdout + stderr}
	decoder, _ := zstd.NewReader(nil)
	defer decoder.Close()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if err == nil && strings.HasSuffix(path, ".zst") {
			data, err = decoder.DecodeAll(data, nil)
		}
		texts[path] = string(data)
		return err
	})
	if err != nil || len(texts) < 15 {
		t.Fatal(len(texts), err)
	}
	for name, text := range texts {
		if at := strings.Index(text, "sesame"); at >= 0 {
			t.Errorf("%s holds a credential: %.60s", name, text[at:])
		}
	}
}
