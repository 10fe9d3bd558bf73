package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

func (a *app) compareCommand() *cli.Command {
	defaults := config.Defaults()
	own := []cli.Flag{
		&cli.StringFlag{Name: "out", Usage: "also write the reports that a run writes into `DIR`",
			TakesFile: true},
		&cli.StringFlag{Name: "reference", TakesFile: true,
			Usage: "also judge by the reference capture in `DIR` (default: the one that RUN_DIR was judged by)"},
		configFlag(), selfCheckFlag(),
		&cli.BoolFlag{Name: "history", HideDefault: true,
			Usage: "show the captures after the first as releases in order, each judged against that baseline"},
		caseFlag("judge only these `NAMES` of a matrix, or judge captures as this case of the config file"),
	}
	return &cli.Command{
		Name:  "compare",
		Usage: "judge stored captures, or result files of another tool",
		ArgsUsage: "STOCK PATCHED [PATCHED...] | RUN_DIR | MATRIX_DIR... | AB_SUMMARY_FILE | " +
			"--history BASELINE CAPTURE...",
		Description: "Several patched captures are ranked against the one stock, " +
			"and the exit code is the worst one's.\n" +
			"The folders of a matrix are joined into one verdict, which cannot pass while a case is missing.\n\n" +
			"Examples:\n  inferpair compare result/stock result/patched --min-throughput-gain 3 --format markdown\n" +
			"  inferpair compare --history v1.0 v1.1 v1.2 --max-throughput-drop 5 --out drift",
		Flags:  flagsOf("compare", own, &defaults.Gate, &defaults.Output),
		Action: a.compare,
	}
}

func (a *app) compare(_ context.Context, cmd *cli.Command) error {
	defer collectOften()()
	paths := cmd.Args().Slice()
	runDir, reference := "", ""
	if slices.ContainsFunc(paths, rundir.IsMatrix) && !cmd.Bool("history") {
		return a.join(cmd, paths)
	}
	if len(paths) == 1 && isDir(paths[0]) && !cmd.Bool("history") {
		found, err := rundir.Find(paths[0])
		if errors.Is(err, rundir.ErrNoRun) {
			return fmt.Errorf("%w; give a stock and a patched capture, or use `inferpair show`", err)
		} else if err != nil {
			return err
		}
		runDir, reference, paths = paths[0], found.Reference, []string{found.Stock, found.Patched}
	}
	settings, err := a.settings(cmd, runDir)
	if err != nil {
		return err
	}
	judge, err := judging(cmd, settings)
	if err != nil {
		return err
	}
	if cmd.IsSet("reference") {
		if len(paths) < 2 || !isDir(paths[0]) {
			return errors.New("--reference goes with captures, and not with another tool's files")
		}
		reference = cmd.String("reference")
		if judge.Options.Reference, err = record.Open(reference); err != nil {
			return fmt.Errorf("--reference: %w", err)
		}
	}
	judge.Reference.Dir = reference
	if cmd.Bool("history") {
		return a.history(cmd, settings, judge, paths)
	}
	outcomes, err := judgeAll(judge, paths)
	if err != nil {
		return err
	}
	if len(paths) == 2 && isDir(paths[0]) {
		captures := rundir.Captures{Stock: paths[0], Patched: paths[1], Reference: reference}
		return a.concludeCaptures(settings, outcomes[0], captures, runDir, cmd.String("out"))
	} else if len(outcomes) == 1 {
		return a.conclude(settings, outcomes[0], cmd.String("out"))
	}
	if cmd.IsSet("out") {
		return errors.New("--out takes the reports of one comparison; write a ranking with --format and --output")
	}
	slices.SortStableFunc(outcomes, func(x, y report.Variant) int {
		return gate.Rank(x.Result, x.Verdict, y.Result, y.Verdict)
	})
	worst := outcomes[len(outcomes)-1].Verdict.Status
	return a.concludeSeveral(settings.Output, worst, "", func(w io.Writer, format report.Format) error {
		options := a.reportOptions(settings, outcomes[0].Result)
		options.Reproduce = cmp.Or(rundir.Reproduce(settings.Gate.Args(), outcomes...), record.CommandLine(a.args...))
		return report.WriteRanking(w, format, outcomes, options)
	})
}

// concludeCaptures reports on two captures with what locate found on them, and makes out, if it is given, a folder
// that compare and locate can read.
func (a *app) concludeCaptures(
	settings *config.Case, outcome report.Variant, captures rundir.Captures, runDir, out string,
) error {
	options := a.reportOptions(settings, outcome.Result)
	if dir := cmp.Or(runDir, out); dir != "" {
		located, err := rundir.LoadLocated(dir, captures)
		if err != nil {
			return err
		}
		addLocated(located, outcome.Verdict, &options)
	}
	if out != "" {
		if err := rundir.Remember(out, captures, settings.StoredPolicy()); err != nil {
			return err
		}
	}
	return a.concludeWith(options, settings.Output, outcome, out)
}

func judgeAll(judge job.Job, paths []string) (outcomes []report.Variant, err error) {
	judgeFile := func(measured *result.Result, err error) (report.Variant, error) {
		if err != nil {
			return report.Variant{}, err
		}
		verdict, err := gate.Judge(measured, judge.Policy)
		return report.Variant{Result: measured, Verdict: verdict}, err
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
		}
		if isDir(path) != isDir(paths[0]) {
			return nil, errors.New("a capture and another tool's file cannot be compared, " +
				"since their workloads differ; `inferpair show` reads each")
		}
	}
	switch len(paths) {
	case 0:
		return nil, errors.New("give a stock and a patched capture; see `inferpair compare --help`")
	case 1:
		outcome, err := judgeFile(compare.Import(paths[0]))
		return []report.Variant{outcome}, err
	}
	for _, patched := range paths[1:] {
		var outcome report.Variant
		if isDir(patched) {
			judge.Stock.Dir, judge.Patched.Dir = paths[0], patched
			outcome, err = judge.Judge()
		} else if sameFile(paths[0], patched) && !judge.Options.SelfCheck {
			err = fmt.Errorf("%s is given twice, which would look perfect; add --self-check if that is meant", patched)
		} else {
			outcome, err = judgeFile(compare.CompareFiles(paths[0], patched))
		}
		if err != nil {
			return nil, err
		}
		sameLabel := func(o report.Variant) bool { return o.Result.Patched.Label == outcome.Result.Patched.Label }
		if slices.ContainsFunc(outcomes, sameLabel) {
			outcome.Result.Patched.Label += " (" + patched + ")"
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func sameFile(first, second string) bool {
	a, _ := os.Stat(first)
	b, _ := os.Stat(second)
	return os.SameFile(a, b)
}
