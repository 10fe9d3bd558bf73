package foreign

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/compare/result"
)

func sampleResult(name string) string {
	return filepath.Join("..", "..", "..", "fixtures", "results", name)
}

func referenceResult(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("..", "..", "..", "..", "shared", "reference-results", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("%s is other people's data, kept outside the repository, and is absent", name)
	}
	return path
}

func mustImport(t *testing.T, path string) *result.Result {
	t.Helper()
	measured, err := Import(path)
	if err != nil {
		t.Fatal(err)
	}
	return measured
}

func sampleText(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(sampleResult(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// resultFile writes text with pairs of old and new replaced.
func resultFile(t *testing.T, name, text string, edits ...string) string {
	t.Helper()
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			t.Fatalf("the sample has no %q", edits[i])
		}
		text = strings.ReplaceAll(text, edits[i], edits[i+1])
	}
	path := filepath.Join(t.TempDir(), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// wantFigures maps a dotted path in a value's JSON to the number there.
type wantFigures map[string]float64

var unmeasured = math.NaN()

func (want wantFigures) check(t *testing.T, value any) {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	for path, figure := range want {
		at := json.RawMessage(encoded)
		for key := range strings.SplitSeq(path, ".") {
			var object map[string]json.RawMessage
			if err := json.Unmarshal(at, &object); err != nil || object[key] == nil {
				t.Fatalf("%s: there is no %s in %s", path, key, at)
			}
			at = object[key]
		}
		var got *float64
		if math.IsNaN(figure) {
			if string(at) != "null" {
				t.Errorf("%s = %s, want null", path, at)
			}
		} else if json.Unmarshal(at, &got) != nil || got == nil || math.Abs(*got-figure) > 1e-5*math.Abs(figure) {
			t.Errorf("%s = %s, want %v", path, at, figure)
		}
	}
}

func cellKeys(measured *result.Result) string {
	var keys []string
	for _, cell := range measured.Cells {
		keys = append(keys, cell.Key())
	}
	return strings.Join(keys, " ")
}

type importCase struct {
	file, source, keys string
	cell               int
	want               wantFigures
}

func (c importCase) check(t *testing.T, path string) {
	measured := mustImport(t, path)
	if measured.Stock.Source != c.source || cellKeys(measured) != c.keys || measured.Patched != nil {
		t.Fatalf("read as %q with cells %q, want one side of %q with %q", measured.Stock.Source, cellKeys(measured),
			c.source, c.keys)
	}
	c.want.check(t, measured.Cells[c.cell].Stock)
}

func TestImportSamples(t *testing.T) {
	// The figures for aiperf's records, and for detailed vLLM and guidellm files, are the tools' own summaries.
	aiperf := wantFigures{
		"requests": 4, "errors": 0, "input_tokens": 184, "output_tokens": 32, "e2e_s.mean": 1.295199,
		"e2e_s.p90":    1.488919,
		"ttft_s.stdev": 0.3040238, "tpot_s.mean": 0.0619234, "itl_s.n": 28, "itl_s.p99": 0.3158474,
		"decode_tokens_s.mean": 17.8187, "output_tokens_s.mean": 6.31512, "decode_s.mean": 0.4334642,
	}
	aiperfFailing := wantFigures{"requests": 6, "errors": 3, "error_rate": 0.5, "input_tokens": 440, "e2e_s.n": 3,
		"e2e_s.mean": 0.1678517}
	for _, c := range []importCase{
		{"sweep.json", "concurrency sweep", "1 3", 1, wantFigures{
			"aggregate_output_tokens_s": 40.4, "decode_tokens_s.max": 40, "decode_tokens_s.min": 25,
			"summed_decode_tokens_s": 97.5,
			"tpot_s.mean":            0.0325, "e2e_s.min": 3, "time_to_token_s.50.p50": 2.5, "requests": 3,
			"error_rate":       1.0 / 3,
			"prefill_tokens_s": 20 / 0.75, "itl_s": unmeasured, "peak_sampled_vram_bytes": unmeasured,
		}},
		{"phased.json", "phased bench", "1-prose 2", 0, wantFigures{
			"aggregate_output_tokens_s": 10, "decode_tokens_s.p50": 11, "decode_tokens_s.mean": unmeasured,
			"ttft_s.stdev":          0.0816,
			"distinct_outputs.mean": 2, "requests": 3, "errors": 0, "e2e_s": unmeasured, "input_tokens": unmeasured,
		}},
		{"phased.json", "phased bench", "1-prose 2", 1, wantFigures{
			"aggregate_output_tokens_s": 300.0 / 18, "wave_tokens_s.stdev": 3.75, "decode_tokens_s.mean": 12,
			"requests": 4, "errors": 1,
		}},
		{"optimum.json", "optimum-benchmark", "2", 0, wantFigures{
			"aggregate_output_tokens_s": 4, "output_tokens": 16, "input_tokens": 64, "e2e_s.max": 2.4,
			"tpot_s.mean": 0.5, "itl_s.p50": 0.45,
			"prefill_tokens_s": 64, "summed_decode_tokens_s": 4, "peak_host_memory_bytes": 2.1e9,
			"peak_sampled_vram_bytes":   9.5e8,
			"energy_j_per_output_token": 18, "errors": unmeasured,
		}},
		{"guidellm.json", "guidellm", "1 2", 1, wantFigures{
			"aggregate_output_tokens_s": 11.48771, "e2e_s.mean": 1.150060, "ttft_s.mean": 0.7681034,
			"decode_s.mean": 7 * 0.05447258,
			"tpot_s.mean":   (1.1500599 - 0.7681034) / 7, "input_tokens": 138, "requests": 3, "itl_s": unmeasured,
		}},
		{"vllm-bench.json", "vllm bench serve", "2", 0, wantFigures{
			"aggregate_output_tokens_s": 18.20686, "completed_requests_s": 2.275858, "ttft_s.p99": 0.5831669,
			"ttft_s.p90":  unmeasured,
			"tpot_s.mean": 0.06296805, "e2e_s.max": 0.8897392, "decode_tokens_s": unmeasured, "errors": 0,
		}},
		{"vllm-bench-detailed.json", "vllm bench serve", "2", 0, wantFigures{
			"aggregate_output_tokens_s": 46.07317, "ttft_s.p95": 0.08479576, "tpot_s.p90": 0.04180601,
			"e2e_s.stdev": 0.01138618,
			// The tool counts 32 gaps, of which the four before the closing events are not between tokens.
			"itl_s.n": 28, "itl_s.min": 0.0211586,
		}},
		{"vllm-bench-failures.json", "vllm bench serve", "2-rate-8rps", 0, wantFigures{
			"requests": 6, "errors": 2, "output_tokens": 48, "ttft_s.mean": 0.1411716, "tpot_s.mean": 0.01355176,
			"summed_decode_tokens_s": unmeasured,
		}},
		{"aiperf.json", "aiperf", "2", 0, aiperf},
		{"aiperf.jsonl", "aiperf", "2", 0, aiperf},
		{"aiperf-rate.json", "aiperf", "1-poisson-4rps", 0, aiperfFailing},
		{"aiperf-rate.json", "aiperf", "1-poisson-4rps", 0, wantFigures{"aggregate_output_tokens_s": 24 / 0.7251}},
		{"aiperf-rate.jsonl", "aiperf", "2", 0, aiperfFailing},
	} {
		t.Run(c.file, func(t *testing.T) { c.check(t, sampleResult(c.file)) })
	}
}

func TestImportReferenceResults(t *testing.T) {
	const sweepKeys, phasedKeys = "1 2 4 6 8 10 12 16 20", "1-prose 1-code 1-chat_sampled 4"
	for _, c := range []importCase{
		{"concurrency-sweep.json", "concurrency sweep", sweepKeys, 8, wantFigures{
			"aggregate_output_tokens_s": 2560 / 1.901113, "summed_decode_tokens_s": 1441.862 * 127 / 128,
			"requests": 20, "error_rate": 0,
		}},
		{"concurrency-sweep.json", "concurrency sweep", sweepKeys, 1,
			wantFigures{"time_to_token_s.50.p50": 0.530116, "ttft_s.mean": 0.0249975}},
		{"phased-bench.json", "phased bench", phasedKeys, 1, wantFigures{
			"decode_tokens_s.p50": 14.2881, "output_tokens_s.stdev": 0.0235276, "distinct_outputs.mean": 2,
			"output_tokens": 2560,
		}},
		{"phased-bench.json", "phased bench", phasedKeys, 3, wantFigures{
			"wave_tokens_s.p50": 26.5986, "wave_tokens_s.stdev": 0.201045, "decode_tokens_s.p50": 6.70218,
			"requests": 20,
		}},
		{"optimum-benchmark-report.json", "optimum-benchmark", "2", 0, wantFigures{
			"ttft_s.p95": 0.994202, "ttft_s.stdev": 0.116638, "decode_s.p99": 6.41698, "itl_s.p90": 0.27951,
			"itl_s.n":          310,
			"prefill_tokens_s": 39.6204, "summed_decode_tokens_s": 10.572, "output_tokens": 640,
			"peak_host_memory_bytes": 17400.5e6, "peak_sampled_vram_bytes": unmeasured,
			"energy_j_per_output_token": unmeasured,
		}},
		{"guidellm-report.json", "guidellm", "1-constant-2rps 1-constant-4rps", 0, wantFigures{
			"tpot_s.mean": 0.00115085, "tpot_s.n": 2, "ttft_s.mean": 0.0114812, "e2e_s.mean": 0.0197891,
			"aggregate_output_tokens_s": 16 / 5.019648, "input_tokens": 143,
		}},
	} {
		t.Run(c.file, func(t *testing.T) { c.check(t, referenceResult(t, c.file)) })
	}
}

func TestImportKeepsRowsAndLoadTime(t *testing.T) {
	setting := mustImport(t, sampleResult("sweep.json")).Cells[1].Stock
	if rows := setting.PerRequest; len(rows) != 3 || rows[1].Error != "HTTP 503" || rows[1].E2ES != nil ||
		setting.Failures[0].Message != "HTTP 503" {
		t.Errorf("rows %+v and failures %+v, want the second of three to have failed with HTTP 503", rows,
			setting.Failures)
	}
	wantFigures{"load_s.mean": 12, "memory.peak_vram_bytes": 9.5e8}.check(t,
		mustImport(t, sampleResult("optimum.json")).Stock)
	flat := mustImport(t, sampleResult("sweep.json")).Stock.ScalingFlattensAt
	if flat[""] != 1 {
		t.Errorf("scaling flattens at %v, want 1: both levels give 40.4 tokens/s", flat)
	}
}

func TestImportSummaryFindsStockByTheStatedGain(t *testing.T) {
	measured := mustImport(t, sampleResult("ab-summary.json"))
	if measured.Stock.Label != "plain" || measured.Patched.Label != "fused" {
		t.Fatalf("stock is %s and patched is %s", measured.Stock.Label, measured.Patched.Label)
	}
	comparison := measured.Cells[0].Comparison
	wantFigures{
		"throughput_gain_percent": 25, "mean_latency_change_percent": -20, "changes.peak_vram.percent": 10,
		"changes.e2e.ci95":                    unmeasured,
		"common_generated_prefix_tokens.mean": 40, "common_prefix_logprob_abs_difference.max": 0.05,
		"identical_tokens_and_logprobs_requests": 0, "observed_kl": unmeasured, "evidence": unmeasured,
	}.check(t, comparison)
	interval := comparison.ThroughputGainPercentCI95
	if interval == nil || interval[0] < 15 || interval[0] > 20 || interval[1] < 30 || interval[1] > 35 {
		t.Errorf("interval %v, want about 18 to 33", interval)
	}
	wantFigures{"telemetry.power1_average.mean": 2e8, "telemetry_samples": 10, "errors": unmeasured}.check(t,
		measured.Cells[0].Stock)

	altered := mustImport(t, resultFile(t, "ab.json", sampleText(t, "ab-summary.json"), `_percent": 25`,
		`_percent": 90`))
	if got := *altered.Cells[0].Comparison.ThroughputGainPercent; got != 25 || len(altered.Patched.Notes) != 1 {
		t.Errorf("a false stated gain gave %v with notes %q, want 25 and a note", got, altered.Patched.Notes)
	}
}

func TestImportReferenceSummary(t *testing.T) {
	measured := mustImport(t, referenceResult(t, "ab-summary.json"))
	if measured.Stock.Label != "stock-final" || cellKeys(measured) != "1 2" {
		t.Fatalf("stock is %s, with cells %s", measured.Stock.Label, cellKeys(measured))
	}
	wantFigures{"throughput_gain_percent": 21.3185, "mean_latency_change_percent": -17.5739}.check(t,
		measured.Cells[0].Comparison)
	wantFigures{"throughput_gain_percent": 70.0929, "common_prefix_logprob_abs_difference.n": 2872}.check(t,
		measured.Cells[1].Comparison)
	wantFigures{"peak_sampled_vram_bytes": 21563035648, "telemetry.temp2_input.max": 85000}.check(t,
		measured.Cells[1].Patched)
}

func TestImportFallsBackToWhatTheFileHas(t *testing.T) {
	for name, c := range map[string]struct {
		file  string
		edits []string
		want  wantFigures
	}{
		"guidellm without its requests": {"guidellm.json",
			[]string{`"requests":{"successful":[`, `"unread":{"successful":[`},
			wantFigures{"tpot_s.mean": 0.03639297, "tpot_s.n": 3, "e2e_s.mean": 0.7380463}},
		"guidellm with a warm-up": {"guidellm.json",
			[]string{`"warmup_duration":0`, `"warmup_duration":1`, `"duration":2.2`, `"duration":9.2`},
			wantFigures{"aggregate_output_tokens_s": 10.78952}},
		"vLLM's zero for no value": {"vllm-bench.json",
			[]string{`"mean_tpot_ms": 62.968050571425586`, `"mean_tpot_ms": 0.0`},
			wantFigures{"tpot_s": unmeasured}},
		"vLLM's unmarked failures": {"vllm-bench.json", []string{`"completed": 4, "failed": 0`, `"completed": 3`},
			wantFigures{"errors": 1, "e2e_s": unmeasured}},
		"vLLM without latencies": {"vllm-bench-detailed.json", []string{`"latencies"`, `"unread"`},
			wantFigures{"e2e_s.mean": 0.3415184}},
		"Python's NaN": {"vllm-bench.json", []string{`583.1669049401421`, `NaN`, `"inf"`, `Infinity`},
			wantFigures{"ttft_s.p99": unmeasured, "ttft_s.mean": 0.4308003}},
		"phased times in other forms": {"phased.json",
			[]string{`01T00:00:00Z`, `01 01:00:00.5+0100`, `00:30Z`, `00:20.5`},
			wantFigures{"wall_s": 20}},
		"optimum without a batch size": {"optimum.json", []string{`"per_token"`, `"unread"`},
			wantFigures{"aggregate_output_tokens_s": unmeasured, "e2e_s": unmeasured, "ttft_s.mean": 0.5}},
	} {
		t.Run(name, func(t *testing.T) {
			c.want.check(t, mustImport(t, resultFile(t, c.file, sampleText(t, c.file), c.edits...)).Cells[0].Stock)
		})
	}
}

func hasWarning(measured *result.Result, text string) bool {
	return slices.ContainsFunc(measured.Warnings, func(warning string) bool { return strings.Contains(warning, text) })
}
