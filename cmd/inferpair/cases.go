package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/rundir"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/report"
)

// This file has what running a matrix and joining one share: choosing cases, judging them and reporting on them.

// chooseCases divides a matrix's cases by --case, and keeps their order. Without the flag, all are chosen.
func chooseCases(cmd *cli.Command, names []string) (chosen, leftOut []string, err error) {
	wanted := cmd.StringSlice("case")
	for _, name := range wanted {
		if len(names) == 0 {
			return nil, nil, errors.New("--case needs a config file with [[case]] tables")
		} else if !slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("there is no case %q; the cases are %s", name, strings.Join(names, ", "))
		}
	}
	for _, name := range names {
		if len(wanted) == 0 || slices.Contains(wanted, name) {
			chosen = append(chosen, name)
		} else {
			leftOut = append(leftOut, name)
		}
	}
	return chosen, leftOut, nil
}

// judgedCase is how a case ended, with the options of its own report.
type judgedCase struct {
	report.Entry
	options report.Options
	policy  gate.Policy
	folder  string // of the part of the matrix that it was run in
}

func unjudged(name string, why error) judgedCase {
	return judgedCase{Entry: report.Entry{Name: name, Error: why.Error()}}
}

// judgeCase reads only the captures inside the folder, whatever others it names.
func (a *app) judgeCase(cmd *cli.Command, settings *config.Case, dir string) (judged judgedCase, err error) {
	judge, err := judging(cmd, settings)
	if err != nil {
		return judged, err
	}
	judge.Policy.Joined = true
	judged.policy, judged.folder = judge.Policy, filepath.Dir(dir)
	captures := rundir.OwnCaptures(dir)
	judge.Stock.Dir, judge.Patched.Dir, judge.Reference.Dir = captures.Stock, captures.Patched, captures.Reference
	if judged.Variant, err = judge.Judge(); err != nil {
		return judged, err
	}
	judged.Name, judged.options = settings.Name, a.reportOptions(settings, judged.Result)
	// A damaged note of locate's must not cost the case its verdict, which may be a fail.
	located, _ := rundir.LoadLocated(dir, captures)
	addLocated(located, judged.Verdict, &judged.options)
	return judged, nil
}

// store puts the case's own reports in its folder under out, if that is given.
func (c judgedCase) store(out string) error {
	if out == "" {
		return nil
	}
	dir := filepath.Join(out, c.Name)
	if err := rundir.RefuseLink(dir); err != nil {
		return err
	}
	if c.Error != "" {
		_, err := rundir.RemoveReports(dir)
		return err
	}
	return rundir.WriteReports(dir, c.Variant, c.options)
}

// matrixOutcome gathers cases into one report.
type matrixOutcome struct {
	report.Matrix
	output    config.Output
	options   report.Options
	reproduce []string
}

// add takes in a case, and whether its settings ask for redaction, which its error needs too.
func (m *matrixOutcome) add(judged judgedCase, redact bool) {
	judged.Reproduce = judged.options.Reproduce
	m.Cases = append(m.Cases, judged.Entry)
	m.output.Redact = m.output.Redact || redact // the one report holds the texts of every case
	if judged.Error != "" {
		return
	}
	judged.options.Banner = cmp.Or(judged.options.Banner, m.options.Banner)
	m.options = judged.options
	for line := range strings.SplitSeq(judged.Reproduce, "\ninferpair ") { // a server's command may have several lines
		if line = "inferpair " + strings.TrimPrefix(line, "inferpair "); !slices.Contains(m.reproduce, line) {
			m.reproduce = append(m.reproduce, line)
		}
	}
}

func (a *app) concludeMatrix(outcome matrixOutcome, dir string) error {
	if !slices.ContainsFunc(outcome.Cases, func(entry report.Entry) bool { return entry.Error == "" }) {
		message := "no case could be judged"
		for _, entry := range outcome.Cases {
			message += "\n" + entry.Name + ": " + entry.Error
		}
		return errors.New(message)
	}
	options := outcome.options
	options.Redact, options.Reproduce = outcome.output.Redact, strings.Join(outcome.reproduce, "\n")
	return a.concludeSeveral(outcome.output, report.Worst(outcome.Cases...), dir,
		func(w io.Writer, format report.Format) error {
			return report.WriteMatrix(w, format, outcome.Matrix, options)
		})
}
