// Calibrate measures how often the numerics verdict is right, on the reference engine's zoo and on real kernels.
// It has two steps, so that a change to the verdict can be scored without capturing again.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/urfave/cli/v3"
)

func main() {
	debug.SetGCPercent(400) // the engines make much garbage and keep little
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().Run(ctx, os.Args)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "calibrate:", err)
		os.Exit(1)
	}
}

func newCommand() *cli.Command {
	return &cli.Command{
		Name:  "calibrate",
		Usage: "score the numerics verdict on patches whose truth is known",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "inferpair", Usage: "the `BINARY` under test", Value: "inferpair"},
			&cli.StringFlag{Name: "set", Usage: "tune or report", Value: "tune"},
			&cli.StringFlag{Name: "work", Usage: "the `FOLDER` that keeps the captures and their truth",
				Required: true},
			&cli.StringSliceFlag{Name: "patch", Usage: "only these patches"},
			&cli.BoolFlag{Name: "economical", Usage: "capture stock anew and stop at a failure, as a default run does"},
			&cli.IntFlag{Name: "jobs", Usage: "captures or comparisons at once", Value: runtime.NumCPU()},
		},
		Commands: []*cli.Command{
			{
				Name: "capture", Usage: "take the captures that the folder lacks",
				Flags: []cli.Flag{&cli.DurationFlag{Name: "limit",
					Usage: "start no capture after this long; 0 is no limit"}},
				Action: withFolder(func(ctx context.Context, cmd *cli.Command, f *folder) error {
					return f.capture(ctx, cmd.Duration("limit"), cmd.Root().ErrWriter)
				}),
			},
			{
				Name: "score", Usage: "compare the captures and print the tables as Markdown",
				Flags: []cli.Flag{&cli.BoolFlag{Name: "mistakes",
					Usage: "also list each comparison that was misjudged"}},
				Action: withFolder(func(ctx context.Context, cmd *cli.Command, f *folder) error {
					results, err := f.score(ctx, cmd.Root().ErrWriter)
					if err != nil {
						return err
					}
					writeTables(cmd.Root().Writer, results)
					if cmd.Bool("mistakes") {
						writeMistakes(cmd.Root().Writer, results)
					}
					return nil
				}),
			},
			{
				Name: "kernels", Usage: "score the bench of real kernels that scripts/calibrate-kernels.sh has " +
					"captured",
				Flags: []cli.Flag{
					&cli.StringFlag{Name: "changes", Usage: "the `FILE` that lists them", Required: true},
					&cli.BoolFlag{Name: "mistakes", Usage: "also list each comparison that was misjudged"},
				},
				Action: kernels,
			},
			{
				Name: "keep", Usage: "copy a capture of the folder for the tests", ArgsUsage: "FROM TO",
				Action: func(_ context.Context, cmd *cli.Command) error {
					if cmd.NArg() != 2 {
						return errors.New("give a capture's path within the folder, and a new folder for its copy")
					}
					return keepCapture(filepath.Join(cmd.String("work"), cmd.Args().First()), cmd.Args().Get(1))
				},
			},
		},
	}
}

func kernels(ctx context.Context, cmd *cli.Command) error {
	changes, err := readChanges(cmd.String("changes"))
	if err != nil {
		return err
	}
	pairs, missing, err := scoreKernels(ctx, cmd.String("work"), changes, max(cmd.Int("jobs"), 1))
	if err != nil {
		return err
	}
	if missing > 0 {
		fmt.Fprintf(cmd.Root().ErrWriter, "%d of the bench's %d pairs are not captured yet, and are left out.\n",
			missing, missing+len(pairs))
	}
	if writeKernelTables(cmd.Root().Writer, pairs); cmd.Bool("mistakes") {
		writeKernelMistakes(cmd.Root().Writer, pairs)
	}
	return nil
}

func withFolder(action func(context.Context, *cli.Command, *folder) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		trials, err := plan(cmd.String("set"), cmd.StringSlice("patch"))
		if err != nil {
			return err
		}
		return action(ctx, cmd, &folder{
			dir: cmd.String("work"), binary: cmd.String("inferpair"), jobs: max(cmd.Int("jobs"), 1), trials: trials,
			economical: cmd.Bool("economical"),
		})
	}
}

// inParallel calls work for every item, in order, on so many goroutines, and joins the errors.
func inParallel[T any](ctx context.Context, jobs int, items []T, work func(int, T) error) error {
	errs, next := make([]error, len(items)), make(chan int)
	var workers sync.WaitGroup
	for range jobs {
		workers.Go(func() {
			for i := range next {
				errs[i] = work(i, items[i])
			}
		})
	}
	for i := 0; i < len(items) && ctx.Err() == nil; i++ {
		next <- i
	}
	close(next)
	workers.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(errs...)
}
