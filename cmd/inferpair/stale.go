package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/compare/job/rundir"
)

// supersedeReports has a command with a verdict begin by removing the earlier one from --out and --output. Whatever
// then goes wrong, a mistyped flag included, nobody can take that verdict for this command's.
func (a *app) supersedeReports(command *cli.Command) {
	act, refuse := command.Action, command.OnUsageError
	command.Action = func(ctx context.Context, cmd *cli.Command) error {
		if !cmd.Bool("dry-run") && !cmd.Bool("help-all") {
			if err := a.removeEarlierReports(); err != nil {
				return err
			}
		}
		return act(ctx, cmd)
	}
	command.OnUsageError = func(ctx context.Context, cmd *cli.Command, mistake error, isSubcommand bool) error {
		if mistake = refuse(ctx, cmd, mistake, isSubcommand); slices.Contains(a.args, "--dry-run") {
			return mistake
		}
		return errors.Join(mistake, a.removeEarlierReports())
	}
}

func (a *app) removeEarlierReports() error {
	_, err := rundir.RemoveOwn(given(a.args, "output"))
	if out := given(a.args, "out"); out != "" {
		removed, outErr := rundir.RemoveReports(out)
		if err = errors.Join(err, outErr); removed {
			a.withoutReports = out
		}
	}
	return err
}

// given is the last value of a flag. It reads the arguments, since the parser stops at the first that it cannot take.
func given(args []string, name string) (value string) {
	for i, arg := range args {
		flag, joined, isJoined := strings.Cut(arg, "=")
		switch {
		case flag != "--"+name && flag != "-"+name:
		case isJoined:
			value = joined
		case i+1 < len(args):
			value = args[i+1]
		}
	}
	return value
}

// explainMissingReports follows an error.
func (a *app) explainMissingReports() {
	if a.withoutReports != "" {
		a.complain(fmt.Errorf("the earlier reports in %s were removed, so that none is taken for this command's; "+
			"`inferpair compare` with --out makes them again from their captures", a.withoutReports))
	}
}
