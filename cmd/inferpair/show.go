package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

func (a *app) showCommand() *cli.Command {
	defaults := config.Defaults()
	own := append(onlyFlags(config.Flags("show", &defaults.Gate), "slo"), configFlag())
	return &cli.Command{
		Name:        "show",
		Usage:       "report one capture, or one result file of another tool, without a verdict",
		ArgsUsage:   "PATH",
		Description: "Example:\n  inferpair show result/stock --format json",
		Flags:       flagsOf("show", own, &defaults.Output),
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.NArg() != 1 {
				return errors.New("give one capture or result file; see `inferpair show --help`")
			}
			settings, err := a.settings(cmd, "")
			if err != nil {
				return err
			}
			options, err := settings.Options()
			if err != nil {
				return err
			}
			measured, err := measure(cmd.Args().First(), options)
			if err != nil {
				return err
			}
			return a.conclude(settings, report.Variant{Result: measured}, "")
		},
	}
}

func measure(path string, options compare.Options) (*result.Result, error) {
	if !isDir(path) {
		return compare.Import(path)
	}
	stored, err := record.Open(path)
	if stock, patched := rundir.Sides(path); errors.Is(err, record.ErrNoCapture) && isDir(stock) {
		return nil, fmt.Errorf("%s is the folder of a run; show %s or %s, or use `inferpair compare %s`", path, stock,
			patched, path)
	}
	if err != nil {
		return nil, err
	}
	return compare.Show(stored, options)
}
