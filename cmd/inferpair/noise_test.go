package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

// enough is the least workload on which a patch that is not identical can pass.
var enough = with("--prompt-tokens", "12,20", "--count", "20", "--max-tokens", "24", "--concurrency", "1", "--runs",
	"1",
	"--warmup", "0", "--prompt-scoring=false", "--format", "json", noStage)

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

	report, _ = runEngines(t, exitInconclusive, harmless, "--rounding-probe=false", "--tolerance", "noise")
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
	mended, dir := startEngine(t, engine.Config{Patch: "half-precision", Patched: true, Size: 1}), t.TempDir()

	stdout, _ := invoke(t, exitPass, "run", noSpeed, "--stock", flawed, "--patched", mended, "--reference", precise, "--out", dir,
		enough)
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
		"--reference", startEngine(t, engine.Config{Seed: 7}), "--out", t.TempDir(), enough)
	wantText(t, stdout, "The reference was not used")

	// The other way round, the patch is further from the truth.
	invoke(t, exitFail, "run", noSpeed, "--stock", mended, "--patched", flawed, "--reference", precise, "--out", t.TempDir(),
		enough)
	refused(t, "patched server itself", "run", "--stock", precise, "--patched", flawed, "--reference", flawed, "--out",
		t.TempDir())
	refused(t, "the reference server", "run", "--stock", precise, "--patched", flawed,
		"--reference", loopback.FreeAddress(t), "--out", t.TempDir())
	refused(t, "--baseline", "capture", "--side", "reference", "--url", precise, "--out", t.TempDir())
}

func TestMorePromptsSettleADoubt(t *testing.T) {
	long(t)
	nearTheMargin := engine.Config{Patch: "page-start", Size: 0.135}
	report, _ := runEngines(t, exitInconclusive, nearTheMargin, "--extra-prompts", "0")
	wantText(t, reasons(report), "would settle it")

	report, dir := runEngines(t, exitFail, nearTheMargin)
	if added := report.Comparisons["1"].Evidence.AddedPrompts; added < 20 || added > 128 {
		t.Errorf("%d prompts were added", added)
	}
	// They are no part of the workload, so stock's capture still serves as a baseline for another patch.
	stock, next := filepath.Join(dir, "stock"), t.TempDir()
	invoke(t, exitPass, "capture", "--url", startEngine(t, engine.Config{Patch: nearTheMargin.Patch}), "--baseline",
		stock, "--out", next)
	stdout, _ := invoke(t, exitPass, "compare", noSpeed, stock, next, "--format", "json")
	if again := parseReport(t, stdout); again.Verdict.Numerics != gate.Identical ||
		again.Comparisons["1"].Evidence.AddedPrompts > 0 {
		t.Errorf("against the baseline: %+v", again.Comparisons)
	}
}
