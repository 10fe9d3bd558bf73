package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/rundir"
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
	return &cli.StringFlag{Name: "config", TakesFile: true,
		Usage: "read settings from this TOML `FILE` (default: " + config.DefaultFile + " if it is here)"}
}

func resumeFlag() cli.Flag {
	return &cli.BoolFlag{Name: "resume", HideDefault: true,
		Usage: "continue an interrupted capture; finished runs are kept"}
}

func selfCheckFlag() cli.Flag {
	return &cli.BoolFlag{Name: "self-check", HideDefault: true,
		Usage: "allow a server or capture to be compared with itself"}
}

func caseFlag(usage string) cli.Flag { return &cli.StringSliceFlag{Name: "case", Usage: usage} }

const oneCase = "take the settings of the config file's case of this `NAME`"

// settings are those of a command about one comparison. If the config file has cases, that is the one which --case
// names, or else the one that was run into runDir.
func (a *app) settings(cmd *cli.Command, runDir string) (*config.Case, error) {
	_, matrix, err := a.wholeSettings(cmd)
	if err != nil {
		return nil, err
	}
	var member rundir.Membership
	if runDir != "" {
		if member, err = rundir.LoadMembership(runDir); err != nil {
			return nil, err
		}
	}
	if cmd.IsSet("case") {
		chosen, _, err := chooseCases(cmd, matrix.Names)
		if err != nil {
			return nil, err
		} else if len(chosen) != 1 {
			return nil, fmt.Errorf("`%s` takes one --case here, and was given %d", cmd.FullName(), len(chosen))
		}
		member = rundir.Membership{Name: chosen[0], Among: len(matrix.Names)}
	}
	if len(matrix.Names) > 0 && !slices.Contains(matrix.Names, member.Name) {
		note := "using the config file's own sections, and none of its cases (" +
			strings.Join(matrix.Names, ", ") + ")"
		if slices.ContainsFunc(cmd.Flags, func(flag cli.Flag) bool { return flag.Names()[0] == "case" }) {
			note += "; --case chooses one"
		}
		fmt.Fprintln(a.stderr, note)
	}
	settings, _, err := loadSettings(cmd, runDir, member)
	return settings, err
}

// wholeSettings are the settings apart from any case, and the cases that the config file has.
func (a *app) wholeSettings(cmd *cli.Command) (*config.Case, config.Matrix, error) {
	if usesDefaultFile(cmd) {
		fmt.Fprintln(a.stderr, "using the settings in", config.DefaultFile)
	}
	settings, matrix, err := loadSettings(cmd, "", rundir.Membership{})
	if err == nil {
		err = rundir.CheckCaseNames(matrix.Names)
	}
	if err == nil && slices.Contains([]string{"run", "compare"}, cmd.Name) && !cmd.Bool("dry-run") {
		_, err = rundir.RemoveOwn(settings.Output.Output) // the config file may name one that no flag does
	}
	return settings, matrix, err
}

func usesDefaultFile(cmd *cli.Command) bool {
	_, err := os.Stat(config.DefaultFile)
	return err == nil && cmd.String("config") == ""
}

// loadSettings gives the defaults, overridden in turn by the config file that lies here, by the policy
// of the run in runDir if there is one, by the config file that is named, and by the flags.
//
// A run that is resumed takes its config files as they now are, so there the stored policy comes before them. Only what
// flags gave it comes after.
func loadSettings(
	cmd *cli.Command, runDir string, member rundir.Membership,
) (settings *config.Case, matrix config.Matrix, err error) {
	settings = &config.Case{Settings: config.Defaults(), Name: member.Name, Among: member.Among}
	file := func(path string, given bool) func() error {
		return func() (err error) {
			if given {
				matrix, err = settings.Load(path)
			}
			return err
		}
	}
	stored := func(load func(path string) error) func() error {
		return func() error {
			if runDir == "" {
				return nil
			} else if err := load(rundir.PolicyFile(runDir)); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		}
	}
	local, named := file(config.DefaultFile, usesDefaultFile(cmd)), file(cmd.String("config"), cmd.String("config") != "")
	policy := stored(func(path string) error {
		// The file that lies here need not be the matrix's, and could loosen a case's policy unseen.
		if member.Among > 0 {
			settings.Gate = config.Defaults().Gate
		}
		return settings.Gate.Load(path)
	})
	layers := []func() error{local, policy, named}
	if cmd.Bool("resume") || cmd.Bool("again") {
		layers = []func() error{policy, local, named, stored(settings.KeepPolicyFlags)}
	}
	for _, apply := range append(layers, func() error { return settings.ApplyFlags(cmd) }) {
		if err := apply(); err != nil {
			return nil, matrix, err
		}
	}
	return settings, matrix, checkOutput(settings.Output)
}

func noArguments(cmd *cli.Command) error {
	if cmd.Args().Present() {
		return fmt.Errorf("`%s` takes flags only, and %q is none; "+
			"a true or false value needs an =, as in --follow=false", cmd.FullName(), cmd.Args().First())
	}
	return nil
}

func outDir(cmd *cli.Command) (string, error) {
	if cmd.String("out") == "" && !cmd.Bool("dry-run") {
		return "", errors.New("give --out, the folder to write to")
	}
	return cmd.String("out"), noArguments(cmd)
}

func (a *app) plan(cmd *cli.Command, settings *config.Case, forced bool, progress *progress) (capture.Plan, error) {
	plan, err := settings.Plan(forced)
	plan.Resume, plan.Progress = cmd.Bool("resume"), progress.update
	plan.ToolVersion, plan.Invocation = toolVersion(), a.args
	return plan, err
}

// judging is a job that knows only how to judge.
func judging(cmd *cli.Command, settings *config.Case) (job.Job, error) {
	policy, err := settings.Policy()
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
