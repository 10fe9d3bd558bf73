package foreign

import (
	"fmt"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

// benchRuns is a vllm bench serve file with a run of 1000 tokens for each duration.
func benchRuns(concurrency, promptTokens int, durations ...float64) (text string) {
	for _, seconds := range durations {
		text += fmt.Sprintf(`{"model_id": "m", "num_prompts": 10, "max_concurrency": %d, "request_rate": "inf", `+
			`"completed": 10, "duration": %v, `+
			`"total_input_tokens": %d, "total_output_tokens": 1000, "mean_ttft_ms": %v, "median_ttft_ms": 1}`+"\n",
			concurrency, seconds, promptTokens, 10*seconds)
	}
	return text
}

func mustCompareFiles(t *testing.T, stock, patched string) *result.Result {
	t.Helper()
	measured, err := CompareFiles(resultFile(t, "before/run.json", stock), resultFile(t, "after/run.json", patched))
	if err != nil {
		t.Fatal(err)
	}
	return measured
}

func TestCompareFilesOfOneRunHasNoInterval(t *testing.T) {
	measured := mustCompareFiles(t, benchRuns(4, 200, 10), benchRuns(4, 200, 8))
	wantFigures{
		"throughput_gain_percent": 25, "throughput_gain_percent_ci95": unmeasured, "changes.ttft.percent": -20,
		"mean_latency_change_percent": unmeasured, "identical_tokens_and_logprobs_requests": unmeasured,
	}.check(t, measured.Cells[0].Comparison)
	if measured.Stock.Label != "before" || measured.Patched.Label != "after" || !hasWarning(measured, "no interval") ||
		measured.Design.NotJudged != "" {
		t.Errorf("labels %s and %s, warnings %q, design %+v", measured.Stock.Label, measured.Patched.Label, measured.Warnings,
			measured.Design)
	}
}

func TestCompareFilesTakesAppendedResultsForRuns(t *testing.T) {
	measured := mustCompareFiles(t, benchRuns(8, 200, 5)+benchRuns(4, 200, 9, 10, 11), benchRuns(4, 200, 4.5, 5, 5.5))
	if cellKeys(measured) != "4 8" || measured.Cells[1].Comparison != nil ||
		!hasWarning(measured, "Only one side has concurrency 8") {
		t.Fatalf("cells %s with warnings %q", cellKeys(measured), measured.Warnings)
	}
	cell := measured.Cells[0]
	wantFigures{"aggregate_output_tokens_s": 100, "requests": 30, "ttft_s.mean": 0.1, "ttft_s.p50": unmeasured}.check(t,
		cell.Stock)
	// Each side's log rates have deviation 0.10038, so the ratio is 2 x exp(+-2.7764 x 0.10038 x sqrt(2/3)).
	interval := cell.Comparison.ThroughputGainPercentCI95
	if got := fmt.Sprintf("%.0f", interval); got != "&[59 151]" || cell.Comparison.Changes[result.MetricTTFT].CI95 == nil {
		t.Errorf("throughput interval %s, want 59 to 151, and one for the first token too", got)
	}
}

func TestCompareFilesPairsOpenLoopsByRate(t *testing.T) {
	stock := sampleText(t, "aiperf-rate.json")
	patched := strings.Replace(stock, `"effective_concurrency"`, `"effective_concurrency":{"max":5},"unread"`, 1)
	if measured := mustCompareFiles(t, stock, patched); len(measured.Cells) != 1 || measured.Cells[0].Comparison == nil {
		t.Errorf("cells %s, want one that is compared", cellKeys(measured))
	}
}

func TestCompareFilesDoesNotJudgeUnlikeOrEqualFiles(t *testing.T) {
	for want, patched := range map[string]string{"differ in length": benchRuns(4, 100, 8),
		"same measurement": benchRuns(4, 200, 10)} {
		if got := mustCompareFiles(t, benchRuns(4, 200, 10), patched).Design.NotJudged; !strings.Contains(got, want) {
			t.Errorf("speed is not judged because %q, want %q", got, want)
		}
	}
	slightly := mustCompareFiles(t, benchRuns(4, 200, 10), benchRuns(4, 210, 10))
	if slightly.Design.NotJudged != "" || !hasWarning(slightly, "20.0 tokens for stock against 21.0") {
		t.Errorf("prompts 5%% longer gave %+v and %q, want only a warning", slightly.Design, slightly.Warnings)
	}
}

func TestCompareFilesRefuses(t *testing.T) {
	bench := sampleResult("vllm-bench.json")
	for want, patched := range map[string]string{
		"holds both sides":        sampleResult("ab-summary.json"),
		"with one tool":           sampleResult("aiperf.json"),
		"no load level in common": resultFile(t, "other.json", benchRuns(4, 200, 10)),
		"no such file":            sampleResult("absent.json"),
		"is a folder":             t.TempDir(),
	} {
		if _, err := CompareFiles(bench, patched); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
