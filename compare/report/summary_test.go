package report

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
)

// passedSample is within noise at one level, where it also gets its first token much sooner.
func passedSample() Variant {
	sample := failedSample()
	level := sample.Result.Cells[1]
	sample.Result.Cells, sample.Result.Warnings, sample.Result.Patched.Crashes = []*result.Cell{level}, nil, nil
	level.Comparison.Changes[result.MetricTTFT] = &result.Change{Percent: -69, CI95: &result.Interval{-72, -65}}
	level.Comparison.Changes[result.MetricVRAM] = &result.Change{Percent: 4.2, CI95: &result.Interval{4.1, 4.3}}
	sample.Result.Differences = []result.Difference{
		{Name: "model digest", Stock: "a1", Patched: "b2"},
		{Name: "command", Stock: "serve --fast off -v", Patched: "serve --fast on -v"},
	}
	sample.Verdict = &result.Verdict{
		Status: result.Pass, Numerics: result.WithinNoise, SpeedEstablished: true, Levels: sample.Verdict.Levels,
		Reasons: []string{"The reason."},
	}
	return sample
}

var markup = regexp.MustCompile("<[^>]*>|`")

// wordsOf strips a report's markup and line breaks.
func wordsOf(report string) string {
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(report, ""))), " ")
}

func TestTheFirstScreenOfEveryFormatHasTheWholeStory(t *testing.T) {
	for format, end := range map[Format]string{Text: "\n\n", Markdown: "\n###", HTML: "</header>"} {
		first, _, _ := strings.Cut(written(t, format, passedSample(), Options{}), end)
		wantAll(t, wordsOf(first), "PASS", "Stock (the original server) and patched", "3 at a time",
			"They differ in command (--fast off → --fast on) and model files.",
			"Within noise (only rounding). The likeliest token changes at under 0.1% of positions.",
			"is 3.1e-5; up to 0.002 passes", "about this model's own rounding noise (2.0e-5)",
			"between what 16-bit weights (2.5e-5) and 8-bit weights (0.0014)",
			"At concurrency 3: time to first token -69%.", "At concurrency 3: peak VRAM +4.2%.")
	}
}

func TestAFindingDoesNotCountTheFewRequestsThatItKeeps(t *testing.T) {
	sample := failedSample()
	sample.Verdict.Findings[0].RequestIDs = []string{"a", "b", "c", "d", "e"}
	wantAll(t, wordsOf(written(t, Text, sample, Options{})), "Seen in a, b, c and others.")
}

func TestAPassGivesItsReasonsWhereTheSummaryCannot(t *testing.T) {
	for name, change := range map[string]func(Variant){
		"a limit":   func(v Variant) { v.Verdict.Checks = []result.Check{{Gate: gate.MaxTTFT, Status: result.Pass}} },
		"a rise":    func(v Variant) { v.Verdict.Rises = []string{"peak VRAM rose by 100%"} },
		"a caveat":  func(v Variant) { v.Verdict.Caveat = "but short" },
		"a high KL": func(v Variant) { v.Result.Cells[0].Comparison.ObservedKL.Mean = 0.1 },
	} {
		sample := passedSample()
		if strings.Contains(written(t, Text, sample, Options{}), "The reason.") {
			t.Fatal("a routine pass repeats its summary")
		}
		if change(sample); !strings.Contains(written(t, Text, sample, Options{}), "The reason.") {
			t.Errorf("a pass with %s hides its reasons", name)
		}
	}
}

func TestAChangeThatMayBeChanceIsNoGainOrLoss(t *testing.T) {
	sample := passedSample()
	for _, change := range sample.Result.Cells[0].Comparison.Changes {
		change.CI95 = &result.Interval{-80, 80}
	}
	if got := gainsAndLosses(Entry{Variant: sample}); got != nil {
		t.Errorf("got %v", got)
	}
	sample.Verdict.Rises = []string{"tail latency rose by 80%"}
	if got := gainsAndLosses(Entry{Variant: sample}); len(got) != 2 || got[1].Text != "Tail latency rose by 80%." {
		t.Errorf("got %v of a rise that no mean shows", got)
	}
	sample = passedSample()
	sample.Verdict.Levels["3"].Speed = result.NotJudged
	if got := gainsAndLosses(Entry{Variant: sample}); got[0].Text+got[1].Text != "At concurrency 3: peak VRAM +4.2%." {
		t.Errorf("got %v where speed is not judged", got)
	}
}

func TestWhatStocksTrialsTookIsNoSavingOfThePatch(t *testing.T) {
	sample := passedSample()
	memory := func(cell *result.Cell, vram, host float64) {
		comparison := *cell.Comparison
		comparison.Changes = map[string]*result.Change{
			result.MetricVRAM:       {Percent: vram, CI95: &result.Interval{vram - 1, vram + 1}},
			result.MetricHostMemory: {Percent: host, CI95: &result.Interval{host - 1, host + 1}},
		}
		cell.Comparison = &comparison
	}
	level := sample.Result.Cells[0]
	memory(level, -30, -24)
	if got := gainsAndLosses(Entry{Variant: sample}); got[0].Text != "At concurrency 3: peak VRAM -30%, peak host memory -24%." {
		t.Errorf("got %v where both servers were sent the same", got)
	}
	mixed := *level
	mixed.Phase, mixed.Supplement, mixed.NoiseFrom = "mixed", true, "serial"
	memory(&mixed, -10, -20)
	sample.Result.Cells = append(sample.Result.Cells, &mixed)
	if got := gainsAndLosses(Entry{Variant: sample}); got[0].Text != "At "+mixed.Name()+": peak VRAM -10%." {
		t.Errorf("got %v after trials", got)
	}
	memory(level, 5, 24)
	if got := gainsAndLosses(Entry{Variant: sample}); got[1].Text != "At concurrency 3: peak host memory +24%, peak VRAM +5.0%." {
		t.Errorf("got %v of a loss in spite of trials", got)
	}
}

func TestAFaultUnderASmallMeanIsNotCalledSmall(t *testing.T) {
	sample := passedSample()
	sample.Verdict.Status, sample.Verdict.Numerics = result.Fail, result.Different
	if got := sample.distanceInWords(); !strings.Contains(got, "hides the fault") || strings.Contains(got, "passes") {
		t.Error(got)
	}
}

func TestTheSummaryOfAFailureHasItsErrorsAndItsWorstPart(t *testing.T) {
	sample := failedSample()
	sample.Verdict.Levels["8"].Slices = []result.SliceResult{
		{View: "followed", Slice: "contexts of 512 to 1023 tokens", Numerics: result.Different},
	}
	summary, _, _ := strings.Cut(written(t, Text, sample, Options{}), "\n\n")
	wantAll(t, wordsOf(summary), "The patched server went down. 2 timed requests failed on the patched server, and 0 on",
		"is 0.016 on average, and 0.062 where it is worst")
}

func TestTheScaleOfKL(t *testing.T) {
	for _, test := range [][2]string{
		{againstNoise(0.001, new(0.003)), "less than this model's own rounding noise (0.003)"},
		{againstNoise(0.135, new(0.0012)), "113 times this model's own rounding noise (0.0012)"},
		{againstNoise(0.1, new(0.0)) + againstNoise(0.1, nil), ""},
		{againstQuantisations(1e-9), "less than what 16-bit weights (2.5e-5) do to Llama 3 8B"},
		{againstQuantisations(0.135), "between what 4-bit weights (0.031) and 2-bit weights (0.45) do to Llama 3 8B"},
		{againstQuantisations(2), "more than what 2-bit weights (0.45) do to Llama 3 8B"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}

func TestEachTermThatIsUsedIsExplainedOnce(t *testing.T) {
	for _, format := range []Format{Text, Markdown, HTML} {
		for _, report := range []string{
			written(t, format, failedSample(), Options{}), written(t, format, failedSample(), Options{Verbose: true}),
			ranked(t, format, rankingSample(), Options{}),
		} {
			report = wordsOf(report)
			for _, meaning := range []string{klGist, "Nats are the unit", "A 95% interval is", "The margin is"} {
				if times := strings.Count(report, meaning); times > 1 {
					t.Errorf("%s has %q %d times", format, meaning, times)
				}
			}
			wantAll(t, report, klGist, "Nats are the unit", "The margin is")
		}
	}
	if got := written(t, Text, passedSample(), Options{}); strings.Contains(got, "Terms") {
		t.Errorf("a routine pass needs terms:\n%s", got)
	}
}

func TestDifferingParts(t *testing.T) {
	for _, test := range [][4]string{
		{"serve -m a --flash off", "serve -m a --flash on", "--flash off", "--flash on"},
		{"serve -v", "serve -v --fast", "without it", "--fast"},
		{"A=1 serve -n -1", "serve -n -2", "A=1 -n -1", "-n -2"},
		{"/o/old/serve -t 2 -m /m/n/a.gguf", "/o/new/serve -t 2 -m /m/n/b.gguf",
			"…/old/serve -m …/a.gguf", "…/new/serve -m …/b.gguf"},
		{"serve -v -v", "serve -v", "-v", "without it"},
		{"serve -a -b", "serve -b -a", "serve -a -b", "serve -b -a"},
		{"serve", "", "serve", "unknown"},
	} {
		stock, patched := differingParts(result.Difference{Name: "command", Stock: test[0], Patched: test[1]})
		if stock != test[2] || patched != test[3] {
			t.Errorf("got %q and %q, want %q and %q", stock, patched, test[2], test[3])
		}
	}
}

func TestDifferencesInWords(t *testing.T) {
	sample := passedSample()
	sample.Result.Differences = []result.Difference{
		{Name: "setting model_path", Stock: "/m/a.gguf", Patched: "/m/b.gguf"},
		{Name: "setting draft", Stock: "org/a", Patched: "org/b"},
		{Name: "command", Stock: "serve", Patched: "FAST=1 serve"},
		{Name: "model", Stock: "/m/a.gguf", Patched: "/m/b.gguf"},
	}
	want := "They differ in model (…/a.gguf → …/b.gguf), command (patched adds FAST=1) and draft (org/a → org/b)."
	if got := sample.differencesInWords(); got != want {
		t.Error(got)
	}
}

func TestAPathInTheCommandIsNamedOnce(t *testing.T) {
	sample := passedSample()
	sample.Result.Differences = []result.Difference{
		{Name: "setting model_path", Stock: "/m/a.gguf", Patched: "/m/b.gguf"},
		{Name: "setting slots", Stock: "4", Patched: "8"},
		{Name: "command", Stock: "serve -m /m/a.gguf -t 4", Patched: "serve -m /m/b.gguf -t 8"},
	}
	want := "They differ in command (-m …/a.gguf -t 4 → -m …/b.gguf -t 8) and slots (4 → 8)."
	if got := sample.differencesInWords(); got != want {
		t.Error(got)
	}
}

func TestAFlagSharesACodeSpanWithItsValue(t *testing.T) {
	got := markdownText("Use --suite thorough, or --tolerance exact; --verbose shows more.")
	if want := "Use `--suite thorough`, or `--tolerance exact`; `--verbose` shows more."; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPathIsNotBrokenInsideAName(t *testing.T) {
	sample := passedSample()
	path := "/models/quantised/experimental/" + strings.Repeat("smollm2-", 4) + "q4_0.gguf"
	sample.Result.Differences = []result.Difference{{Name: "model", Stock: path, Patched: path + "2"}}
	if got := written(t, Text, sample, Options{Verbose: true}); strings.Count(got, path) != 2 {
		t.Errorf("the table should have both paths whole:\n%s", got)
	}
	wantAll(t, written(t, Markdown, sample, Options{}), "| `"+path+"` |")
	if got := strings.Join(wrap(path, 45), "|"); got != strings.Replace(path, "/smol", "/|smol", 1) {
		t.Errorf("wrapped as %s", got)
	}
}

func TestATestThatGeneratesNothingShowsItsPromptRate(t *testing.T) {
	sample := passedSample()
	level := sample.Result.Cells[0]
	level.Stock, level.Patched = &result.Setting{PrefillTokensS: new(1000.0)}, &result.Setting{PrefillTokensS: new(800.0)}
	level.Comparison.Changes = map[string]*result.Change{
		result.MetricRequestRate: {Percent: -20, CI95: &result.Interval{-22, -18}},
	}
	if got := sample.briefCell(level, throughput); got.Tone != bad || got.Lines[0] != "1000 → 800.0 prompt tok/s, -20%" {
		t.Error(got)
	}
}
