package foreign

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func TestImportLlamaBench(t *testing.T) {
	measured := mustImport(t, sampleResult("llama-bench.jsonl"))
	if cellKeys(measured) != "1-pp256 1-tg64" || measured.Stock.Server.Model != "toy 1B F16" {
		t.Fatalf("cells %s of %+v", cellKeys(measured), measured.Stock.Server)
	}
	wantFigures{
		"prefill_tokens_s": 1280, "ttft_s.mean": 0.2, "ttft_s.n": 2, "aggregate_output_tokens_s": unmeasured,
		"decode_tokens_s": unmeasured, "errors": unmeasured,
	}.check(t, measured.Cells[0].Stock)
	wantFigures{
		"decode_tokens_s.mean": 40, "decode_tokens_s.n": 2, "aggregate_output_tokens_s": 40, "tpot_s.mean": 0.025,
		"prefill_tokens_s": unmeasured, "ttft_s": unmeasured,
	}.check(t, measured.Cells[1].Stock)
}

// Each recording was written in two forms at once.
func TestLlamaBenchFormsAgree(t *testing.T) {
	const tests = "1-pp16-fa=0 1-tg4-fa=0 1-pp8+tg4-fa=0 1-pp16-d16-fa=0 1-tg4-d16-fa=0 1-pp8+tg4-d16-fa=0"
	for _, name := range []string{"run-1.md", "run-2.csv", "run-3.json", "run-4.sql"} {
		run, _, _ := strings.Cut(name, ".")
		measured, err := CompareFiles(sampleResult("llama-bench/"+run+".jsonl"), sampleResult("llama-bench/"+name))
		if err != nil {
			t.Fatal(err)
		}
		if cellKeys(measured) != tests+" "+strings.ReplaceAll(tests, "fa=0", "fa=1") || len(measured.Differences) > 0 {
			t.Fatalf("%s: cells %s, differences %v", name, cellKeys(measured), measured.Differences)
		}
		for _, cell := range measured.Cells {
			change := cell.Comparison.Changes[result.MetricRequestRate]
			if math.Abs(change.Percent) > 0.01 || change.CI95 == nil || change.Measurable() {
				t.Errorf("%s, %s: %+v", name, cell.Key(), change)
			}
			if took := cell.Comparison.Changes[result.MetricE2E].Percent; math.Abs(took) > 10 {
				t.Errorf("%s, %s: the mean time is %.1f%% off", name, cell.Key(), took)
			}
			if name != "run-3.json" && len(cell.Patched.RunOutputTokensS)+len(cell.Patched.PerRun) > 0 {
				t.Errorf("%s, %s: runs are shown that the file does not have", name, cell.Key())
			}
		}
	}
}

// llamaTable is a Markdown result with one further column. A row is that column's value, the test and the speed.
func llamaTable(column string, rows ...[3]string) string {
	text := "ggml_cuda_init: found 1 device\n| model | size | " + column +
		" | test | t/s |\n| - | -: | -: | -: | -: |\n"
	for _, row := range rows {
		text += fmt.Sprintf("| llama 7B Q4_0 | 3.56 GiB | %s | %s | %s |\n", row[0], row[1], row[2])
	}
	return text + "\nbuild: abc1234 (100)\n"
}

func TestStatedDeviationGivesTheIntervalOfTheSamples(t *testing.T) {
	samples := func(mean float64) string {
		return fmt.Sprintf(`{"n_prompt": 512, "n_gen": 0, "avg_ts": %v, "samples_ts": [%v, %v, %[1]v, %[2]v, %[3]v]}`,
			mean, mean-10, mean+10)
	}
	table := func(speed string) string { return llamaTable("ngl", [3]string{"99", "pp512", speed}) }
	for _, measured := range []*result.Result{
		mustCompareFiles(t, samples(1000), samples(800)),
		mustCompareFiles(t, table("1000.00 ± 10.00"), table("800.00 ┬▒ 10.00")),
	} {
		// The log rates have deviations 0.01 and 0.0125, so the ratio is 0.8 x exp(+-2.325 x 0.00716).
		interval := measured.Cells[0].Comparison.Changes[result.MetricRequestRate].CI95
		if got := fmt.Sprintf("%.1f", interval); got != "&[-21.3 -18.7]" {
			t.Errorf("the interval is %s", got)
		}
	}
	once := mustCompareFiles(t, table("1000.00 ± 0.00"), table("800.00 ± 0.00"))
	if interval := once.Cells[0].Comparison.Changes[result.MetricRequestRate].CI95; interval != nil {
		t.Errorf("one repetition gave the interval %v", interval)
	}
}

func TestLlamaBenchTestsArePairedByTheirSettings(t *testing.T) {
	slow, fast := [3]string{"1", "tg128", "10.00 ± 0.10"}, [3]string{"8", "tg128", "50.00 ± 0.10"}
	both := llamaTable("threads", slow, fast)
	for name, c := range map[string]struct{ patched, paired string }{
		"in another order": {llamaTable("threads", fast, slow), "1-tg128-threads=1 1-tg128-threads=8"},
		"only one of them": {llamaTable("threads", fast), "1-tg128-threads=8"},
		"appended":         {llamaTable("threads", fast) + both, "1-tg128-threads=1 1-tg128-threads=8"},
	} {
		measured := mustCompareFiles(t, both, c.patched)
		measured.Cells = slices.DeleteFunc(measured.Cells, func(cell *result.Cell) bool { return cell.Comparison == nil })
		for _, cell := range measured.Cells {
			wantFigures{"throughput_gain_percent": 0}.check(t, cell.Comparison)
		}
		if cellKeys(measured) != c.paired {
			t.Errorf("%s: paired %s", name, cellKeys(measured))
		}
	}

	one := llamaTable("ot", [3]string{`blk\.(1|2)=CPU`, "tg 128", "10.00 ± 0.10"})
	for _, edit := range [][2]string{{"abc1234", "def5678"}, {"3.56", "3.58"}, {"Q4_0", "Q8_0"}, {"(1|2)", "(1|3)"}} {
		measured := mustImport(t, resultFile(t, "two.md", one+strings.Replace(one, edit[0], edit[1], 1)))
		if len(measured.Cells) != 2 || !strings.Contains(measured.Cells[1].Phase, edit[1]) {
			t.Errorf("results that differ in %s gave %s", edit, cellKeys(measured))
		}
	}
}

func TestLlamaBenchFilesSayWhatDiffers(t *testing.T) {
	measured := mustCompareFiles(t, llamaTable("ngl", [3]string{"99", "tg128", "10.00 ± 0.10"}),
		llamaTable("ngl | fa", [3]string{"99 | 1", "tg128", "12.00 ± 0.10"}))
	if !reflect.DeepEqual(measured.Differences, []result.Difference{{Name: "fa", Stock: "default", Patched: "1"}}) ||
		!hasWarning(measured, "differ in fa") {
		t.Errorf("differences %v, warnings %q", measured.Differences, measured.Warnings)
	}
	text := sampleText(t, "llama-bench/run-2.csv")
	rebuilt := mustCompareFiles(t, text, strings.ReplaceAll(text, "3c585b3", "def5678"))
	if len(rebuilt.Differences) != 1 || hasWarning(rebuilt, "differ in") || rebuilt.Design.NotJudged != "" {
		t.Errorf("another build gave %v and %q", rebuilt.Differences, rebuilt.Warnings)
	}
	moved := mustCompareFiles(t, text, strings.ReplaceAll(text, "EPYC", "Ryzen"))
	if !strings.Contains(moved.Design.NotJudged, "different hardware") {
		t.Errorf("another CPU gave %+v", moved.Design)
	}
}
