package main

import (
	"context"
	"fmt"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	json "github.com/goccy/go-json"
	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
)

func dryRunFlag() cli.Flag {
	return &cli.BoolFlag{Name: "dry-run", HideDefault: true,
		Usage: "start and write nothing; print the starts, requests and tokens that it would take"}
}

func (a *app) previewRun(ctx context.Context, cmd *cli.Command, settings *config.Settings) error {
	work, err := a.newJob(cmd, settings, "", newProgress(a.stderr))
	if err != nil {
		return err
	}
	work.Plan.Economy = settings.Economy()
	courses, err := work.Preview(ctx)
	if err != nil {
		return err
	}
	return a.printCourses(courses, settings)
}

func (a *app) printCourses(courses []capture.Course, settings *config.Settings) error {
	if settings.Output.Format == "json" {
		return json.NewEncoder(a.stdout).Encode(struct {
			Courses []capture.Course `json:"courses"`
		}{courses})
	}
	names := map[string]string{
		"usual": "If a start takes under a minute", "economical": "If it takes longer",
		"early_failure": "  and the patch fails its first run",
	}
	if budgeted := courses[0].Name == "economical"; budgeted {
		names["economical"] = "Before the rest of the budget is spent"
		names["early_failure"] = "If the patch fails its first run"
	} else if len(courses) == 1 {
		names["usual"] = "In all"
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\truns\tstarts\trequests\tprompt tokens\toutput tokens\tin series")
	for _, course := range courses {
		fmt.Fprint(table, names[course.Name])
		for _, count := range []int{
			course.Runs, course.Starts, course.Requests, course.PromptTokens, course.OutputTokens, course.SerialTokens,
		} {
			fmt.Fprint(table, "\t", humanize.Comma(int64(count)))
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table, "\nThe time is that of the starts, plus the tokens in series at the speed of one stream.\n"+
		"Prompt tokens are estimated. A doubt about the numerics or the speed adds more.")
	return table.Flush()
}
