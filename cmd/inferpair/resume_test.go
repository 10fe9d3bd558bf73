package main

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/fixtures/engine"
)

func TestKilledAt50MomentsAndResumed(t *testing.T) {
	long(t)
	var requests atomic.Int64
	counted := func() string {
		return proxied(t, startEngine(t, engine.Config{Gather: -1}), func(http.ResponseWriter, *http.Request, generation) bool {
			requests.Add(1)
			return false
		})
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(9, 9))
	args := with("run", "--stock", counted(), "--patched", counted(), "--out", dir, "--resume", small, "--runs", "30", "--warmup", "0")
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
	if report.Verdict.Numerics != gate.Identical || report.Settings["patched-c2"].Requests != 120 || len(kept) < 10 {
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
	if err := os.Mkdir(filepath.Dir(full), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/dev/full", full); err != nil {
		t.Fatal(err)
	}
	args := with("capture", "--url", startEngine(t, engine.Config{}), "--out", dir, smallWorkload)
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
