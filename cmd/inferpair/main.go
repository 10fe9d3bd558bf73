// Inferpair compares a stock LLM inference server with a patched one: whether the patch
// computes the same thing, whether it is faster, and where it goes wrong.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/server/checkout"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

// Exit codes.
const (
	exitPass         = 0
	exitFail         = 1
	exitSetUp        = 2 // nothing was judged
	exitInconclusive = 3
	exitInterrupted  = 130
)

// version is set by the release build.
var version string

// app is one invocation.
type app struct {
	stdout, stderr io.Writer
	args           []string
	exitCode       int            // when the command returns no error
	withoutReports string         // a folder whose earlier reports were removed
	trees          *checkout.Pair // of a run with --git
}

func main() {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, restore) // a second signal ends the program at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr, args: append([]string{"inferpair"}, args...)}
	err := a.rootCommand().Run(ctx, a.args)
	switch {
	case err == nil:
		return a.exitCode
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "inferpair: interrupted; finished runs are kept, and --resume continues a capture")
		return exitInterrupted
	}
	a.complain(err)
	a.explainMissingReports()
	return exitSetUp
}

// complain prints an error, which may quote a server, line by line as plain text.
func (a *app) complain(err error) {
	lead := "inferpair: "
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(a.stderr, lead+report.Plain(strings.TrimRight(line, "\r\n")))
		lead = "  "
	}
}

func (a *app) exitWith(status result.Status) {
	a.exitCode = map[result.Status]int{result.Pass: exitPass, result.Fail: exitFail,
		result.Inconclusive: exitInconclusive}[status]
}

func (a *app) rootCommand() *cli.Command {
	root := &cli.Command{
		Name:    "inferpair",
		Usage:   "compare a stock LLM inference server with a patched one",
		Version: toolVersion(),
		Description: "Exit codes: 0 pass, 1 fail, 2 wrong usage or set-up, 3 inconclusive, 130 interrupted.\n\n" +
			"Example:\n  inferpair init --model ~/model.gguf && inferpair run",
		Commands: []*cli.Command{
			a.demoCommand(), a.runCommand(), a.captureCommand(), a.compareCommand(), a.showCommand(), a.locateCommand(),
			a.probeCommand(), a.sensorsCommand(), a.requestsCommand(), a.initCommand(), a.cacheCommand(),
		},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if name := cmd.Args().First(); name != "" {
				return fmt.Errorf("there is no command %q; `inferpair --help` lists them", name)
			}
			return errors.New("give a command; `inferpair demo` is a start, and `inferpair --help` lists them all")
		},
		Writer: a.stdout, ErrWriter: a.stderr,
		EnableShellCompletion: true,
		ConfigureShellCompletionCommand: func(completion *cli.Command) {
			completion.Hidden, completion.Usage = false, "print the completion script for bash, zsh, fish or pwsh"
			completion.Description = "Example:\n  source <(inferpair completion bash)"
			ownExitPath(completion)
		},
		// The library would exit by itself, with codes that mean pass or inconclusive here.
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	ownExitPath(root)
	for _, name := range []string{"demo", "run", "compare"} {
		a.supersedeReports(root.Command(name))
	}
	return root
}

// ownExitPath keeps help off standard output after a mistake, and "help" from being a command that exits 0.
func ownExitPath(cmd *cli.Command) {
	cmd.HideHelpCommand = true
	cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.FullName())
	}
	for _, sub := range cmd.Commands {
		ownExitPath(sub)
	}
}

func toolVersion() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Main.Version, "v") {
		return build.Main.Version
	}
	return "devel"
}
