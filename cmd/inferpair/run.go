package main

import (
	"context"
	"errors"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
)

func (a *app) runCommand() *cli.Command {
	defaults := config.Defaults()
	own := []cli.Flag{
		&cli.StringFlag{Name: "out", Usage: "`DIR` for the captures and reports (default: a new one in the cache)",
			TakesFile: true},
		&cli.StringFlag{Name: "baseline", TakesFile: true,
			Usage: "take stock's answers from the capture in `DIR`; a stock server is then used only to settle a doubt"},
		&cli.BoolFlag{Name: "again", HideDefault: true,
			Usage: "test a rebuilt patched server in a used --out, with its flags and stock's stored answers"},
		configFlag(), resumeFlag(), selfCheckFlag(), dryRunFlag(),
		caseFlag("run only the config file's cases of these `NAMES`; `compare` joins the folders of such parts"),
		&cli.BoolFlag{Name: "help-all", Usage: "list every flag", HideDefault: true},
	}
	run := &cli.Command{
		Name:        "run",
		Usage:       "build or reach both servers, compare them and judge the patch",
		Description: "A config file with [[case]] tables runs each into DIR/NAME, and gives one verdict.\n\n" + runExamples,
		Flags: flagsOf("run", slices.Concat(own, config.PairFlags(), config.ReferenceFlags()), &defaults.Source,
			&defaults.Workload, &defaults.Capture, &defaults.Telemetry, &defaults.Gate, &defaults.Output),
		Action: a.run,
	}
	run.CustomHelpTemplate = shortHelp(run)
	return run
}

func (a *app) run(ctx context.Context, cmd *cli.Command) error {
	if cmd.Bool("help-all") {
		cmd.CustomHelpTemplate = ""
		return cli.ShowCommandHelp(ctx, cmd.Root(), cmd.Name)
	}
	defer collectOften()()
	dir, err := runDir(cmd)
	if err == nil && cmd.Bool("again") {
		err = a.recallFlags(ctx, cmd, dir)
	}
	if err != nil {
		return err
	}
	settings, matrix, err := a.wholeSettings(cmd)
	if err != nil {
		return err
	}
	progress := newProgress(a.stderr)
	defer progress.clear()
	a.trees, err = openTrees(ctx, cmd, settings.Source, progress.say)
	defer a.trees.Close()
	if err != nil {
		return err
	}
	if len(matrix.Names) > 0 || cmd.IsSet("case") {
		if cmd.Bool("again") || cmd.IsSet("baseline") {
			return errors.New("--again and --baseline are for one comparison, and the config file has cases")
		}
		return a.runMatrix(ctx, cmd, settings, matrix, dir)
	}
	if cmd.Bool("resume") || cmd.Bool("again") {
		if settings, _, err = loadSettings(cmd, dir, rundir.Membership{}); err != nil {
			return err
		}
	}
	work, err := a.newJob(cmd, settings, dir, progress)
	if err != nil {
		return err
	}
	work.Plan.Baseline, work.Plan.Again = cmd.String("baseline"), cmd.Bool("again")
	var outcome report.Variant
	switch warnOfReplay(cmd, settings, progress); {
	case cmd.Bool("dry-run"):
		courses, err := work.Preview(ctx)
		if err != nil {
			return err
		}
		return a.printCourses(courses, settings.Output)
	case a.trees != nil:
		outcome, err = runBuilt(ctx, a.trees, work, settings, dir, progress.say)
	default:
		outcome, err = rundir.Run(ctx, work, dir, settings.StoredPolicy())
	}
	if progress.clear(); err != nil {
		if record.Begun(work.Stock.Dir) && !cmd.IsSet("out") {
			progress.say("what was captured is in " + dir + "; give that as --out to go on with --resume")
		}
		return err
	}
	return a.conclude(settings, outcome, dir)
}

// newJob is the job that the settings describe, with its captures under dir.
func (a *app) newJob(
	cmd *cli.Command, settings *config.Case, dir string, progress *progress,
) (work job.Job, err error) {
	own := rundir.OwnCaptures(dir)
	if work, err = judging(cmd, settings); err != nil {
		return work, err
	}
	if work.Plan, err = a.plan(cmd, settings, true, progress); err != nil {
		return work, err
	}
	if work.Stock, err = settings.Target(settings.Stock, "stock", own.Stock); err != nil {
		return work, err
	}
	if work.Patched, err = settings.Target(settings.Patched, "patched", own.Patched); err != nil {
		return work, err
	}
	if a.trees != nil {
		work.Stock.Source, work.Patched.Source = a.trees.Stock, a.trees.Patched
		a.trees.Patched.Workload = settings.Workload.Args()
	}
	work.Reference, err = settings.Target(settings.Reference, "reference", own.Reference)
	return work, err
}
