package compare

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/inferpair/inferpair/compare/internal/foreign"
)

// FuzzImport wants any file either refused or turned into finite figures under distinct keys.
func FuzzImport(f *testing.F) {
	paths, _ := filepath.Glob(sampleResult("*.json*"))
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(content)
	}
	f.Add([]byte(benchRuns(4, 200, 9, 0, 1e-300)))
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := foreign.Parse(content)
		if err != nil {
			return
		}
		shown, err := importFile(file, "stock")
		if err != nil {
			return
		}
		compared, err := compareImported(file.Tool, file.Sides[0], file.Sides[0], nil)
		if err != nil {
			t.Fatalf("a side has nothing in common with itself: %v", err)
		}
		for _, result := range []*Result{shown, compared} {
			if _, err := json.Marshal(result); err != nil { // it refuses NaN and the infinities
				t.Error(err)
			}
			seen := map[string]bool{}
			for _, cell := range result.Cells {
				if seen[cell.Key()] || cell.Level < 1 {
					t.Errorf("cell %q is there twice, or has no concurrency", cell.Key())
				}
				seen[cell.Key()] = true
			}
		}
	})
}
