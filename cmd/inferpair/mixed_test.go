package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
)

// brief is the default suite with its extra phases, where those are not what is tested most.
var brief = with("--max-tokens", "4", "--max-context", "128", "--concurrency", "4", "--runs", "1", "--warmup", "0",
	"--prompt-scoring=false", noStage, noSensors)

func judged(t *testing.T, want int, parts ...any) storedReport {
	t.Helper()
	stdout, _ := invoke(t, want, "run", "--out", t.TempDir(), "--format", "json", with(parts...))
	validReport(t, []byte(stdout))
	return parseReport(t, stdout)
}

func failingLevels(report storedReport) (levels []string) {
	for _, check := range report.Verdict.Checks {
		if name := check.Level + "/" + check.Gate; check.Status == result.Fail && !slices.Contains(levels, name) {
			levels = append(levels, name)
		}
	}
	return levels
}

// The batch is 16 here, where the default would be 256, which takes the engine half a minute a side.
func TestTheMixedPhaseCatchesFaultsOfSeveralConditions(t *testing.T) {
	long(t)
	common := with("--prompt-scoring=false", noStage, noSensors)
	baseline := t.TempDir()
	invoke(t, exitPass, "capture", "--url", upTo20(t, engine.Config{Patch: "sum-order", TraceReplay: true}),
		"--out", baseline, "--runs", "1", "--follow", common)
	if mixed := opened(t, baseline).Workload.Supplement(record.MixedPhase); mixed == nil || mixed.Level != 16 {
		t.Fatalf("the mixed phase is %+v", mixed)
	}
	for _, c := range []struct {
		config engine.Config
		gate   string
	}{
		{engine.Config{Patch: "full-batch-deep", Parameter: 14}, "16-mixed/numerics"},
		{engine.Config{Patch: "full-batch-long", Parameter: 14}, "16-mixed/numerics"},
		{engine.Config{Patch: "cache-hit", Parameter: 600}, "16-mixed/numerics"},
		{engine.Config{Patch: "fat-cache"}, "/cache"},
	} {
		c.config.Patched, c.config.Size, c.config.TraceReplay = true, 1, true
		report := judged(t, exitFail, "--baseline", baseline, "--patched", startEngine(t, c.config), noSpeed, common)
		if got := failingLevels(report); !slices.Equal(got, []string{c.gate}) {
			t.Errorf("%s fails %q: %q", c.config.Patch, got, report.Verdict.Reasons)
		}
	}
	harmless := engine.Config{Patch: "batch-tiling", Patched: true, Size: 1, TraceReplay: true}
	report := judged(t, exitPass, "--baseline", baseline, "--patched", startEngine(t, harmless), noSpeed, common)
	wantText(t, strings.Join(report.Verdict.NotCovered, " "), "Never in flight together: about 16 requests", "No cached prefix")
}

func TestImagesAndAdaptersAreSentUnasked(t *testing.T) {
	long(t)
	stock := startEngine(t, engine.Config{Patch: "image-path"})
	for patch, want := range map[string]string{"image-path": "images", "adapter-leak": "adapters"} {
		patched := startEngine(t, engine.Config{Patch: patch, Patched: true, Size: 1})
		report := judged(t, exitFail, "--stock", stock, "--patched", patched, brief, noSpeed, "--max-tokens", "12")
		if got := failingLevels(report); !slices.Equal(got, []string{"4-" + want + "/numerics"}) ||
			!slices.Equal(kindsOf(report.Findings), []string{want}) {
			t.Errorf("%s fails %q, and is named %q", patch, got, kindsOf(report.Findings))
		}
	}

	// A server that has lost both is compared on the rest, and does not pass.
	baseline, plain := t.TempDir(), startEngine(t, quickStock)
	invoke(t, exitPass, "capture", "--url", stock, "--out", baseline, brief)
	for _, stockFlags := range [][]string{{"--baseline", baseline}, with("--stock", stock, brief)} {
		report := judged(t, exitInconclusive, stockFlags, "--patched", plain, noSpeed, noSensors)
		wantText(t, strings.Join(slices.Concat(report.Verdict.Reasons, report.Verdict.NotCovered), " "),
			"failed the probe for images and an adapter", "none was compared", "adapter-a and adapter-b")
	}
}

func TestABaselinesFittedPhasesCanBeLeftOut(t *testing.T) {
	long(t)
	baseline := t.TempDir()
	invoke(t, exitPass, "capture", "--url", startEngine(t, engine.Config{Patch: "image-path"}), "--out", baseline, brief)
	patched := startEngine(t, engine.Config{Patch: "image-path", Patched: true, Size: 1})
	report := judged(t, exitPass, "--baseline", baseline, "--patched", patched, "--extra-phases=false", noSpeed, noSensors)
	wantText(t, strings.Join(report.Verdict.NotCovered, " "), "Stock takes images, and none was compared")
}

func TestAStockThatDiesOfAFullBatchIsToldWhatToChange(t *testing.T) {
	var open atomic.Int32
	var dead atomic.Bool
	stock := proxiedAll(t, startEngine(t, engine.Config{Gather: 200 * time.Millisecond}), func(w http.ResponseWriter, serve func()) {
		defer open.Add(-1)
		if dead.CompareAndSwap(false, open.Add(1) > 5); dead.Load() {
			panic(http.ErrAbortHandler)
		}
		serve()
	})
	_, stderr := invoke(t, exitSetUp, "capture", "--url", stock, "--out", t.TempDir(), "--max-context", "128", noSensors)
	wantText(t, stderr, "went down when it was tried with a full batch", "--extra-phases=false")
}

func TestARequestGoesToItsOwnModel(t *testing.T) {
	stock, patched := startEngine(t, engine.Config{Patch: "image-path"}), startEngine(t, engine.Config{Patch: "image-path"})
	sent := func(lines string, flags ...any) (models []string, fingerprint string) {
		dir := t.TempDir()
		invoke(t, exitPass, "capture", "--url", stock, "--requests", writeFile(t, "f.jsonl", lines), "--out", dir,
			"--max-tokens", "2", "--concurrency", "1", "--runs", "1", noStage, noSensors, timedOnly, with(flags...))
		capture := opened(t, dir)
		bodies, _ := capture.ReadBodies()
		for _, body := range bodies {
			_, rest, _ := strings.Cut(string(body.Body), `"model":"`)
			models = append(models, rest[:strings.Index(rest, `"`)])
		}
		return models, capture.Workload.Fingerprint
	}
	const base, one = "inferpair-reference", `{"prompt":"a","model":%q}`
	_, unnamed := sent(`{"prompt":"a"}`)
	if models, fingerprint := sent(fmt.Sprintf(one, "gpt-4o")); models[0] != base || fingerprint != unnamed {
		t.Errorf("another service's model went to %q, or changed the fingerprint", models)
	}
	for _, c := range []struct {
		lines       string
		flags, want []string
	}{
		{fmt.Sprintf(one+one+one, "adapter-b", base, "adapter-a"), nil, []string{"adapter-b", base, "adapter-a"}},
		{fmt.Sprintf(one, "adapter-b"), nil, []string{"adapter-b"}},
		{fmt.Sprintf(one, "adapter-b"), []string{"--model", "adapter-a"}, []string{"adapter-a"}},
	} {
		if models, _ := sent(c.lines, c.flags); !slices.Equal(models, c.want) {
			t.Errorf("%s with %q went to %q", c.lines, c.flags, models)
		}
	}
	refused(t, `asks for the model "adapter-c"`, "run", "--stock", stock, "--patched", patched, "--out", t.TempDir(),
		"--requests", writeFile(t, "f.jsonl", fmt.Sprintf(one+one, "adapter-a", "adapter-c")), noSensors)
}

func TestAFileOfPicturesNeedsAServerThatTakesThem(t *testing.T) {
	dir := t.TempDir()
	const dot = "GIF89a\x01\x00\x01\x00\x00\x00\x00;"
	for name, content := range map[string]string{"door.png": dot, "f.jsonl": `{"question":"What colour?","image":"door.png"}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	flags := with("--requests", filepath.Join(dir, "f.jsonl"), "--max-tokens", "2", "--concurrency", "1", "--runs", "1", noStage, noSensors)
	refused(t, "takes no images", "capture", "--url", startEngine(t, quickStock), "--out", t.TempDir(), flags)

	// The engine gives a picture ids, as vLLM does, which are no prompt without it.
	stock, out := startEngine(t, engine.Config{Patch: "image-path"}), t.TempDir()
	invoke(t, exitPass, "capture", "--url", stock, "--out", out, "--follow", flags)
	probed := false
	for _, pass := range opened(t, out).Passes {
		if probed = probed || pass.View == record.Probe; pass.Phase != "plain-text" && pass.View != record.Timed {
			t.Errorf("a picture was sent in the %s", pass.PassKey)
		}
	}
	if !probed {
		t.Error("no plain text gave stock's rounding noise")
	}
}

func TestBuiltInPromptsAreShortenedToASmallContext(t *testing.T) {
	long(t)
	small := func() string {
		return rewritingFor(t, quickStock, nil, []string{`"max_model_len":1024`, `"max_model_len":160`})
	}
	flags := with("--stock", small(), "--patched", small(), "--suite", "default", "--suite", "chat-sampled", "--concurrency", "2", "--runs", "1",
		timedOnly, noStage, noSensors, noSpeed, "--out", t.TempDir())
	var stdout string
	for _, more := range [][]string{nil, {"--resume"}} {
		stdout = string(reportOf(t, with("run", flags, more, "--format", "json")...))
	}
	wantText(t, stdout, "of the built-in requests were shortened to fit a context of 160 tokens")
	for level, comparison := range parseReport(t, stdout).Comparisons {
		if got := comparison.Evidence.Views[0].LongestContext; got > 160 || got < 80 {
			t.Errorf("%s reached a context of %d", level, got)
		}
	}
}

// upTo20 is an engine that turns away any more requests at once.
func upTo20(t *testing.T, config engine.Config) string {
	open := make(chan bool, 20)
	config.Gather = 30 * time.Millisecond
	return proxiedAll(t, startEngine(t, config), func(w http.ResponseWriter, serve func()) {
		select {
		case open <- true:
			defer func() { <-open }()
			serve()
		default:
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
}
