package report

import (
	"slices"
	"strings"
	"testing"
)

// renderOutline is all that the file of a new format has to hold.
func renderOutline(doc document) ([]byte, error) {
	outline := []string{"outline of a " + string(doc.kind), doc.Title}
	for _, part := range doc.Sections {
		outline = append(append(outline, part.Title), part.Items...)
	}
	return []byte(strings.Join(append(outline, doc.Footer), "\n")), nil
}

func TestANewFormatIsOneFunctionAndOneRow(t *testing.T) {
	const outline Format = "outline"
	before := renderers
	t.Cleanup(func() { renderers = before })
	renderers = append(slices.Clip(renderers), renderer{outline, renderOutline, `outline of a `, ``})

	if format, err := ParseFormat("Outline"); format != outline || err != nil {
		t.Errorf("parsed as %q, %v", format, err)
	}
	options := Options{Redact: true, ToolVersion: "v9"}
	for start, got := range map[string]string{
		"run\nFAIL: do not merge\nWhy\n":               written(t, outline, failedSample(), options),
		"server\nnightly: one server, nothing judged":  written(t, outline, serverSample(), options),
		"ranking\nRanking: 1 of 2 variants may merge":  ranked(t, outline, rankingSample(), options),
		"matrix\nFAIL: do not merge\nWhy\nlarge: ":     matrixText(t, outline, Matrix{Cases: matrixSample()}, options),
		"history\nPASS: every release passes against ": historyText(t, outline, historySample(), options),
	} {
		wantAll(t, got, "outline of a "+start, "\nWhat was tested\n", "Written by inferpair v9.")
		if strings.Contains(got, "SECRET") || !Wrote([]byte(got)) {
			t.Errorf("not redacted, or not known as a report:\n%s", got)
		}
	}
}

func TestWroteKnowsReportsFromOtherFiles(t *testing.T) {
	for _, format := range formatsOf(failedSample()) {
		if !Wrote([]byte(written(t, format, failedSample(), sampleOptions))) {
			t.Errorf("%s is not known as a report", format)
		}
	}
	for _, other := range []string{
		"", "## Notes\n", "<!DOCTYPE html>", "{\n  \"schema_version\": 1,\n  \"verdict\": null\n}\n",
		"see\nUnit tokens/s better=higher\nUnit e2e-sec ",
	} {
		if Wrote([]byte(other)) {
			t.Errorf("%q is taken for a report", other)
		}
	}
}
