package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

// fragileServer, set to "ADDRESS TOKENS", makes the test binary a server that dies on a prompt of so many token ids.
const fragileServer = "INFERPAIR_TEST_FRAGILE_SERVER"

func init() {
	var address string
	var fatal int
	if _, err := fmt.Sscan(os.Getenv(fragileServer), &address, &fatal); err != nil {
		return
	}
	server, err := engine.Start(engine.Config{})
	if err != nil {
		log.Fatal(err)
	}
	target, _ := url.Parse(server.URL())
	proxy := httputil.NewSingleHostReverseProxy(target)
	log.Fatal(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var request struct{ Prompt []int32 }
		if _ = json.Unmarshal(body, &request); r.URL.Path == "/v1/completions" && len(request.Prompt) >= fatal {
			log.Fatal("illegal memory access")
		}
		proxy.ServeHTTP(w, r)
	})))
}

// failedManagedRun fails a run of two servers on one port. Starts gives the order of those since it was last called,
// as A for stock and B for patched.
func failedManagedRun(
	t *testing.T, address, stock, patched string, flags ...string,
) (dir string, starts func() string) {
	t.Helper()
	dir, order := t.TempDir(), writeFile(t, "order", "")
	logging := func(letter, command string) string {
		return fmt.Sprintf("printf %s >>%s; %s", letter, record.CommandLine(order), command)
	}
	invoke(t, exitFail, onOnePort(address, logging("A", stock), logging("B", patched), dir),
		"--starts", "1", "--follow", "--prompt-scoring=false", flags)
	seen := len(readFile(t, order))
	return dir, func() string {
		all := readFile(t, order)
		defer func() { seen = len(all) }()
		return all[seen:]
	}
}

func TestLocateFindsTheExactContextInFourStarts(t *testing.T) {
	long(t)
	address := loopback.FreeAddress(t)
	serve := "API_KEY=planted-command " + serveCommand(t, address, "--patch", "long-context")
	stock, patched := serve, serve+" --patched --threshold 53"
	dir, starts := failedManagedRun(t, address, stock, patched, "--prompt-tokens", "10,70", "--count", "16")
	// The commands hold a credential, so they must be given again, and the run's own are the ones that log.
	given := []string{"--stock", address, "--patched", address}
	for _, side := range []string{"stock", "patched"} {
		command := opened(t, dir, side).Server.Command
		given = append(given, "--"+side+"-cmd", strings.ReplaceAll(command, "[redacted]", "planted-command"))
	}
	stdout, stderr := invoke(t, exitPass, "locate", dir, given, "--patched-expect", "with patch")
	if got := *findingOf(t, dir, "context_length").MinContextTokens; got != 53 {
		t.Errorf("the boundary is %d, want 53", got)
	}
	if order := starts(); order != "ABAB" || listening(address) {
		t.Errorf("the starts went %s, want ABAB and no server left", order)
	}
	wantText(t, readFile(t, dir, "case", "bug-report.md"), "API_KEY=[redacted]", "--patched --threshold 53")
	wantNothingPlanted(t, stdout+stderr, dir)
	refused(t, "may never have loaded", "locate", dir, given, "--patched-expect", "my kernel")
}

func TestLocateSetsTimeAsideToConfirm(t *testing.T) {
	long(t)
	address := loopback.FreeAddress(t)
	serve := serveCommand(t, address, "--patch", "zero-logprobs")
	dir, starts := failedManagedRun(t, address, serve, serve+" --patched")
	for _, side := range []string{"stock", "patched"} {
		capture, err := record.NewWriter(filepath.Join(dir, side), true)
		if err != nil {
			t.Fatal(err)
		}
		capture.Starts[0].LoadS = new(240.0)
		if err := errors.Join(capture.Save(), capture.Close()); err != nil {
			t.Fatal(err)
		}
	}
	// Going by the run, each start takes 4 minutes. The search gives way first, and the patched server's replay last.
	for _, c := range []struct {
		budget, starts string
		exit           int
	}{{"13m", "BAB", exitPass}, {"9m", "AB", exitPass}, {"5m", "B", exitPass}, {"3m", "", exitInconclusive}} {
		_, stderr := invoke(t, c.exit, "locate", dir, "--yes", "--budget", c.budget)
		wantText(t, stderr, "a whole search takes 4 server starts, 16m0s going by the run")
		if order := starts(); order != c.starts {
			t.Errorf("in %s the starts went %q, want %q", c.budget, order, c.starts)
		}
	}
}

func TestLocateRestartsAServerThatATrialKills(t *testing.T) {
	long(t)
	address := loopback.FreeAddress(t)
	fragile := func(tokens int) string {
		return fmt.Sprintf("%s='%s %d' %s", fragileServer, address, tokens, record.CommandLine(self(t)))
	}
	sturdy := fragile(math.MaxInt)
	dir, starts := failedManagedRun(t, address, sturdy, fragile(45), "--prompt-tokens", "60")
	invoke(t, exitPass, "locate", dir, "--yes")
	if got := *findingOf(t, dir, "prompt_length").MinContextTokens; got != 45 {
		t.Errorf("the boundary is %d, want 45", got)
	}
	if order := starts(); strings.Count(order, "A") != 2 || listening(address) {
		t.Errorf("the starts went %s, want two of stock and no server left", order)
	}
	wantText(t, readFile(t, dir, "case", "bug-report.md"), "1 request at concurrency 1", "illegal memory access")

	// One that dies on the first request of all cannot be kept up.
	dir, starts = failedManagedRun(t, address, sturdy, fragile(0))
	invoke(t, exitPass, "locate", dir, "--yes")
	if order, requests := starts(), readFile(t, dir, "case", "requests.jsonl"); order != "AB" ||
		strings.Count(requests, "\n") != 1 {
		t.Errorf("the starts went %s, want AB, for the case\n%s", order, requests)
	}
}

func TestLocateAgesTheServerForAFaultThatComesLate(t *testing.T) {
	long(t)
	address := loopback.FreeAddress(t)
	serve := serveCommand(t, address, "--patch", "stale-slots")
	dir, starts := failedManagedRun(t, address, serve, serve+" --patched --threshold 90 --size 4",
		"--count", "16", "--runs", "8", "--prompt-tokens", "12")
	stdout, _ := invoke(t, exitPass, "locate", dir, "--yes")
	wantText(t, stdout, "other requests. It failed again")
	if order := starts(); order != "ABAB" {
		t.Errorf("the starts went %s, want ABAB", order)
	}
	// The script starts the servers afresh, so it fails only if the case brings the requests that it needs.
	wantScriptToFail(t, filepath.Join(dir, "case", "run.sh"), t.TempDir(), os.Getenv("PATH"))
}
