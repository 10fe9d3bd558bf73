package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/rundir"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
)

// runMatrix runs the chosen cases of a config in turn, each into a folder of its own, and gives one verdict.
func (a *app) runMatrix(
	ctx context.Context, cmd *cli.Command, whole *config.Case, matrix config.Matrix, dir string,
) error {
	began := time.Now()
	chosen, leftOut, err := chooseCases(cmd, matrix.Names)
	if err != nil {
		return err
	}
	cases, err := a.checkedCases(ctx, cmd, dir, chosen, len(matrix.Names))
	if err != nil {
		return err
	}
	if cmd.Bool("dry-run") {
		return a.previewMatrix(ctx, cmd, whole, cases)
	}
	stored := rundir.Matrix{Digest: matrix.Digest, Cases: matrix.Names}
	err = stored.Begin(dir, cmd.Bool("resume"), func(name string, earlier rundir.Attempt) bool {
		member := rundir.Membership{Name: name, Among: len(matrix.Names)}
		settings, _, err := loadSettings(cmd, filepath.Join(dir, name), member)
		return err == nil && earlier.Settings == settings.Digest()
	})
	if err != nil {
		return err
	}
	toRun, earlier := 0, maps.Clone(stored.Chosen)
	for _, settings := range cases {
		if !isFinished(settings, stored.Chosen[settings.Name], filepath.Join(dir, settings.Name)) {
			toRun, stored.Chosen[settings.Name] = toRun+1, rundir.Attempt{}
		}
	}
	if err := stored.Save(dir); err != nil {
		return err
	}
	outcome := matrixOutcome{output: whole.Output, Matrix: report.Matrix{LeftOut: leftOut}}
	var all []judgedCase
	for i, settings := range cases {
		name, caseDir := settings.Name, filepath.Join(dir, settings.Name)
		place := fmt.Sprintf("[%d/%d %s] ", i+1, len(cases), name)
		// A finished case is resumed like any other, since only its servers can show that they are still the same builds.
		if budget := &settings.Capture.Budget.Duration; stored.Chosen[name].Status != "" {
			*budget = min(*budget, time.Nanosecond) // it adds no runs
		} else {
			*budget, toRun = budgetShare(whole.Capture.Budget.Duration, *budget, time.Since(began), toRun), toRun-1
		}
		var judged judgedCase
		judged, stored.Chosen[name], err = a.runCase(ctx, cmd, settings, caseDir, place)
		if err != nil && ctx.Err() == nil {
			judged = unjudged(name, errors.New(withoutPrivateValues(settings, err.Error())))
			stored.Chosen[name] = rundir.Attempt{Error: judged.Error}
			a.complain(fmt.Errorf("%snot judged: %w", place, err))
		}
		if err != nil && earlier[name].Check(caseDir) == nil {
			stored.Chosen[name] = earlier[name] // a resume that is refused or interrupted loses no finished case
		}
		if err := cmp.Or(stored.Save(dir), ctx.Err()); err != nil {
			return err
		}
		if judged.Error == "" {
			fmt.Fprintln(a.stderr, place+string(judged.Verdict.Status))
			if err := judged.store(dir); err != nil {
				a.complain(fmt.Errorf("%scannot write its own reports: %w", place, err)) // the verdict stands
			}
		}
		outcome.add(judged, settings.Output.Redact)
		judged.folder = dir
		all = append(all, judged)
	}
	if err := checkOneBuild(all); err != nil {
		return err
	}
	return a.concludeMatrix(outcome, dir)
}

// withoutPrivateValues makes an error, which may quote a server's log, fit for a report.
func withoutPrivateValues(settings *config.Case, message string) string {
	var screen record.Screen
	for side, server := range settings.Sides() {
		screen.Arguments(append([]string{"inferpair"}, server.Args(side)...))
	}
	return screen.Echoes()(message)
}

// isFinished says that an earlier sitting took a case to its end with these very settings, and that no budget left it
// in doubt.
func isFinished(settings *config.Case, earlier rundir.Attempt, dir string) bool {
	mayGain := earlier.Doubtful && settings.Capture.Budget.Duration > 0
	return !mayGain && earlier.Settings != "" && earlier.Settings == settings.Digest() && earlier.Check(dir) == nil
}

// checkedCases are the settings of the named cases. It finds all that is wrong with them and needs no server to be
// known, so that a slip in the last case does not show only after hours.
func (a *app) checkedCases(
	ctx context.Context, cmd *cli.Command, dir string, names []string, among int,
) ([]*config.Case, error) {
	// A preview under a cancelled context makes every check of a run's own, and reaches no server.
	offline, cancel := context.WithCancel(ctx)
	cancel()
	var cases []*config.Case
	var mistakes []error
	for _, name := range names {
		own := filepath.Join(dir, name)
		settings, _, err := loadSettings(cmd, resumedIn(cmd, own), rundir.Membership{Name: name, Among: among})
		if err == nil && !cmd.Bool("dry-run") {
			err = rundir.CheckRun(own, settings.Reference.URL != "")
		}
		if err == nil {
			_, err = a.preview(offline, cmd, settings, func(work *job.Job) { work.Plan.Progress = nil })
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			mistakes = append(mistakes, fmt.Errorf("case %s: %w", name, err))
		}
		cases = append(cases, settings)
	}
	return cases, errors.Join(mistakes...)
}

// budgetShare is the next case's budget: an equal share of what is left of the whole's, and no more than its own.
// A budget of 0 is no limit, so one that is used up is still a nanosecond.
func budgetShare(whole, own, spent time.Duration, casesToRun int) time.Duration {
	if whole == 0 {
		return own
	}
	return max(time.Nanosecond, min(cmp.Or(own, whole), (whole-spent)/time.Duration(casesToRun)))
}

// runCase is an ordinary run, into a folder that knows its matrix.
func (a *app) runCase(
	ctx context.Context, cmd *cli.Command, settings *config.Case, dir, place string,
) (judged judgedCase, attempt rundir.Attempt, err error) {
	digest := settings.Digest()
	if _, err := rundir.RemoveReports(dir); err != nil {
		return judged, attempt, err
	}
	if err := (rundir.Membership{Name: settings.Name, Among: settings.Among}).Save(dir); err != nil {
		return judged, attempt, err
	}
	if judged.Variant, err = a.runJob(ctx, cmd, settings, dir, progressAt(place)); err != nil {
		return judged, attempt, err
	}
	judged.Name, judged.options = settings.Name, a.reportOptions(settings, judged.Result)
	verdict := judged.Verdict
	attempt.Status, attempt.Settings = verdict.Status, digest
	attempt.Doubtful = verdict.Status == gate.Inconclusive && (verdict.WantsRuns || len(verdict.Doubts) > 0)
	attempt.Captures, err = rundir.OwnCaptures(dir).IDs()
	return judged, attempt, err
}

// progressAt makes a job's lines of progress say which case they are about.
func progressAt(place string) func(*job.Job) {
	return func(work *job.Job) {
		update := work.Plan.Progress
		work.Plan.Progress = func(state capture.Progress) {
			if state.Label = place + state.Label; state.Warning != "" {
				state.Warning = place + state.Warning
			} else if state.Note != "" {
				state.Note = place + state.Note
			}
			update(state)
		}
	}
}

// resumedIn is the folder if the command continues a run there, and else is empty.
func resumedIn(cmd *cli.Command, dir string) string {
	if cmd.Bool("resume") {
		return dir
	}
	return ""
}
