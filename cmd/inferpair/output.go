package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

// terminalWidth is 0 unless w is a terminal that can move its cursor.
func terminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return width
}

const referenceBanner = "This ran on a tiny built-in model with random weights, and says nothing of any real server."

func (a *app) reportOptions(settings *config.Case, measured *result.Result) report.Options {
	output, reproduce := settings.Output, rundir.Reproduce(settings.Gate.Args(), report.Variant{Result: measured})
	color := output.Output == "" && os.Getenv("NO_COLOR") == "" && terminalWidth(a.stdout) > 0
	options := report.Options{
		Redact: output.Redact, Color: color, Verbose: output.Verbose, ToolVersion: toolVersion(), Reproduce: reproduce,
	}
	asRun := cmp.Or(measured.Patched, measured.Stock).Invocation // so that a later report on the run is titled too
	options.Title, options.Note = cmp.Or(output.Title, given(asRun, "title")), cmp.Or(output.Note, given(asRun, "note"))
	if server := measured.Stock.Server; server != nil && server.Dialect == "reference" {
		options.Banner = referenceBanner
	}
	return options
}

// emit writes to --output or standard output, and only once rendering has succeeded.
func (a *app) emit(output config.Output, render func(io.Writer, report.Format) error) error {
	format, err := report.ParseFormat(output.Format)
	if err != nil {
		return err
	}
	var rendered bytes.Buffer
	if err := render(&rendered, format); err != nil {
		return err
	}
	if output.Output == "" || output.Output == "-" {
		_, err = a.stdout.Write(rendered.Bytes())
		return err
	}
	if err := os.MkdirAll(filepath.Dir(output.Output), 0o777); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	return os.WriteFile(output.Output, rendered.Bytes(), 0o666)
}

// conclude reports an outcome, also into dir if there is one, and sets the exit code.
func (a *app) conclude(settings *config.Case, outcome report.Variant, dir string) error {
	return a.concludeWith(a.reportOptions(settings, outcome.Result), settings.Output, outcome, dir)
}

func (a *app) concludeWith(options report.Options, output config.Output, outcome report.Variant, dir string) error {
	if dir != "" {
		if err := rundir.WriteReports(dir, outcome, options); err != nil {
			return err
		}
		defer a.pointToReports(dir)
	}
	if outcome.Verdict != nil {
		a.exitWith(outcome.Verdict.Status)
	}
	return a.emit(output, func(w io.Writer, format report.Format) error {
		return report.Write(w, format, outcome.Result, outcome.Verdict, options)
	})
}

// concludeSeveral is conclude for a report on several comparisons.
func (a *app) concludeSeveral(
	output config.Output, status result.Status, dir string, render func(io.Writer, report.Format) error,
) error {
	if dir != "" {
		if err := rundir.RenderReports(dir, render); err != nil {
			return err
		}
		defer a.pointToReports(dir)
	}
	a.exitWith(status)
	return a.emit(output, render)
}

func (a *app) pointToReports(dir string) {
	fmt.Fprintf(a.stderr, "reports are in %s (.json, .md, .xml); paste report.pr.md into a pull request\n",
		report.Plain(filepath.Join(dir, "report.html")))
}
