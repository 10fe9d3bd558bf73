package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job/rundir"
)

// ofOneRun are the flags that say nothing of the next run in the same folder.
var ofOneRun = []string{"out", "again", "baseline", "resume", "dry-run", "help"}

// recallFlags gives `run --again` those flags of the folder's last run that it has not been given anew.
func (a *app) recallFlags(ctx context.Context, cmd *cli.Command, dir string) error {
	last, err := lastCapture(dir)
	if err != nil {
		return err
	}
	// A folder may have come from anyone, and a flag can name a command, or a server to send the user's key to.
	if !last.TakenHere() {
		fmt.Fprintln(a.stderr, "note: the last run was not taken into this very folder, so its flags are not used")
		return nil
	}
	if last.Retest != nil {
		last.Invocation = last.Retest
	}
	earlier, err := a.parseRun(ctx, last.Invocation)
	if err != nil {
		return fmt.Errorf("the flags that %s stored: %w", last.Dir, err)
	}
	for _, flag := range config.Given(cmd, &config.Workload{}) {
		name := strings.TrimPrefix(flag, "--")
		if name != "runs" && (!earlier.IsSet(name) || !slices.Equal(config.Values(cmd, name), config.Values(earlier, name))) {
			return fmt.Errorf("--again uses stock's stored answers, so it cannot change the workload by %s; "+
				"leave that out, or choose another --out", flag)
		}
	}
	var recalled []string
	for _, flag := range earlier.Flags {
		name := flag.Names()[0]
		// A flag for both sides replaces what was stored for one.
		shared := strings.TrimPrefix(strings.TrimPrefix(name, "stock-"), "patched-")
		if !earlier.IsSet(name) || cmd.IsSet(name) || cmd.IsSet(shared) || slices.Contains(ofOneRun, name) {
			continue
		}
		for _, value := range config.Values(earlier, name) {
			if strings.Contains(value, record.Redacted) {
				return fmt.Errorf("the last run's --%s held a credential, which is not kept; give that flag again", name)
			} else if err := cmd.Set(name, value); err != nil {
				return err
			}
			recalled = append(recalled, "--"+name+"="+value)
		}
	}
	if a.args = slices.Concat(a.args, recalled); len(recalled) > 0 {
		fmt.Fprintln(a.stderr, "note: as in the last run:", record.CommandLine(recalled...))
	}
	return nil
}

// lastCapture is the one with the flags of a folder's last run. Stock's has them if the patched server never came up.
func lastCapture(dir string) (*record.Capture, error) {
	stock, patched := rundir.Sides(dir)
	last, err := record.Open(patched)
	if errors.Is(err, record.ErrNoCapture) {
		last, err = record.Open(stock)
	}
	if errors.Is(err, record.ErrNoCapture) {
		return nil, fmt.Errorf("--again needs the folder of an earlier run without cases, and %s is none", dir)
	}
	return last, err
}

// parseRun reads a stored command line. That of another command has no flags of `run`.
func (a *app) parseRun(ctx context.Context, invocation []string) (*cli.Command, error) {
	earlier := a.runCommand()
	earlier.Writer, earlier.ErrWriter = io.Discard, io.Discard
	earlier.Action = func(context.Context, *cli.Command) error { return nil }
	if ownExitPath(earlier); len(invocation) < 2 || invocation[1] != earlier.Name {
		invocation = []string{"", earlier.Name}
	}
	return earlier, earlier.Run(ctx, invocation[1:])
}
