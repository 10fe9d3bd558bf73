package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job/locate"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

func (a *app) locateCommand() *cli.Command {
	defaults := config.Defaults()
	own := []cli.Flag{
		&cli.DurationFlag{Name: "budget", Value: 20 * time.Minute, Usage: "`TIME` for everything, starts included"},
		&cli.BoolFlag{Name: "yes", Usage: "run the server commands stored in DIR without asking", HideDefault: true},
		configFlag(), selfCheckFlag(),
	}
	shared := onlyFlags(flagsOf("locate", nil, &defaults.Capture, &defaults.Gate, &defaults.Output),
		"timeout", "start-timeout", "patched-expect", "tolerance", "redact")
	return &cli.Command{
		Name:      "locate",
		Usage:     "shrink a failed run to its smallest failing case",
		ArgsUsage: "DIR",
		Description: "DIR is from `run` or `compare --out`. It uses their servers again, in at most 4 starts\n" +
			"unless one crashes, writes the case and a bug report to DIR/case, and adds what it learns\n" +
			"to DIR's reports. Exits 0 if the case failed again when replayed, and 3 if not.\n\n" +
			"Example:\n  inferpair locate result --budget 10m",
		Flags:  slices.Concat(own, config.PairFlags(), shared),
		Action: a.locate,
	}
}

func (a *app) locate(ctx context.Context, cmd *cli.Command) error {
	if cmd.NArg() != 1 || cmd.Duration("budget") <= 0 {
		return errors.New("give the folder of a failed run, and a positive --budget; see `inferpair locate --help`")
	}
	dir := cmd.Args().First()
	captures, err := rundir.Find(dir)
	if err != nil {
		return err
	}
	settings, err := a.settings(cmd, dir)
	if err != nil {
		return err
	}
	judge, err := judging(cmd, settings)
	if err != nil {
		return err
	}
	failure, err := captures.Judge(judge)
	if err != nil {
		return err
	}
	if err := locate.CheckFailure(dir, failure, judge.Policy); err != nil {
		return err
	}
	if err := a.adoptServers(ctx, cmd, settings, failure.Result); err != nil {
		return err
	}
	progress := newProgress(a.stderr)
	defer progress.clear()
	work, err := a.newJob(cmd, settings, dir, progress)
	if err != nil {
		return err
	}
	work.Plan.Progress = func(state capture.Progress) {
		// A line for each of many small passes would bury the search's own.
		if progress.width > 0 && state.Warning == "" {
			progress.update(state)
		}
	}
	search := locate.Search{
		Job: work, Dir: dir, Failure: failure, Budget: cmd.Duration("budget"), Args: serverArgs(cmd, settings),
		Redact: settings.Output.Redact, Say: progress.say,
	}
	ownCommands := cmd.IsSet("stock-cmd") && cmd.IsSet("patched-cmd")
	stock, patched := failure.Result.Stock.Server.Source, failure.Result.Patched.Server.Source
	if stock != nil && patched != nil && !ownCommands {
		held, err := searchInTrees(&search, stock, patched)
		if err != nil {
			return err
		}
		defer held.Close()
	}
	if search.Stock, err = record.Open(captures.Stock); err != nil {
		return err
	}
	if search.Patched, err = record.Open(captures.Patched); err != nil {
		return err
	}
	found, err := search.Run(ctx)
	if err != nil {
		return err
	}
	progress.clear()
	if err := rundir.SaveLocated(dir, search.Stock, search.Patched, found.Located); err != nil {
		return err
	}
	options := a.reportOptions(settings, failure.Result)
	addLocated(&found.Located, failure.Verdict, &options)
	for _, finding := range failure.Verdict.Findings {
		fmt.Fprintln(a.stdout, "-", report.Plain(finding.Summary))
	}
	fmt.Fprintln(a.stdout, "\nWrote", report.Plain(strings.Join(found.Files, ", ")))
	if found.Command != "" {
		fmt.Fprintf(a.stdout, "To reproduce:\n%s\n", report.Plain(record.CommandLine("sh", found.Script)))
	} else {
		a.exitCode = exitInconclusive
	}
	return rundir.WriteReports(dir, failure, options)
}

// addLocated puts what locate found, which may be nil, into a report. It says nothing of numerics that pass, as they
// may under another tolerance.
func addLocated(found *rundir.Located, verdict *result.Verdict, options *report.Options) {
	if found != nil && verdict.Numerics == result.Different {
		verdict.Narrow(found.Narrowed)
		options.Reproduce = cmp.Or(found.Command, options.Reproduce)
	}
}

// serverArgs are the flags with which `inferpair run` reaches and judges the servers as locate does.
func serverArgs(cmd *cli.Command, settings *config.Case) []string {
	stock, patched := settings.Stock, settings.Patched
	stock.Env = slices.Concat(settings.Servers.Env, stock.Env)
	patched.Env = slices.Concat(settings.Servers.Env, patched.Env)
	args := slices.Concat(stock.Args("stock"), patched.Args("patched"),
		[]string{"--tolerance", string(settings.Gate.Tolerance)})
	given, defaults := settings.Capture, config.Defaults().Capture
	if given.Timeout != defaults.Timeout {
		args = append(args, "--timeout", given.Timeout.String())
	}
	if given.StartTimeout != defaults.StartTimeout {
		args = append(args, "--start-timeout", given.StartTimeout.String())
	}
	if cmd.Bool("self-check") {
		args = append(args, "--self-check")
	}
	return args
}

// adoptServers takes from the run what the user has not given again. A run's folder may have come
// from anyone, so its commands are run only with the user's consent.
func (a *app) adoptServers(ctx context.Context, cmd *cli.Command, settings *config.Case, run *result.Result) error {
	var stored []string
	for i, server := range []*config.Server{&settings.Stock, &settings.Patched} {
		was := []*result.Side{run.Stock, run.Patched}[i].Server
		if server.Cmd == "" && server.URL == "" && was.Command != "" {
			server.Cmd, stored = was.Command, append(stored, report.Plain(was.Command))
		}
		if server.Cmd != "" && server.StopCmd == "" && was.StopCommand != "" {
			server.StopCmd, stored = was.StopCommand, append(stored, report.Plain(was.StopCommand))
		}
		if server.ExtraBody = cmp.Or(server.ExtraBody, was.ExtraBody); strings.Contains(server.ExtraBody,
			record.Redacted) {
			return errors.New("the run's --extra-body held credentials, which are not kept; give it again")
		}
		server.URL, server.Model = cmp.Or(server.URL, was.URL), cmp.Or(server.Model, was.Model)
		if strings.Contains(server.URL, record.Redacted) {
			return errors.New("the run's URLs held credentials, which are not kept; give --stock and --patched again")
		}
	}
	listed := "\n  " + strings.Join(stored, "\n  ") + "\n"
	switch {
	case len(stored) == 0:
		return nil
	case strings.Contains(listed, record.Redacted):
		return errors.New("the run's server commands held credentials, which are not kept; give them again")
	case cmd.Bool("yes"):
		return nil
	case term.IsTerminal(int(os.Stdin.Fd())) && terminalWidth(a.stderr) > 0:
		fmt.Fprintf(a.stderr, "The run started its servers with:%sRun these commands? [y/N] ", listed)
		if answer := strings.ToLower(readLine(ctx)); answer == "y" || answer == "yes" {
			return nil
		}
	}
	return fmt.Errorf("the run started its servers with these commands, "+
		"which were not run:%sgive them again as flags, or add --yes", listed)
}

// readLine is empty if the user interrupts.
func readLine(ctx context.Context) string {
	lines := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		lines <- strings.TrimSpace(line)
	}()
	select {
	case line := <-lines:
		return line
	case <-ctx.Done():
		return ""
	}
}
