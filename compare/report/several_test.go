package report

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/inferpair/inferpair/compare/result"
)

func withStatus(name string, status result.Status) Entry {
	sample := failedSample()
	sample.Verdict.Status = status
	return Entry{Name: name, Variant: sample}
}

func matrixSample() []Entry {
	return []Entry{
		withStatus("small", result.Pass), {Name: "huge", Error: "its log ends: SECRET"}, withStatus("large", result.Fail),
	}
}

func historySample(statuses ...result.Status) History {
	history := History{Baseline: Entry{Name: "v0", Created: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}}
	for i, status := range append([]result.Status{result.Pass}, statuses...) {
		history.Releases = append(history.Releases, withStatus(fmt.Sprint("v", i+1), status))
	}
	return history
}

func matrixText(t *testing.T, format Format, matrix Matrix, options Options) string {
	t.Helper()
	var out bytes.Buffer
	if err := WriteMatrix(&out, format, matrix, options); err != nil {
		t.Fatalf("%s: %v", format, err)
	}
	return out.String()
}

func historyText(t *testing.T, format Format, history History, options Options) string {
	t.Helper()
	var out bytes.Buffer
	if err := WriteHistory(&out, format, history, options); err != nil {
		t.Fatalf("%s: %v", format, err)
	}
	return out.String()
}

func TestMatrixInEveryFormat(t *testing.T) {
	tally := "1 of 3 cases passed. Failed: large. Not judged: huge."
	for format, parts := range map[Format][]string{
		Text:     {"FAIL: do not merge\nCases:    " + tally, "huge was not judged: its log ends: SECRET"},
		Markdown: {tally, "| huge | not judged | not measured |"},
		HTML:     {tally, `<header class="bad">`},
		JSON:     {tally, `"name": "huge",` + "\n      " + `"status": "inconclusive",`},
		JUnit:    {`<testsuite name="matrix" tests="1" failures="1"`, `name="huge" tests="1" failures="0" errors="1"`},
		Benchfmt: {"case: small\n\nside: ", "case: large\n\nside: "},
	} {
		matrix := Matrix{Cases: matrixSample()}
		wantAll(t, matrixText(t, format, matrix, Options{}), parts...)
		if strings.Contains(matrixText(t, format, matrix, Options{Redact: true}), "SECRET") {
			t.Errorf("the redacted %s matrix holds text", format)
		}
	}
}

func TestACaseThatWasNotJudgedKeepsAMatrixFromPassing(t *testing.T) {
	cases := matrixSample()
	for count, want := range []result.Status{result.Inconclusive, result.Pass, result.Inconclusive, result.Fail} {
		if got := Worst(cases[:count]...); got != want {
			t.Errorf("the first %d cases are %s, want %s", count, got, want)
		}
	}
}

func TestALargeMatrixFitsACommentWithItsFailureInView(t *testing.T) {
	var matrix Matrix
	for i := range 400 {
		matrix.Cases = append(matrix.Cases, withStatus(fmt.Sprintf("%060d", i), result.Inconclusive))
	}
	matrix.Cases = append(matrix.Cases, withStatus("last", result.Fail))
	comment := matrixText(t, Markdown, matrix, Options{})
	if wantAll(t, comment, "Failed: last.", "### Why\n\n- last: ", "more rows"); len(comment) > markdownLimit {
		t.Errorf("the comment has %d bytes", len(comment))
	}
}

func TestHistoryHeadline(t *testing.T) {
	for want, statuses := range map[string][]result.Status{
		"PASS: every release passes against the baseline, up to the last, v2":    {result.Pass},
		"INCONCLUSIVE: the last release, v2, is the first that does not pass":    {result.Inconclusive},
		"FAIL: v2 is the first release that does not pass; the last, v3, passes": {result.Fail, result.Pass},
	} {
		wantAll(t, historyText(t, Text, historySample(statuses...), Options{}), want+"\n", "0. v0    2026-01-02")
	}
	wantAll(t, historyText(t, HTML, historySample(), Options{}), "Change in throughput", "Peak VRAM, GiB", "<figcaption>KL")
}
