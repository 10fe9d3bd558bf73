package foreign

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEncodingChangesNothing(t *testing.T) {
	utf16 := func(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for _, name := range []string{
		"sweep.json", "aiperf.jsonl", "llama-bench/run-1.md", "llama-bench/run-2.csv", "llama-bench/run-3.json",
		"llama-bench/run-4.sql",
	} {
		text := strings.Replace(sampleText(t, name), "example", `modèle \"NaN\" {`, 1)
		want, err := parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if name == "sweep.json" && want.sides[0].model != `modèle "NaN" {` {
			t.Errorf("the model is %q", want.sides[0].model)
		}
		for form, content := range map[string]string{
			"BOM":               "\ufeff" + text,
			"CRLF, blank lines": "\r\n" + strings.ReplaceAll(text, "\n", "\r\n\r\n"),
			"CR":                strings.ReplaceAll(text, "\n", "\r"),
			"UTF-16LE":          utf16(text, unicode.LittleEndian, unicode.UseBOM),
			"UTF-16BE":          utf16(text, unicode.BigEndian, unicode.UseBOM),
			"bare UTF-16LE":     utf16(text, unicode.LittleEndian, unicode.IgnoreBOM),
			"bare UTF-16BE":     utf16(text, unicode.BigEndian, unicode.IgnoreBOM),
		} {
			if got, err := parse([]byte(content)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s as %s reads differently (error %v)", name, form, err)
			}
		}
	}
}

func TestBadFilesAreRefusedWithTheCause(t *testing.T) {
	edit := func(name, old, replacement string) string {
		return strings.Replace(sampleText(t, name), old, replacement, 1)
	}
	guidellmOf := func(model string) string {
		return `{"config": {"strategy": {"type_": "synchronous"}, "backend": {"model": "` + model + `"}}}`
	}
	sweep := sampleText(t, "sweep.json")
	for _, c := range []struct{ content, want string }{
		{" \n", "it is empty"},
		{"concurrency,tps\n1,50\n", "does not begin with a JSON object"},
		{"```json\n" + sweep + "```", "other text before the JSON on line 2"},
		{`{"name": "something"}`, "not a result file"},
		{sweep[:len(sweep)/2], "cut short"},
		{sampleText(t, "aiperf.jsonl") + `{"metadata": {"req`, "begins on line 5 never ends"},
		{sweep + "Done.", "line 20 has other text"},
		{sweep + sweep, "a second result begins on line 20"},
		{sampleText(t, "vllm-bench.json") + "\n" + sweep, "line 2 holds something else"},
		{strings.Repeat(`{"a":`, 100), "nested"},
		{"{\"a\": \x00}", "damaged"},
		{edit("ab-summary.json", "{", `{"schema_version": 1,`), "report that inferpair wrote"},
		{`{"format_version": 1, "passes": []}`, "give the folder"},
		{`{"concurrency_sweep": []}`, "no measurement"},
		{edit("sweep.json", `"concurrency": 3`, `"concurrency": 0`), "no concurrency"},
		{edit("sweep.json", `"wall_s": 3.0`, `"wall_s": -3.0`), "`-3.0` stands where a measured number"},
		{edit("sweep.json", `"wall_s": 3.0`, `"wall_s": "3,0"`), "stands where a measured number"},
		{edit("sweep.json", `"ok": 2`, `"ok": 2.5`), "`2.5` stands where a count"},
		{edit("sweep.json", `"model": "example"`, `"model": 7`), "line 2"},
		{edit("ab-summary.json", "plain-c1", "fused-c2"), "have 1 labels"},
		{edit("ab-summary.json", "plain-c1", "plain"), "LABEL-cCONCURRENCY"},
		{edit("phased.json", `"c2"`, `"waves"`), `phase "waves"`},
		{edit("phased.json", `"wall_s": 8`, `"wall_s": 0`), "wave 2"},
		{edit("optimum.json", `"unit": "s"`, `"unit": "ms"`), `"ms" where s was expected`},
		{edit("guidellm.json", `"version":2`, `"version":3`), "report version 3"},
		{edit("vllm-bench-detailed.json", `[8, 8, 8, 8]`, `[8]`), "differ in length"},
		{edit("aiperf.json", `"unit":"ms"`, `"unit":"us"`), `"us" where ms or sec`},
		{edit("aiperf.json", `"unit":"sec"`, `"unit":""`), `"" where ms or sec`},
		{edit("aiperf.jsonl", `"unit":"ms"`, `"unit":""`), `"" where ms or sec`},
		{`{"metadata": {"guidellm_version": "1"}, "benchmarks": [` + guidellmOf("a") + "," + guidellmOf("b") + "]}",
			"benchmark 2 has another config.backend.model"},
		{`{"request_count": {"avg": 1}, "input_config": {"concurrency": 4}}`, "not a result file"},
		{strings.TrimSuffix(sampleText(t, "llama-bench/run-3.json"), "]\n"), "array never ends"},
		{"ggml_cuda_init: found 1 device\n" + sampleText(t, "llama-bench/run-3.json"), "before the JSON on line 2"},
		{edit("llama-bench.jsonl", `"avg_ts": 1280.0`, `"avg_ts": 0`),
			"line 1: the test pp256 has no tokens or a speed"},
		{edit("llama-bench.jsonl", `"n_gen": 64`, `"n_gen": 6.4`), "line 2: n_gen is 6.4"},
		{sampleText(t, "llama-bench/run-1.md")[:400], "line 4 has"},
		{edit("llama-bench/run-1.md", "1193.66", "1.193,66"), "line 3 has"},
		{edit("llama-bench/run-1.md", "pp16", "xx16"), `"xx16"`},
		{sampleText(t, "llama-bench/run-2.csv")[:900], "line 3"},
		{edit("llama-bench/run-2.csv", "n_gen", "n_prompt"), `"n_prompt" twice`},
		{edit("llama-bench/run-2.csv", "n_gen", "tokens"), "line 2: n_gen is"},
		{edit("llama-bench/run-2.csv", "llama ?B all F32", ""), "line 2: it names no model"},
		{sampleText(t, "llama-bench/run-4.sql")[:1500], "cut short"},
		{sampleText(t, "llama-bench/run-4.sql")[:880] + "\n avg_ts REAL", "no measurement"},
		{`{"aiperf_version": "0.13.0", "metrics": {}}`, "not the summary of one run"},
	} {
		if _, err := parse([]byte(c.content)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestResultsThatArePassedOverAreNoted(t *testing.T) {
	page := sampleText(t, "llama-bench/batched-and-plain-bench.md")
	batched, plain, _ := strings.Cut(page, "\n\n")
	for content, want := range map[string]string{
		page:                          "begin on line 1 were passed over",
		plain + "\n" + batched:        "begin on line 5 were passed over",
		plain + `{"pp": 256}`:         "begin on line 4 were passed over",
		plain + "n_gen,avg_ts\n64,40": "begin on line 4 were passed over",
		"load: done\n" + plain:        "",
	} {
		file, err := parse([]byte(content))
		if err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		side := file.sides[0]
		notes := strings.Join(side.notes, "\n")
		if len(side.levels) != 1 || *side.levels[0].AggregateOutputTokensS != 40 || !strings.Contains(notes, want) ||
			strings.Contains(notes, "passed over") != (want != "") {
			t.Errorf("%q gave %d levels and the notes %q", content, len(side.levels), notes)
		}
	}
}

func TestOversizedFileIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large.json")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, maxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := readFile(path); err == nil || !strings.Contains(err.Error(), "larger than 512 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestRepeatedLevelsAreNamedApart(t *testing.T) {
	file, err := parse([]byte(strings.Replace(sampleText(t, "sweep.json"), `"concurrency": 3`, `"concurrency": 1`, 1)))
	if err != nil {
		t.Fatal(err)
	}
	if levels := file.sides[0].levels; levels[0].phase != "" || levels[1].phase != "again2" {
		t.Errorf("the phases are %q and %q", levels[0].phase, levels[1].phase)
	}
}
