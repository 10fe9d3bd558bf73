package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestACommentKeepsItsEssentialsWhateverMustGo(t *testing.T) {
	sample := withLevels(failedSample(), 40)
	sample.Result.Stock.Server.Source = &record.Source{Ref: "main", Commit: "1111111111111"}
	sample.Result.Patched.Server.Source = &record.Source{Commit: "2222222222222", Uncommitted: true}
	for i := range 500 {
		sample.Result.Patched.Server.Source.Changed = append(sample.Result.Patched.Server.Source.Changed, fmt.Sprintf("src/file-%d.cu", i))
		sample.Verdict.NotCovered = append(sample.Verdict.NotCovered, fmt.Sprintf("Gap %d was not tested.", i))
	}
	options := Options{Title: "Fuse the norm", Note: strings.Repeat("word ", 500), Reproduce: "inferpair run --git main"}
	output := written(t, PR, sample, options)
	checkPR(t, output)
	open, folded, _ := strings.Cut(output, "<details>")
	wantAll(t, open, "FAIL: do not merge", "Fuse the norm", "with uncommitted changes; 500 changed files", "different at 41 of 43 levels", "Contexts beyond 900 tokens",
		"<b>Hardware:</b>", "<b>Why</b>", "| concurrency | results | KL |", "<b>Not covered</b>")
	wantAll(t, folded, "```text\ninferpair run --git main\n```")
	if shown, all := strings.Count(open, " not tested."), len(sample.Verdict.NotCovered); !strings.Contains(open, fmt.Sprintf(">%d more in the full report", all-shown)) {
		t.Errorf("%d of %d gaps are shown, and the rest are not counted in:\n%s", shown, all, open)
	}
	if tables := strings.Count(output, "\n|:--"); tables != 1 {
		t.Errorf("%d tables", tables)
	}
}
