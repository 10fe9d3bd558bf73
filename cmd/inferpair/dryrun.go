package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	json "github.com/goccy/go-json"
	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job"
)

func dryRunFlag() cli.Flag {
	return &cli.BoolFlag{Name: "dry-run", HideDefault: true,
		Usage: "start and write nothing; print the starts, requests and tokens that it would take"}
}

func (a *app) preview(
	ctx context.Context, cmd *cli.Command, settings *config.Case, adjust func(*job.Job),
) ([]capture.Course, error) {
	work, err := a.newJob(cmd, settings, "", newProgress(a.stderr))
	if err != nil {
		return nil, err
	}
	work.Plan.Economy = settings.Economy()
	adjust(&work)
	return work.Preview(ctx)
}

func (a *app) previewRun(ctx context.Context, cmd *cli.Command, settings *config.Case) error {
	courses, err := a.preview(ctx, cmd, settings, func(*job.Job) {})
	if err != nil {
		return err
	}
	return a.printCourses(courses, settings.Output)
}

// caseCourses is the preview of one case.
type caseCourses struct {
	Name    string           `json:"name"`
	Courses []capture.Course `json:"courses"`
}

func (a *app) previewMatrix(ctx context.Context, cmd *cli.Command, whole *config.Case, cases []*config.Case) error {
	var previews []caseCourses
	for _, settings := range cases {
		courses, err := a.preview(ctx, cmd, settings, progressAt("["+settings.Name+"] "))
		if err != nil {
			return fmt.Errorf("case %s: %w", settings.Name, err)
		}
		previews = append(previews, caseCourses{settings.Name, courses})
	}
	return a.printCourses(totalCourses(previews), whole.Output, previews...)
}

// totalCourses sums the cases for each course that any of them has. A case that lacks it takes its nearest one.
func totalCourses(cases []caseCourses) (totals []capture.Course) {
	for _, name := range []string{"usual", "economical", "early_failure"} {
		total, possible := capture.Course{Name: name}, false
		for _, preview := range cases {
			at := slices.IndexFunc(preview.Courses, func(course capture.Course) bool { return course.Name == name })
			if possible = possible || at >= 0; at < 0 && name != "usual" {
				at = len(preview.Courses) - 1
			}
			total.TrafficS += preview.Courses[max(at, 0)].TrafficS
			for i, count := range countsOf(&preview.Courses[max(at, 0)]) {
				*countsOf(&total)[i] += *count
			}
		}
		if possible {
			totals = append(totals, total)
		}
	}
	return totals
}

// countsOf are a course's figures, in the order of the table's columns.
func countsOf(c *capture.Course) []*int {
	return []*int{&c.Runs, &c.Starts, &c.Requests, &c.PromptTokens, &c.OutputTokens, &c.SerialTokens}
}

// printCourses prints what a capture would take, after what each of its cases would if it is a matrix.
func (a *app) printCourses(courses []capture.Course, output config.Output, cases ...caseCourses) error {
	if output.Format == "json" {
		return json.NewEncoder(a.stdout).Encode(struct {
			Courses []capture.Course `json:"courses"`
			Cases   []caseCourses    `json:"cases,omitempty"`
		}{courses, cases})
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\truns\tstarts\trequests\tprompt tokens\toutput tokens\tin series")
	if len(cases) == 0 {
		writeCourses(table, "", courses)
	} else {
		cases = append(cases, caseCourses{"All cases", courses})
	}
	for _, preview := range cases {
		fmt.Fprintln(table, preview.Name+"\t\t\t\t\t\t")
		writeCourses(table, "  ", preview.Courses)
	}
	fmt.Fprintln(table, "\nThe time is that of the starts, plus the tokens in series at the speed of one stream.\n"+
		"Prompt tokens are estimated. A doubt about the numerics or the speed adds more.")
	return table.Flush()
}

func writeCourses(table io.Writer, indent string, courses []capture.Course) {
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
	for _, course := range courses {
		fmt.Fprint(table, indent, names[course.Name])
		for _, count := range countsOf(&course) {
			fmt.Fprint(table, "\t", humanize.Comma(int64(*count)))
		}
		if course.TrafficS > 0 {
			fmt.Fprintf(table, ", and %v of traffic", time.Duration(course.TrafficS+0.5)*time.Second)
		}
		fmt.Fprintln(table)
	}
}
