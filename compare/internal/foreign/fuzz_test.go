package foreign

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func FuzzImport(f *testing.F) {
	paths, _ := filepath.Glob(sampleResult("*.json*"))
	forms, _ := filepath.Glob(sampleResult("llama-bench/*"))
	for _, path := range append(paths, forms...) {
		content, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(content)
	}
	f.Add([]byte(benchRuns(4, 200, 9, 0, 1e-300)))
	f.Fuzz(checkImportIsSound)
}

func TestImportSurvivesAnyOneOddNumber(t *testing.T) {
	number := regexp.MustCompile(`[:,[] ?([0-9][0-9.e-]*)`)
	for _, name := range []string{
		"ab-summary.json", "sweep.json", "phased.json", "optimum.json", "vllm-bench-failures.json",
		"llama-bench.jsonl", "sglang-bench.jsonl", "aiperf-unversioned.json", "vllm-e2e-tail.json",
	} {
		text := sampleText(t, name)
		for _, at := range number.FindAllStringSubmatchIndex(text, -1) {
			for _, odd := range []string{"null", "0", "1e-320", "1e12"} {
				checkImportIsSound(t, []byte(text[:at[2]]+odd+text[at[3]:]))
			}
		}
	}
}

// checkImportIsSound wants a file either refused or turned into finite figures under distinct keys.
func checkImportIsSound(t *testing.T, content []byte) {
	file, err := parse(content)
	if err != nil {
		return
	}
	shown, err := importFile(file, "stock")
	if err != nil {
		return
	}
	compared, err := compareImported(file.tool, file.sides[0], file.sides[0], nil)
	if err != nil {
		t.Fatalf("a side has nothing in common with itself: %v", err)
	}
	for _, measured := range []*result.Result{shown, compared} {
		if _, err := json.Marshal(measured); err != nil { // it refuses NaN and the infinities
			t.Error(err)
		}
		seen := map[string]bool{}
		for _, cell := range measured.Cells {
			if seen[cell.Key()] || cell.Level < 1 {
				t.Errorf("cell %q is there twice, or has no concurrency", cell.Key())
			}
			seen[cell.Key()] = true
		}
	}
}
