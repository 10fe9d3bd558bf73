package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
)

func sideFlag() cli.Flag {
	return &cli.StringFlag{Name: "side", Usage: "which `SIDE` the server is, stock, patched or reference; " +
		"without --url it is taken from the config file (default: patched with --baseline, else stock)"}
}

func (a *app) captureCommand() *cli.Command {
	defaults := config.Defaults()
	own := []cli.Flag{
		&cli.StringFlag{Name: "out", Usage: "`DIR` for the capture", TakesFile: true},
		&cli.StringFlag{Name: "baseline", TakesFile: true,
			Usage: "replay the workload of the capture in `DIR` and follow its tokens"},
		sideFlag(), configFlag(), caseFlag(oneCase), resumeFlag(), dryRunFlag(),
	}
	return &cli.Command{
		Name:  "capture",
		Usage: "record one server's answers, speed and sensors",
		Description: "Examples:\n" +
			"  inferpair capture --url localhost:8000 --label stock --out stock --follow\n" +
			"  inferpair capture --url localhost:8000 --label patched --out patched --baseline stock",
		Flags:  flagsOf("capture", own, &defaults.Servers, &defaults.Workload, &defaults.Capture, &defaults.Telemetry),
		Action: a.capture,
	}
}

func (a *app) capture(ctx context.Context, cmd *cli.Command) error {
	defer collectOften()()
	dir, err := outDir(cmd)
	if err != nil {
		return err
	}
	settings, err := a.settings(cmd, "")
	if err != nil {
		return err
	}
	target, err := soleTarget(cmd, settings, dir)
	if err != nil {
		return err
	}
	baseline, progress := cmd.String("baseline"), newProgress(a.stderr)
	var work job.Job
	if work.Plan, err = a.plan(cmd, settings, baseline != "", progress); err != nil {
		return err
	}
	// `compare` will judge the capture later. Only a config file can tell by what policy.
	if work.Policy, err = settings.Policy(); err != nil {
		return err
	}
	work.Plan.Baseline = baseline
	warnOfReplay(cmd, settings, progress)
	if cmd.Bool("dry-run") {
		courses, err := work.PreviewCapture(ctx, target)
		if err != nil {
			return err
		}
		return a.printCourses(courses, settings.Output)
	}

	err = work.Capture(ctx, target)
	progress.clear()
	serverFailed := errors.As(err, new(*capture.CrashError))
	if err == nil && progress.timedRequests > 0 && progress.timedFailures == progress.timedRequests {
		serverFailed = true
		err = fmt.Errorf("all %d requests failed; `%s` gives the errors",
			progress.timedRequests, record.CommandLine("inferpair", "show", dir))
	}
	if serverFailed && target.Role == record.Patched {
		a.complain(err)
		a.exitCode = exitFail
		return nil
	}
	if err != nil {
		return err
	}
	if target.Role == record.Reference {
		fmt.Fprintln(a.stdout, "Scored the baseline's tokens. Next:",
			report.Plain(record.CommandLine("inferpair", "compare", baseline, "PATCHED", "--reference", dir)))
		return nil
	}
	next := record.CommandLine("inferpair", "show", dir)
	if baseline != "" {
		next = record.CommandLine("inferpair", "compare", baseline, dir)
	}
	fmt.Fprintf(a.stdout, "Captured %d timed requests, of which %d failed. Next: %s\n",
		progress.timedRequests, progress.timedFailures, report.Plain(next))
	return nil
}

// warnOfReplay names the flags that a baseline leaves without effect.
func warnOfReplay(cmd *cli.Command, settings *config.Case, progress *progress) {
	ignored := config.Given(cmd, &settings.Workload)
	if cmd.String("baseline") == "" || len(ignored) == 0 {
		return
	}
	warning := "warning: the baseline's workload is replayed exactly, whatever is given for " + strings.Join(ignored, ", ")
	if cmd.IsSet("requests") {
		warning += "; the file only supplies credentials that the baseline did not store"
	}
	progress.say(warning)
}

// soleTarget is the server of a command that talks to one.
func soleTarget(cmd *cli.Command, settings *config.Case, dir string) (target server.Target, err error) {
	role := record.Role(cmd.String("side"))
	switch {
	case role != "" && settings.Sides()[string(role)] == nil:
		return target, fmt.Errorf("--side is %q; give stock, patched or reference", role)
	case role == "" && (cmd.String("baseline") != "" || cmd.IsSet("patched-expect")):
		role = record.Patched
	}
	// A side that is only assumed is not recorded, so that such a capture can play either part in a comparison.
	side := string(cmp.Or(role, record.Stock))
	given := *settings.Sides()[side]
	if cmd.IsSet("url") && !cmd.IsSet("side") {
		given = settings.Servers // another server than the config file's, whose command must not be run
	}
	if target, err = settings.Target(given, side, dir); err == nil && target.URL == "" {
		err = errors.New("give --url, the server's address")
	}
	target.Role = role
	return target, err
}
