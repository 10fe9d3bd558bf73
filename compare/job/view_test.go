package job

import (
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
)

// It changes the table, so it may not run beside other tests.
func TestANewViewIsOneRow(t *testing.T) {
	const scoredEnds record.View = "scored-ends"
	stock, patched := must(engine.Start(engine.Config{})), must(engine.Start(engine.Config{Patch: "prefill-output", Patched: true, Size: 1}))
	defer stock.Close()
	defer patched.Close()
	work := New(stock.URL(), patched.URL(), t.TempDir())
	work.Plan, work.Policy.IgnoreSpeed = smallPlan(), true
	work.Plan.Source.MaxTokens, work.Plan.Runs = 64, 1
	without := must(work.Preview(t.Context()))[0]
	must(work.Run(t.Context()))

	usual := record.Views
	t.Cleanup(func() { record.Views = usual })
	record.Views = append(slices.Clip(usual), record.Row{
		View: scoredEnds, Run: 1, How: "in the prefill of the last tokens", Ask: record.Score, Part: record.Ends,
		When: record.Last, Taken: func(t record.Taker) bool { return t.Can.PromptScoring },
	})

	// Each side scores two prompts of 8 tokens with their answers, and generates one token for each.
	with := must(work.Preview(t.Context()))[0]
	if with.Requests != without.Requests+4 || with.PromptTokens != without.PromptTokens+4*(8+64) || with.OutputTokens != without.OutputTokens+4 {
		t.Errorf("the dry run has %+v without the view and %+v with it", without, with)
	}

	before := len(must(record.Open(work.Stock.Dir)).Passes)
	work.Plan.Resume = true
	outcome := must(work.Run(t.Context()))
	if added := must(record.Open(work.Stock.Dir)).Passes[before:]; len(added) != 1 || added[0].View != scoredEnds {
		t.Errorf("resuming took %+v", added)
	}
	views := outcome.Result.Cells[0].Views()
	at := slices.IndexFunc(views, func(view *result.View) bool { return view.Name == scoredEnds })
	if at < 0 || views[at].Whole().ObservedKL.Positions != 2*32 || !(views[at].Whole().ObservedKL.Mean > 0) {
		t.Fatalf("it is view %d of %d", at, len(views))
	}
	var text strings.Builder
	if err := report.Write(&text, report.Markdown, outcome.Result, outcome.Verdict, report.Options{}); err != nil ||
		!strings.Contains(text.String(), "in the prefill of the last tokens") {
		t.Errorf("%v: the report does not name it:\n%s", err, &text)
	}
}
