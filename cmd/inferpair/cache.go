package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/server/checkout"
	"github.com/inferpair/inferpair/compare/report"
)

func (a *app) cacheCommand() *cli.Command {
	return &cli.Command{
		Name:        "cache",
		Usage:       "list or remove the builds and captures that --git keeps, and the runs that had no --out",
		Description: "Example:\n  inferpair cache --clear",
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "clear", Usage: "remove them all", HideDefault: true}},
		Action: func(_ context.Context, cmd *cli.Command) (failures error) {
			cache, err := checkout.Cache()
			if err = cmp.Or(noArguments(cmd), err); err != nil {
				return err
			}
			entries, _ := os.ReadDir(cache) // it is made by the first run that keeps something
			if len(entries) == 0 {
				fmt.Fprintln(a.stdout, "Nothing is kept in", report.Plain(cache))
			}
			for _, entry := range entries {
				dir := filepath.Join(cache, entry.Name())
				line := fmt.Sprintf("%8s  %s", humanize.Bytes(checkout.Size(dir)), report.Plain(dir))
				if cmd.Bool("clear") {
					if err := checkout.Remove(dir); err != nil {
						failures = errors.Join(failures, err)
						continue
					}
					line += " (removed)"
				}
				fmt.Fprintln(a.stdout, line)
			}
			return failures
		},
	}
}

// runDir is --out, or else a new folder in the cache, where a run leaves the user's checkout as it was.
func runDir(cmd *cli.Command) (string, error) {
	if cmd.String("out") != "" || cmd.Bool("again") || cmd.Bool("resume") {
		return outDir(cmd)
	}
	cache, err := checkout.Cache()
	name := fmt.Sprint("run-", time.Now().Format("20060102-150405-"), strings.ToLower(rand.Text()[:4]))
	return filepath.Join(cache, name), cmp.Or(noArguments(cmd), err)
}
