package main

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

func TestKilledAt50MomentsAndResumed(t *testing.T) {
	long(t)
	var requests atomic.Int64
	counted := func() string {
		return proxied(t, startEngine(t, engine.Config{Patch: quickStock.Patch, Gather: -1}), func(http.ResponseWriter, *http.Request, generation) bool {
			requests.Add(1)
			return false
		})
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(9, 9))
	args := with("run", "--stock", counted(), "--patched", counted(), "--out", dir, "--resume", fewRequests, anySpeed,
		noSensors, "--concurrency", "1,2", "--runs", "30", "--warmup", "0")
	kept := map[string]record.File{}
	for range 50 {
		// Counting requests spreads the moments over the run on any machine; the pause moves them onto the writes between.
		target := requests.Load() + 1 + random.Int64N(9)
		process := child(t, args)
		eventually(t, "it has sent some requests", func() bool { return requests.Load() >= target })
		time.Sleep(time.Duration(random.IntN(4000)) * time.Microsecond)
		if err := process.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		_ = process.Wait()
		for _, side := range []string{"stock", "patched"} {
			if _, err := os.Stat(filepath.Join(dir, side, "manifest.json")); err != nil {
				continue
			}
			for _, pass := range opened(t, dir, side).Passes {
				name := side + " " + pass.String()
				if was, seen := kept[name]; seen && was != pass.Responses || pass.Responses.Lines != 4 {
					t.Fatalf("%s was taken again or spliced: %+v", name, pass.Responses)
				}
				kept[name] = pass.Responses
			}
		}
	}
	invoke(t, exitInconclusive, "compare", dir)
	invoke(t, exitPass, "show", filepath.Join(dir, "stock"))
	invoke(t, exitPass, args)
	report := parseReport(t, readFile(t, dir, "report.json"))
	if report.Verdict.Numerics != result.Identical || report.Settings["patched-c2"].Requests != 120 || len(kept) < 10 {
		t.Errorf("%d passes survived the kills; got %+v", len(kept), report)
	}
}

func TestFullDiskKeepsFinishedRuns(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	dir := t.TempDir()
	full := filepath.Join(dir, "runs", "timed-p1-c2-r2.jsonl.partial")
	begun, err := record.NewWriter(dir, false)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(filepath.Dir(full), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/dev/full", full); err != nil {
		t.Fatal(err)
	}
	begun.Close()
	args := with("capture", "--url", startEngine(t, engine.Config{}), "--out", dir, smallWorkload,
		"--concurrency", "1,2")
	refused(t, "no space left on device; finished runs are kept", args)
	if capture := opened(t, dir); len(capture.Passes) != 2 || capture.Complete {
		t.Errorf("kept %d passes, complete: %v", len(capture.Passes), capture.Complete)
	}
	os.Remove(full)
	invoke(t, exitPass, args, "--resume")
	if capture := opened(t, dir); len(capture.Passes) != 4 || !capture.Complete {
		t.Errorf("resumed to %d passes, complete: %v", len(capture.Passes), capture.Complete)
	}
}

func TestResumeNamesEachChangeBeforeStartingAServer(t *testing.T) {
	long(t)
	address, dir, log := loopback.FreeAddress(t), t.TempDir(), writeFile(t, "starts", "")
	stock := "echo >>" + log + "; " + serveCommand(t, address)
	patched := "PGPASSWORD=first-value " + stock + " --patched --size 0"
	// The file is in the config, so that --requests replaces it. A second flag would add a phase.
	config := writeFile(t, "inferpair.toml", "[workload]\nrequests = '"+keyedRequests(t, "first-key", "Once")+"'\n")
	args := with("run", "--stock", address, "--patched", address, "--stock-cmd", stock, "--patched-cmd", patched,
		"--out", dir, "--resume", anySpeed, "--concurrency", "1", "--runs", "2", noStage,
		"--prompt-tokens", "24", "--count", "4", "--max-tokens", "4", "--rounding-probe=false",
		"--config", config, "--extra-body", `{"accessToken":"first-token"}`)
	invoke(t, exitPass, args)

	for _, finished := range []bool{true, false} {
		if !finished {
			dropLastPass(t, filepath.Join(dir, "patched"))
		}
		starts, manifest := readFile(t, log), readFile(t, dir, "stock", "manifest.json")
		for saying, flags := range map[string][]string{
			"(--patched-cmd) was":            {"--patched-cmd", patched + " --threshold 9"},
			"(--stock-cmd) was":              {"--stock-cmd", "FUSED=1 " + stock},
			`and is now ""`:                  {"--patched-cmd", ""},
			"--stop-cmd was":                 {"--patched-stop-cmd", "true"},
			"the URL was":                    {"--patched", address + "/other"},
			"--model was":                    {"--patched-model", "other"},
			"--dialect was":                  {"--patched-dialect", "tgi"},
			"--extra-body was":               {"--patched-extra-body", `{"accessToken":"first-token","top_k":1}`},
			"--patched-label was":            {"--patched-label", "other"},
			"--location differs":             {"--location", "remote"},
			"--concurrency was [1] and":      {"--concurrency", "3"},
			"--quick was false":              {"--quick"},
			"--warmup was 2":                 {"--warmup", "0"},
			"--wave was false":               {"--wave"},
			"--timing-logprobs was true":     {"--timing-logprobs=false"},
			"--sample-interval":              {"--sample-interval", "7s"},
			"--follow was on":                {"--follow=false"},
			"--prompt-scoring was on":        {"--prompt-scoring=false"},
			"--seed was 1 and is now 2":      {"--seed", "2"},
			"was 10 and is now 12":           {"--top-logprobs", "12"},
			"was 10 and is now 0":            {"--text-only"},
			"--api was completions":          {"--api", "chat"},
			"the list of phases was":         {"--suite", "code"},
			"the number of requests was 5":   {"--count", "5"},
			"--max-tokens of request":        {"--max-tokens", "5"},
			`request "synthetic-02-24" diff`: {"--prompt-tokens", "25"},
			`request "request-1" differs`:    {"--requests", keyedRequests(t, "first-key", "Twice")},
		} {
			refused(t, saying, args, flags)
		}
		refused(t, "--side was patched", "capture", "--resume", "--out", filepath.Join(dir, "patched"),
			"--side", "stock", "--url", address)
		if readFile(t, log) != starts || readFile(t, dir, "stock", "manifest.json") != manifest {
			t.Errorf("finished %t: a refused resume started a server or changed the capture", finished)
		}
		invoke(t, exitPass, args)
	}

	// New credentials are no change, even for a side that has yet to begin.
	if err := os.RemoveAll(filepath.Join(dir, "patched")); err != nil {
		t.Fatal(err)
	}
	for _, word := range []string{"second", "third"} {
		_, stderr := invoke(t, exitPass, args, "--patched-cmd", strings.Replace(patched, "first", word, 1),
			"--requests", keyedRequests(t, word+"-key", "Once"), "--extra-body", `{"accessToken":"`+word+`-token"}`)
		wantText(t, stderr, "does not store a credential in --extra-body, so a change there is not noticed")
	}
}

// alter changes a stored capture's manifest.
func alter(t *testing.T, dir string, change func(*record.Manifest)) {
	t.Helper()
	writer, err := record.NewWriter(dir, true)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	change(&writer.Manifest)
	if err := writer.Save(); err != nil {
		t.Fatal(err)
	}
}

var asInTheRelease = []string{"--rounding-probe=false", "--extra-phases=false"}

func dropLastPass(t *testing.T, dir string) {
	alter(t, dir, func(m *record.Manifest) { m.Passes, m.Complete = m.Passes[:len(m.Passes)-1], false })
}

func TestResumeAcceptsWhatTheFirstReleaseStored(t *testing.T) {
	long(t)
	address, dir := loopback.FreeAddress(t), t.TempDir()
	serve := serveCommand(t, address)
	args := with("capture", "--url", address, "--side", "stock", "--out", dir, "--resume", "--starts", "1",
		"--suite", "thorough", "--max-context", "128", "--max-tokens", "2", "--concurrency", "2", "--runs", "2",
		"--top-logprobs", "99")
	invoke(t, exitPass, args, "--cmd", "PGPASSWORD=planted-new EOS_TOKEN=end "+serve, asInTheRelease, noStage)
	dropLastPass(t, dir)
	// It stored no role, missed some credentials, and took some settings for credentials.
	alter(t, dir, func(m *record.Manifest) {
		m.Role, m.Server.Command = "", "PGPASSWORD=planted-old EOS_TOKEN=[redacted] "+serve
	})
	_, stderr := invoke(t, exitSetUp, args, "--cmd", "PGPASSWORD=planted-new EOS_TOKEN=end FUSED=1 "+serve)
	wantText(t, wantNothingPlanted(t, stderr, t.TempDir()), "(--cmd) was")
	for _, format := range []string{"text", "json"} {
		stdout, stderr := invoke(t, exitPass, "show", dir, "--format", format)
		wantNothingPlanted(t, stdout+stderr, t.TempDir())
	}
	for range 2 { // the second time, its one planned start has become two
		invoke(t, exitPass, args, "--cmd", "PGPASSWORD=planted-new EOS_TOKEN=end "+serve)
	}
	// It gains twins, the rounding probe and the behaviour stage, but none of the suite's newer phases.
	if capture := opened(t, dir); !capture.Complete || len(capture.Passes) != 11 {
		t.Errorf("resumed to %d passes, complete: %t", len(capture.Passes), capture.Complete)
	}
}

func TestResumeRefusesAnotherBaseline(t *testing.T) {
	long(t)
	dir, capture := t.TempDir(), with("capture", "--url", startEngine(t, engine.Config{}), fewRequests,
		"--rounding-probe=false", noSensors, "--resume")
	for _, name := range []string{"first", "second"} {
		invoke(t, exitPass, capture, "--out", filepath.Join(dir, name))
	}
	capture = with(capture, "--out", filepath.Join(dir, "patched"))
	for range 2 {
		invoke(t, exitPass, capture, "--baseline", filepath.Join(dir, "first"))
	}
	refused(t, "it followed another", capture, "--baseline", filepath.Join(dir, "second"))
}
