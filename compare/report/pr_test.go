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
	wantAll(t, open, "FAIL: do not merge", "Fuse the norm", "with uncommitted changes; 500 changed files", "<b>Results:</b> Different",
		"<b>Hardware:</b>", "<b>Why</b>", "| concurrency | results | KL |", "<b>Not covered</b>", "more in the full report")
	wantAll(t, folded, "```text\ninferpair run --git main\n```")
	if tables := strings.Count(output, "\n|:--"); tables != 1 {
		t.Errorf("%d tables", tables)
	}
}
