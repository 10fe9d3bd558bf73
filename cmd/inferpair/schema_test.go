package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const referenceResults = "../../../shared/reference-results"

// reportOf runs the command, which may reach any verdict, and returns what it printed.
func reportOf(t *testing.T, args ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := run(t.Context(), args, &stdout, &stderr); code != 0 && code != 1 && code != 3 {
		t.Fatalf("%v: exit %d: %s", args, code, &stderr)
	}
	return stdout.Bytes()
}

var reportSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	return jsonschema.NewCompiler().Compile("../../docs/report.schema.json")
})

// validReport holds a JSON report to the published schema and returns it decoded.
func validReport(t *testing.T, encoded []byte) any {
	t.Helper()
	schema, err := reportSchema()
	if err != nil {
		t.Fatal(err)
	}
	report, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
	if err == nil {
		err = schema.Validate(report)
	}
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// TestReportsOfARealRun captures once, since that is the slow part, and checks each rendering.
func TestReportsOfARealRun(t *testing.T) {
	long(t)
	dir := filepath.Join(t.TempDir(), "demo")
	reportOf(t, "demo", "--patch", "attention-scale", "--suite", "default", "--concurrency", "1,3", "--runs", "2", "--max-tokens", "8", "--out", dir)
	stock, patched := filepath.Join(dir, "stock"), filepath.Join(dir, "patched")

	t.Run("schema", func(t *testing.T) {
		written, err := os.ReadFile(filepath.Join(dir, "report.json"))
		if err != nil {
			t.Fatal(err)
		}
		validReport(t, written)
		validReport(t, reportOf(t, "show", "--format", "json", stock))
		validReport(t, reportOf(t, "compare", "--format", "json", "--redact", stock, patched))
	})
	t.Run("same bytes", func(t *testing.T) {
		for _, format := range []string{"json", "html"} {
			if !bytes.Equal(reportOf(t, "compare", "--format", format, stock, patched), reportOf(t, "compare", "--format", format, stock, patched)) {
				t.Errorf("%s differs between two comparisons of the same captures", format)
			}
		}
	})
	t.Run("browser", func(t *testing.T) { checkReportInBrowser(t, filepath.Join(dir, "report.html")) })
}

func TestReportsOfOtherToolsFiles(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(referenceResults, "*.json"))
	if len(files) == 0 {
		t.Skip("no reference results in " + referenceResults)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			isPair := strings.HasSuffix(file, "ab-summary.json")
			command := "show"
			if isPair {
				command = "compare"
			}
			for _, format := range []string{"text", "markdown", "html", "benchfmt"} {
				reportOf(t, command, "--format", format, file)
			}
			report := validReport(t, reportOf(t, command, "--format", "json", file))
			if !isPair {
				return
			}
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			original, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
			if err != nil {
				t.Fatal(err)
			}
			wantEveryKey(t, "", original, report)
		})
	}
}

func wantEveryKey(t *testing.T, path string, original, report any) {
	t.Helper()
	if report == nil {
		t.Errorf("the report lacks %s", path)
		return
	}
	wanted, _ := original.(map[string]any)
	have, _ := report.(map[string]any)
	for key, value := range wanted {
		wantEveryKey(t, path+"/"+key, value, have[key])
	}
}
