package foreign

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	json "github.com/goccy/go-json"
)

func TestImportSGLang(t *testing.T) {
	measured := mustImport(t, sampleResult("sglang-bench.jsonl"))
	if cellKeys(measured) != "4-rate-2rps" {
		t.Fatalf("cells %s", cellKeys(measured))
	}
	wantFigures{
		"aggregate_output_tokens_s": 100, "e2e_s.mean": 0.6, "e2e_s.p50": 0.59, "ttft_s.p50": 0.04,
		"ttft_s.mean": unmeasured, "errors": unmeasured,
	}.check(t, measured.Cells[0].Stock)
}

// sglangLine is a result of two requests of 3 tokens, with further keys.
func sglangLine(inputLength int, seconds float64, more string) string {
	return fmt.Sprintf(`{"tag": null, "backend": "sglang", "request_rate": Infinity, "max_concurrency": null, `+
		`"random_input_len": %d, "duration": %v, "completed": 2, "total_input_tokens": %d, "total_output_tokens": 6, `+
		`"total_output_tokens_retokenized": 6, "mean_e2e_latency_ms": 50.0%s}`+"\n", inputLength, seconds,
		2*inputLength, more)
}

func TestImportSGLangDetails(t *testing.T) {
	details := `, "input_lens": [5, 5, 5], "output_lens": [3, 0, 3], "ttfts": [0.01, 0.0, 0.03], ` +
		`"itls": [[0.01, 0.02], [], [0.01, 0.02]], "errors": ["", "", ""], ` +
		`"server_info": {"model_path": "m", "api_key": "SECRET", "tp_size": 2}`
	measured := mustImport(t, resultFile(t, "details.jsonl", sglangLine(5, 2, details)+sglangLine(5, 4, details)))
	if cellKeys(measured) != "3" || measured.Stock.Server.Model != "m" {
		t.Fatalf("cells %s", cellKeys(measured))
	}
	wantFigures{
		"requests": 6, "errors": 2, "aggregate_output_tokens_s": 2, "ttft_s.mean": 0.02, "e2e_s.max": 0.06,
		"itl_s.mean": 0.015,
	}.check(t, measured.Cells[0].Stock)
	if encoded, err := json.Marshal(measured); err != nil || strings.Contains(string(encoded), "SECRET") {
		t.Errorf("the server's key is in the result (error %v)", err)
	}
}

func TestSGLangLinesArePairedByTheirSettings(t *testing.T) {
	short, long := sglangLine(100, 1, ""), sglangLine(4000, 3, "")
	measured := mustCompareFiles(t, short+long+short, long+short+short)
	if cellKeys(measured) != "2-input_len=100 2-input_len=4000" {
		t.Fatalf("cells %s", cellKeys(measured))
	}
	wantFigures{"throughput_gain_percent": 0, "changes.throughput.units": 2}.check(t, measured.Cells[0].Comparison)
	wantFigures{"throughput_gain_percent": 0}.check(t, measured.Cells[1].Comparison)

	server := func(size int) string {
		return sglangLine(100, 1, fmt.Sprintf(`, "server_info": {"tp_size": %d, "random_seed": %[1]d}`, size))
	}
	traced := strings.Replace(short, "Infinity", `"trace"`, 1)
	mixed := mustImport(t, resultFile(t, "mixed.jsonl", server(1)+server(2)+traced))
	if cellKeys(mixed) != "2-tp_size=1 2-tp_size=2 2-trace" {
		t.Errorf("cells %s", cellKeys(mixed))
	}

	limited := sampleText(t, "sglang-bench.jsonl")
	fewer := mustCompareFiles(t, limited, strings.Replace(limited, `"completed": 20`, `"completed": 19`, 1))
	if !hasWarning(fewer, "requests (20 against 19)") {
		t.Errorf("a lost request gave only %q", fewer.Warnings)
	}
}

func TestImportEarlyAiperf(t *testing.T) {
	text := sampleText(t, "aiperf-unversioned.json")
	metrics, config, _ := strings.Cut(text, `"input_config"`)
	metrics = strings.NewReplacer("time_to_first_token", "ttft", "total_osl", "benchmark_token_count").Replace(metrics)
	first := `{"records": ` + strings.TrimRight(metrics, ", \n") + `}, "input_config"` + config
	const concurrency = `"concurrency": 1`
	for _, c := range []struct{ key, path string }{
		{"1", sampleResult("aiperf-unversioned.json")},
		{"1", resultFile(t, "0.1.json", first)},
		{"1", resultFile(t, "default.json", text, `"loadgen"`, `"unread"`)},
		{"8", resultFile(t, "0.6.json", text, concurrency, `"concurrency": 8`, `"goodput"`, `"aiperf_version"`)},
		{"1-poisson-2rps", resultFile(t, "rate.json", text, concurrency, `"request_rate": 2`)},
		{"1-constant-2rps", resultFile(t, "even.json", text, concurrency,
			`"request_rate": 2, "request_rate_mode": "constant"`)},
		{"1-fixed_schedule", resultFile(t, "trace.json", text, `"loadgen"`,
			`"input": {"fixed_schedule": true}, "loadgen"`)},
	} {
		measured := mustImport(t, c.path)
		if cellKeys(measured) != c.key || measured.Stock.Server.Model != "m" {
			t.Errorf("%s: cells %s, want %s", measured.Stock.Label, cellKeys(measured), c.key)
		}
		wantFigures{"aggregate_output_tokens_s": 50, "output_tokens": 500, "ttft_s.mean": 0.02, "errors": 0}.
			check(t, measured.Cells[0].Stock)
	}
}

func TestImportVLLMKeepsTheStatedEndToEndLatency(t *testing.T) {
	text := sampleText(t, "vllm-e2e-tail.json")
	for _, path := range []string{sampleResult("vllm-e2e-tail.json"), resultFile(t, "appended.json", text+text)} {
		measured := mustImport(t, path)
		wantFigures{"e2e_s.mean": 0.1, "ttft_s.mean": 0.02}.check(t, measured.Cells[0].Stock)
		noted := slices.ContainsFunc(measured.Stock.Notes,
			func(note string) bool { return strings.Contains(note, "end-to-end") })
		if row := measured.Cells[0].Stock.PerRequest[0]; row.E2ES != nil || !noted {
			t.Errorf("a request has an end of its own, or there is no note: %+v, %q", row, measured.Stock.Notes)
		}
	}
}
