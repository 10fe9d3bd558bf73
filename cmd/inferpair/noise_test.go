package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

// enough is the least workload on which a patch that is not identical can pass.
var enough = with("--prompt-tokens", "12,20", "--count", "20", "--max-tokens", "24", "--concurrency", "1", "--runs", "1",
	"--warmup", "0", "--prompt-scoring=false", "--format", "json", noStage, noSensors)

// unprobed is enough where activations are not quantised, so that the rounding probe would find no noise.
var unprobed = with(enough, "--rounding-probe=false")

// runEngines runs a patch against its stock, and returns the report and its folder.
func runEngines(t *testing.T, want int, patch engine.Config, flags ...any) (storedReport, string) {
	t.Helper()
	dir, stock := t.TempDir(), patch
	stock.Patched, patch.Patched = false, true
	stdout, _ := invoke(t, want, "run", noSpeed, "--stock", startEngine(t, stock), "--patched", startEngine(t, patch), "--out", dir,
		enough, with(flags...))
	return parseReport(t, stdout), dir
}

func reasons(report storedReport) string { return strings.Join(report.Verdict.Reasons, "\n") }

func TestAHarmlessPatchPassesOnQuantisedActivations(t *testing.T) {
	long(t)
	harmless := engine.Config{Patch: "bf16-cache", Size: 1, Quantised: true}
	report, dir := runEngines(t, exitPass, harmless, "--behaviour=true")
	if noise := report.Comparisons["1"].RoundingNoise; noise == nil || *noise < 5e-4 {
		t.Errorf("the rounding noise is %v, far under a real quantised model's", noise)
	}
	if capture := opened(t, dir, "patched"); capture.Pass(record.PassKey{View: record.Probe, Phase: "synthetic",
		Level: 1, Run: 2}) != nil {
		t.Error("the patched side was probed too, although its noise never counts")
	}

	// A lead moves this model too far for its twins to measure the noise, but they do not rule it out.
	runEngines(t, exitInconclusive, harmless, "--rounding-probe=false", "--tolerance", "noise")
	report, _ = runEngines(t, exitInconclusive, harmless, "--rounding-probe=false", "--tolerance", "noise", "--follow=false")
	if text := reasons(report); !strings.Contains(text, "no rounding probe") || strings.Contains(text, "--tolerance") {
		t.Errorf("without the probe: %s", text)
	}
}

func TestAFaultOnEveryPositionOfANoisyModelIsNotCalledRare(t *testing.T) {
	long(t)
	report, _ := runEngines(t, exitFail, engine.Config{Patch: "attention-scale", Size: 0.2, Quantised: true})
	if len(report.Findings) != 1 || report.Findings[0].Kind != "everywhere" {
		t.Errorf("got %+v", report.Findings)
	}
}

func TestAReferencePassesAPatchThatIsNearerTheTruth(t *testing.T) {
	long(t)
	wrong := engine.Config{Patch: "attention-scale", Patched: true, Size: 0.3}
	flawed, precise := startEngine(t, wrong), startEngine(t, engine.Config{Patch: wrong.Patch})
	mended, dir := startEngine(t, engine.Config{Patch: "half-precision", Patched: true, Size: 1, Version: "mended"}), t.TempDir()

	stdout, _ := invoke(t, exitPass, "run", noSpeed, "--stock", flawed, "--patched", mended, "--reference", precise, "--out", dir,
		unprobed)
	report := parseReport(t, stdout)
	if r := report.Comparisons["1"].Reference; r == nil || r.StockKL < 0.01 || r.PatchedKL > 1e-4 ||
		r.ExcessKLCI95[1] >= 0 {
		t.Errorf("got %+v", r)
	}
	wantText(t, reasons(report), "nearer the reference than stock")
	for _, pass := range opened(t, dir, "reference").Passes {
		if pass.View != record.Followed {
			t.Errorf("the reference was sent its %s", pass.PassKey)
		}
	}
	stock, patched, reference := filepath.Join(dir, "stock"), filepath.Join(dir, "patched"), filepath.Join(dir,
		"reference")
	invoke(t, exitPass, "compare", dir)
	invoke(t, exitFail, "compare", noSpeed, stock, patched)
	invoke(t, exitPass, "compare", noSpeed, stock, patched, "--reference", reference)
	refused(t, "is the patched capture", "compare", stock, patched, "--reference", patched)
	refused(t, "is a reference", "compare", stock, reference)
	refused(t, "is a reference", "show", reference)

	// Another model is no reference, although a flatter distribution is nearer to it.
	flat := startEngine(t, engine.Config{Patch: "logit-scale", Patched: true, Size: 1})
	stdout, _ = invoke(t, exitFail, "run", noSpeed, "--stock", precise, "--patched", flat,
		"--reference", startEngine(t, engine.Config{Seed: 7}), "--out", t.TempDir(), unprobed)
	wantText(t, stdout, "The reference was not used")

	// The other way round, the patch is further from the truth.
	invoke(t, exitFail, "run", noSpeed, "--stock", mended, "--patched", flawed, "--reference", precise, "--out", t.TempDir(),
		unprobed)
	refused(t, "patched server itself", "run", "--stock", precise, "--patched", flawed, "--reference", flawed, "--out",
		t.TempDir())
	refused(t, "the reference server", "run", "--stock", precise, "--patched", flawed,
		"--reference", loopback.FreeAddress(t), "--out", t.TempDir())
	refused(t, "--baseline", "capture", "--side", "reference", "--url", precise, "--out", t.TempDir())
}

func twinLeads(capture *record.Capture) (leads int) {
	for _, pass := range capture.Passes {
		if pass.View == record.Twin {
			leads++
		}
	}
	return leads
}

func TestAFaultUnderTheFloorFailsByWhatRepeats(t *testing.T) {
	long(t)
	small := engine.Config{Patch: "attention-scale", Size: 0.06}
	for name, flags := range map[string][]any{
		"followed": nil, "chat": {"--api", "chat"}, "scored": {"--prompt-scoring=true"},
	} {
		report, dir := runEngines(t, exitFail, small, append(flags, "--prompt-tokens", "60,80", "--rounding-probe=false")...)
		level := report.Comparisons["1"]
		if part := level.SystematicKL; part == nil || level.ObservedKL.Mean > 0.002 || part.CI95[0] < 1e-4 ||
			part.Mean < level.ObservedKL.Mean/2 || report.Findings[0].Kind != "everywhere" {
			t.Errorf("%s: %+v of %+v repeats, with %+v", name, part, level.ObservedKL, report.Findings)
		}
		invoke(t, exitPass, "compare", dir, "--tolerance", "precision")
		refused(t, "repeats in twin prompts", "locate", dir)
	}
}

func TestIdenticalResultsGetNoTwinsAndNoProbe(t *testing.T) {
	long(t)
	same := engine.Config{Patch: "attention-scale"}
	dir := t.TempDir()
	invoke(t, exitPass, "run", noSpeed, "--stock", startEngine(t, same), "--patched", startEngine(t, same), "--out", dir, enough)
	for _, side := range []string{"stock", "patched"} {
		for _, pass := range opened(t, dir, side).Passes {
			if pass.View.IsTwin() || pass.View == record.Probe {
				t.Errorf("%s was sent its %s", side, pass.PassKey)
			}
		}
	}
}

func TestABaselineHasTwinsForEveryLaterPatch(t *testing.T) {
	long(t)
	small, stock, next := engine.Config{Patch: "attention-scale", Size: 0.06}, t.TempDir(), t.TempDir()
	invoke(t, exitPass, "capture", "--url", startEngine(t, small), "--out", stock, "--prompt-tokens", "60,80", "--count", "20",
		"--max-tokens", "24", "--concurrency", "1", "--runs", "1", noStage, noSensors)
	small.Patched = true
	invoke(t, exitPass, "capture", "--url", startEngine(t, small), "--baseline", stock, "--out", next, noSensors)
	stdout, _ := invoke(t, exitFail, "compare", noSpeed, stock, next)
	wantText(t, stdout, "makes the same error again")
}

func TestFurtherTwinsGoThroughAnOddAnswer(t *testing.T) {
	long(t)
	deep := engine.Config{Patch: "deep-decode", Size: 0.06, Parameter: 40, TraceReplay: true}
	longer := []any{"--count", "32", "--max-tokens", "64"}
	report, dir := runEngines(t, exitInconclusive, deep, append(longer, "--extra-prompts", "0")...)
	if wantText(t, reasons(report), "far more than the twin prompts met"); twinLeads(opened(t, dir, "stock")) != 4 {
		t.Error("twins were added although none was allowed")
	}
	report, dir = runEngines(t, exitInconclusive, deep, longer...)
	if views := report.Comparisons["1"].Evidence.Views; views[len(views)-1].LongestDecode < 60 {
		t.Errorf("no twin went through a whole answer: %+v", views)
	}
	if stock, patched := twinLeads(opened(t, dir, "stock")), twinLeads(opened(t, dir, "patched")); stock != 8 || patched != 8 {
		t.Errorf("the sides got %d and %d leads", stock, patched)
	}
}

func TestAReferenceDoesNotExcuseAFaultThatItShares(t *testing.T) {
	long(t)
	for _, test := range []struct {
		patch, version string
		size           float64
		want           int
		says           string
	}{
		{"attention-scale", "patched", 0.2, exitFail, "it ran the patched build"},
		{"attention-scale", "", 0.2, exitInconclusive, "if the two shared a fault"},
		{"deep-decode", "", 1, exitFail, "the difference has a trigger"},
		{"logit-scale", "", 1, exitFail, "scales the logits"},
	} {
		precise := engine.Config{Patch: test.patch, Patched: true, Size: test.size, Version: test.version}
		patched := precise
		patched.Quantised = true
		stdout, _ := invoke(t, test.want, "run", noSpeed, "--stock", startEngine(t, engine.Config{Patch: test.patch, Quantised: true}),
			"--patched", startEngine(t, patched), "--reference", startEngine(t, precise), "--out", t.TempDir(), enough)
		wantText(t, stdout, test.says)
	}
}
