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

	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/matrix"
)

func dryRunFlag() cli.Flag {
	return &cli.BoolFlag{Name: "dry-run", HideDefault: true,
		Usage: "start and write nothing; print the starts, requests and tokens that it would take"}
}

// caseCourses is the preview of one case.
type caseCourses struct {
	Name    string       `json:"name"`
	Courses []job.Course `json:"courses"`
}

func (a *app) previewMatrix(ctx context.Context, output config.Output, cases []matrix.Case, progress *progress) error {
	var previews []caseCourses
	for _, each := range cases {
		progress.place = "[" + each.Name + "] "
		courses, err := each.Job.Preview(ctx)
		if err != nil {
			return fmt.Errorf("case %s: %w", each.Name, err)
		}
		previews = append(previews, caseCourses{each.Name, courses})
	}
	return a.printCourses(totalCourses(previews), output, previews...)
}

// totalCourses sums the cases for each course that any of them has. A case that lacks it takes its usual one.
func totalCourses(cases []caseCourses) (totals []job.Course) {
	for _, name := range []string{"usual", "economical", "early_failure"} {
		total, possible := job.Course{Name: name}, false
		for _, preview := range cases {
			at := slices.IndexFunc(preview.Courses, func(course job.Course) bool { return course.Name == name })
			if possible = possible || at >= 0; at >= 0 {
				total.When = preview.Courses[at].When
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
func countsOf(c *job.Course) []*int {
	return []*int{&c.Runs, &c.Starts, &c.Requests, &c.PromptTokens, &c.OutputTokens, &c.SerialTokens}
}

// printCourses prints what a capture would take, after what each of its cases would if it is a matrix.
func (a *app) printCourses(courses []job.Course, output config.Output, cases ...caseCourses) error {
	if output.Format == "json" {
		return json.NewEncoder(a.stdout).Encode(struct {
			Courses []job.Course  `json:"courses"`
			Cases   []caseCourses `json:"cases,omitempty"`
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
		"Prompt tokens are estimated. A doubt adds more: with default flags, at most as much again.")
	return table.Flush()
}

func writeCourses(table io.Writer, indent string, courses []job.Course) {
	for _, course := range courses {
		fmt.Fprint(table, indent, course.When)
		for _, count := range countsOf(&course) {
			fmt.Fprint(table, "\t", humanize.Comma(int64(*count)))
		}
		if course.TrafficS > 0 {
			fmt.Fprintf(table, ", and %v of traffic", time.Duration(course.TrafficS+0.5)*time.Second)
		}
		fmt.Fprintln(table)
	}
}
