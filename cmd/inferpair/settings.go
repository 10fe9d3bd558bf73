package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/rundir"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
)

// flagsOf joins a command's own flags with those of some sections of the settings.
func flagsOf(command string, own []cli.Flag, sections ...any) []cli.Flag {
	for _, section := range sections {
		own = slices.Concat(own, config.Flags(command, section))
	}
	return own
}

// onlyFlags keeps the flags with these names.
func onlyFlags(flags []cli.Flag, names ...string) []cli.Flag {
	return slices.DeleteFunc(flags, func(flag cli.Flag) bool { return !slices.Contains(names, flag.Names()[0]) })
}

func configFlag() cli.Flag {
	return &cli.StringFlag{Name: "config", Usage: "read settings from this TOML `FILE` (default: " + config.DefaultFile + " if it is here)", TakesFile: true}
}

func resumeFlag() cli.Flag {
	return &cli.BoolFlag{Name: "resume", Usage: "continue an interrupted capture; finished runs are kept", HideDefault: true}
}

func selfCheckFlag() cli.Flag {
	return &cli.BoolFlag{Name: "self-check", Usage: "allow a server or capture to be compared with itself", HideDefault: true}
}

// settings are the defaults, overridden in turn by the config file that lies here, by the policy
// of the run in runDir if there is one, by the config file that is named, and by the flags.
func (a *app) settings(cmd *cli.Command, runDir string) (*config.Settings, error) {
	settings, named := config.Defaults(), cmd.String("config")
	if _, err := os.Stat(config.DefaultFile); named == "" && err == nil {
		fmt.Fprintln(a.stderr, "using the settings in", config.DefaultFile)
		if err := settings.Load(config.DefaultFile); err != nil {
			return nil, err
		}
	}
	if runDir != "" {
		if err := settings.Gate.Load(rundir.PolicyFile(runDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if named != "" {
		if err := settings.Load(named); err != nil {
			return nil, err
		}
	}
	if err := settings.ApplyFlags(cmd); err != nil {
		return nil, err
	}
	return &settings, checkOutput(settings.Output)
}

func noArguments(cmd *cli.Command) error {
	if cmd.Args().Present() {
		return fmt.Errorf("`%s` takes flags only, and %q is none; a true or false value needs an =, as in --follow=false", cmd.FullName(), cmd.Args().First())
	}
	return nil
}

func outDir(cmd *cli.Command) (string, error) {
	if cmd.String("out") == "" && !cmd.Bool("dry-run") {
		return "", errors.New("give --out, the folder to write to")
	}
	return cmd.String("out"), noArguments(cmd)
}

func (a *app) plan(cmd *cli.Command, settings *config.Settings, forced bool, progress *progress) (capture.Plan, error) {
	plan, err := settings.Plan(forced)
	plan.Resume, plan.ToolVersion, plan.Invocation, plan.Progress = cmd.Bool("resume"), toolVersion(), a.args, progress.update
	return plan, err
}

// judging is a job that knows only how to judge.
func judging(cmd *cli.Command, settings *config.Settings) (job.Job, error) {
	policy, err := settings.Gate.Policy()
	options, optionsErr := settings.Options()
	options.SelfCheck = cmd.Bool("self-check")
	return job.Job{Policy: policy, Options: options}, errors.Join(optionsErr, err)
}

// checkOutput finds a report that could not be written before any time is spent on it.
func checkOutput(output config.Output) error {
	if _, err := report.ParseFormat(output.Format); err != nil {
		return err
	}
	if output.NthToken < 1 {
		return errors.New("--nth-token must be at least 1")
	}
	return nil
}
