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
	cases, err := a.checkedCases(ctx, cmd, chosen, len(matrix.Names))
	if err != nil {
		return err
	}
	if cmd.Bool("dry-run") {
		return a.previewMatrix(ctx, cmd, whole, cases)
	}
	stored := rundir.Matrix{Digest: matrix.Digest, Cases: matrix.Names}
	err = stored.Begin(dir, cmd.Bool("resume"), func(name string, earlier rundir.Attempt) bool {
		settings, _, err := loadSettings(cmd, "", rundir.Membership{Name: name, Among: len(matrix.Names)})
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
	for i, settings := range cases {
		name, caseDir := settings.Name, filepath.Join(dir, settings.Name)
		place := fmt.Sprintf("[%d/%d %s] ", i+1, len(cases), name)
		var judged judgedCase
		if stored.Chosen[name].Status != "" {
			fmt.Fprintln(a.stderr, place+"finished already, so its stored captures are judged")
			judged, err = a.judgeCase(cmd, settings, caseDir)
		} else {
			budget := &settings.Capture.Budget.Duration
			*budget, toRun = budgetShare(whole.Capture.Budget.Duration, *budget, time.Since(began), toRun), toRun-1
			judged, stored.Chosen[name], err = a.runCase(ctx, cmd, settings, caseDir, place)
		}
		if err != nil && ctx.Err() == nil {
			judged, stored.Chosen[name] = unjudged(name, err), rundir.Attempt{Error: err.Error()}
			if earlier[name].Check(caseDir) == nil {
				stored.Chosen[name] = earlier[name] // a resume that is refused loses no finished case
			} else {
				err = errors.Join(err, rundir.RemoveReports(caseDir))
			}
			a.complain(fmt.Errorf("%snot judged: %w", place, err))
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
	}
	return a.concludeMatrix(outcome, dir)
}

// isFinished says that an earlier sitting took a case to its end with these very settings. Any other case is resumed as
// a single run is, which refuses what has changed. So is one that a budget may have left in doubt.
func isFinished(settings *config.Case, earlier rundir.Attempt, dir string) bool {
	mayGain := earlier.Doubtful && settings.Capture.Budget.Duration > 0
	return !mayGain && earlier.Settings != "" && earlier.Settings == settings.Digest() && earlier.Check(dir) == nil
}

// checkedCases are the settings of the named cases. It finds all that is wrong with them and needs no server to be
// known, so that a slip in the last case does not show only after hours.
func (a *app) checkedCases(ctx context.Context, cmd *cli.Command, names []string, among int) ([]*config.Case, error) {
	// A preview under a cancelled context makes every check of a run's own, and reaches no server.
	offline, cancel := context.WithCancel(ctx)
	cancel()
	var cases []*config.Case
	var mistakes []error
	for _, name := range names {
		settings, _, err := loadSettings(cmd, "", rundir.Membership{Name: name, Among: among})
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
	member, digest := rundir.Membership{Name: settings.Name, Among: settings.Among}, settings.Digest()
	if err := member.Save(dir); err != nil {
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
