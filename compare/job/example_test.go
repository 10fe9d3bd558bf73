package job_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/fixtures/engine"
)

// Capture two servers, judge the patch and write a report.
func Example() {
	// Two built-in engines stand in for real servers. The second scales its attention scores wrongly.
	stock, err := engine.Start(engine.Config{Patch: "attention-scale"})
	if err != nil {
		log.Fatal(err)
	}
	defer stock.Close()
	patched, err := engine.Start(engine.Config{Patch: "attention-scale", Patched: true, Size: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer patched.Close()
	dir, err := os.MkdirTemp("", "result")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	work := job.New(stock.URL(), patched.URL(), dir)
	work.Plan.Levels, work.Plan.Runs, work.Plan.Source.MaxTokens = []int{1}, 2, 8
	outcome, err := work.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome.Verdict.Status, outcome.Verdict.Numerics)

	var text strings.Builder
	if err := report.Write(&text, report.Text, outcome.Result, outcome.Verdict, report.Options{}); err != nil {
		log.Fatal(err)
	}
	title, _, _ := strings.Cut(text.String(), "\n")
	fmt.Println(title)
	// Output:
	// fail different
	// FAIL: do not merge
}

// Judge stored captures again under a policy of your own, with no server.
func ExampleJob_Judge() {
	work := job.New("", "", "../../fixtures/capture-v1")
	var err error
	if work.Policy.Tolerance, err = gate.ParseTolerance("exact"); err != nil {
		log.Fatal(err)
	}
	outcome, err := work.Judge()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome.Verdict.Status, "under", outcome.Verdict.Tolerance)
	// Output: fail under exact
}
