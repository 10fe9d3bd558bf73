package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/matrix"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
)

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

// runMatrix runs the chosen cases of a config, and gives one verdict.
func (a *app) runMatrix(
	ctx context.Context, cmd *cli.Command, whole *config.Case, file config.Matrix, dir string,
) error {
	chosen, leftOut, err := chooseCases(cmd, file.Names)
	if err != nil {
		return err
	}
	work := matrix.Matrix{
		Dir: dir, Digest: file.Digest, Names: file.Names, Settings: map[string]string{},
		Budget: whole.Capture.Budget.Duration, Resume: cmd.Bool("resume"),
	}
	// All that is wrong with any case is found now, so that a slip in the last does not show only after hours.
	var mistakes []error
	var cases []*config.Case
	progress := newProgress(a.stderr)
	defer progress.clear()
	for _, name := range file.Names {
		own, member := filepath.Join(dir, name), rundir.Membership{Name: name, Among: len(file.Names)}
		settings, _, err := loadSettings(cmd, resumedIn(cmd, own), member)
		if err == nil {
			work.Settings[name] = settings.Digest()
		}
		if !slices.Contains(chosen, name) {
			continue
		}
		var one matrix.Case
		if err == nil {
			one, err = a.newCase(cmd, settings, own, progress)
		}
		if cases, work.Cases = append(cases, settings), append(work.Cases, one); err != nil {
			mistakes = append(mistakes, fmt.Errorf("case %s: %w", name, err))
		}
	}
	if len(mistakes) > 0 {
		return errors.Join(mistakes...)
	} else if cmd.Bool("dry-run") {
		return a.previewMatrix(ctx, whole.Output, work.Cases, progress)
	}
	for _, each := range work.Cases {
		if err := buildFor(ctx, a.trees, progress.say, each.Job); err != nil {
			return err
		}
	}
	summary := matrixReport{output: whole.Output, Matrix: report.Matrix{LeftOut: leftOut}}
	progress.place = placeOf(work.Cases, 0)
	err = work.Run(ctx, func(i int, outcome matrix.Outcome, err error) {
		options := a.addCase(&summary, cases[i], outcome)
		if progress.clear(); err != nil {
			a.complain(fmt.Errorf("%snot judged: %w", progress.place, err))
		} else {
			fmt.Fprintln(a.stderr, progress.place+string(outcome.Verdict.Status))
			if err := storeCase(dir, outcome, options); err != nil { // the verdict stands
				a.complain(fmt.Errorf("%scannot write its own reports: %w", progress.place, err))
			}
		}
		progress.place = placeOf(work.Cases, min(i+1, len(cases)-1))
	})
	if err != nil {
		return err
	}
	return a.concludeMatrix(summary, dir)
}

func placeOf(cases []matrix.Case, i int) string {
	return fmt.Sprintf("[%d/%d %s] ", i+1, len(cases), cases[i].Name)
}

// newCase makes every check of a case that needs no server.
func (a *app) newCase(
	cmd *cli.Command, settings *config.Case, dir string, progress *progress,
) (one matrix.Case, err error) {
	if !cmd.Bool("dry-run") {
		if err := rundir.CheckRun(dir, settings.Reference.URL != ""); err != nil {
			return one, err
		}
	}
	one = matrix.Case{Name: settings.Name, Policy: settings.StoredPolicy()}
	for side, server := range settings.Sides() {
		one.Arguments = append(one.Arguments, append([]string{"inferpair"}, server.Args(side)...))
	}
	if one.Job, err = a.newJob(cmd, settings, dir, progress); err != nil {
		return one, err
	}
	return one, one.Job.Check()
}

// join judges the cases in some folders of one matrix again, and gives the verdict on the whole.
func (a *app) join(cmd *cli.Command, dirs []string) error {
	if cmd.IsSet("reference") {
		return errors.New("--reference is of one model, so it goes with the folder of one case and not with a matrix")
	}
	whole, _, err := a.wholeSettings(cmd)
	if err != nil {
		return err
	}
	parts, err := matrix.Load(dirs)
	if _, policyErr := whole.Policy(); err != nil || policyErr != nil {
		return errors.Join(err, policyErr)
	}
	chosen, leftOut, err := chooseCases(cmd, parts.Names)
	if err != nil {
		return err
	}
	settingsOf := func(name, dir string) (*config.Case, error) {
		settings, _, err := loadSettings(cmd, dir, rundir.Membership{Name: name, Among: len(parts.Names)})
		return settings, err
	}
	outcomes, warnings, err := parts.Join(chosen, func(name, dir string) (job.Job, error) {
		settings, err := settingsOf(name, dir)
		if err != nil {
			return job.Job{}, err
		}
		return judging(cmd, settings)
	})
	out := cmd.String("out")
	if err == nil && out != "" {
		err = rundir.CheckReports(out)
	}
	if err != nil {
		return err
	}
	summary := matrixReport{output: whole.Output, Matrix: report.Matrix{LeftOut: leftOut, Warnings: warnings}}
	for _, outcome := range outcomes {
		dir := ""
		if outcome.Error == "" {
			dir = filepath.Join(outcome.Folder, outcome.Name)
		}
		settings, err := settingsOf(outcome.Name, dir)
		if err != nil {
			return err
		}
		if err := storeCase(out, outcome, a.addCase(&summary, settings, outcome)); err != nil {
			return err
		}
	}
	summary.reproduce = append(summary.reproduce, record.CommandLine(a.args...))
	return a.concludeMatrix(summary, out)
}

// storeCase puts a case's own reports in its folder under out, if that is given.
func storeCase(out string, outcome matrix.Outcome, options report.Options) error {
	if out == "" {
		return nil
	}
	dir := filepath.Join(out, outcome.Name)
	if err := rundir.RefuseLink(dir); err != nil {
		return err
	}
	if outcome.Error != "" {
		_, err := rundir.RemoveReports(dir)
		return err
	}
	return rundir.WriteReports(dir, outcome.Variant, options)
}

// matrixReport gathers cases into one report.
type matrixReport struct {
	report.Matrix
	output    config.Output
	options   report.Options
	reproduce []string
}

// addCase takes a case into the report, and gives the options of its own.
func (a *app) addCase(m *matrixReport, settings *config.Case, outcome matrix.Outcome) (own report.Options) {
	m.output.Redact = m.output.Redact || settings.Output.Redact // the one report holds the texts of every case
	if outcome.Error == "" {
		own = a.reportOptions(settings, outcome.Result)
		// A damaged note of locate's must not cost the case its verdict, which may be a fail.
		dir := filepath.Join(outcome.Folder, outcome.Name)
		located, _ := rundir.LoadLocated(dir, rundir.OwnCaptures(dir))
		addLocated(located, outcome.Verdict, &own)
		banner := cmp.Or(own.Banner, m.options.Banner)
		m.options, outcome.Reproduce = own, own.Reproduce
		m.options.Banner = banner
		for line := range strings.SplitSeq(own.Reproduce, "\ninferpair ") { // a server's command may have several lines
			if line = "inferpair " + strings.TrimPrefix(line, "inferpair "); !slices.Contains(m.reproduce, line) {
				m.reproduce = append(m.reproduce, line)
			}
		}
	}
	m.Cases = append(m.Cases, outcome.Entry)
	return own
}

func (a *app) concludeMatrix(summary matrixReport, dir string) error {
	if !slices.ContainsFunc(summary.Cases, func(entry report.Entry) bool { return entry.Error == "" }) {
		message := "no case could be judged"
		for _, entry := range summary.Cases {
			message += "\n" + entry.Name + ": " + entry.Error
		}
		return errors.New(message)
	}
	options := summary.options
	options.Redact, options.Reproduce = summary.output.Redact, strings.Join(summary.reproduce, "\n")
	return a.concludeSeveral(summary.output, report.Worst(summary.Cases...), dir,
		func(w io.Writer, format report.Format) error {
			return report.WriteMatrix(w, format, summary.Matrix, options)
		})
}

// resumedIn is the folder if the command continues a run there, and else is empty.
func resumedIn(cmd *cli.Command, dir string) string {
	if cmd.Bool("resume") {
		return dir
	}
	return ""
}
