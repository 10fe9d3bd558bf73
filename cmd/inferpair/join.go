package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/rundir"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/report"
)

// join judges the cases in some folders of one matrix again, and gives the verdict on the whole.
func (a *app) join(cmd *cli.Command, dirs []string) error {
	if cmd.IsSet("reference") {
		return errors.New("--reference is of one model, so it goes with the folder of one case and not with a matrix")
	}
	whole, _, err := a.wholeSettings(cmd)
	if err != nil {
		return err
	}
	parts, err := loadParts(dirs)
	if _, policyErr := whole.Policy(); err != nil || policyErr != nil {
		return errors.Join(err, policyErr)
	}
	names, out := parts[0].Cases, cmd.String("out")
	chosen, leftOut, err := chooseCases(cmd, names)
	if err != nil {
		return err
	}
	outcome := matrixOutcome{output: whole.Output, Matrix: report.Matrix{LeftOut: leftOut}}
	warn := func(format string, args ...any) {
		outcome.Warnings = append(outcome.Warnings, fmt.Sprintf(format, args...))
	}
	var all, worsts []judgedCase
	for _, name := range chosen {
		member := rundir.Membership{Name: name, Among: len(names)}
		worst, found := unjudged(name, errors.New("it is in none of the folders")), 0
		for i, part := range parts {
			attempt, wasChosen := part.Chosen[name]
			if !wasChosen {
				continue
			}
			judged, err := a.judgeAttempt(cmd, filepath.Join(dirs[i], name), member, attempt)
			if err != nil {
				judged = unjudged(name, err)
			}
			all = append(all, judged)
			if found++; found == 1 || report.Worst(worst.Entry, judged.Entry) != report.Worst(worst.Entry) {
				worst = judged
			}
		}
		if found == 0 {
			warn("Case %s is missing: add the folder that it was run into.", name)
		} else if found > 1 {
			warn("Case %s is in %d of the folders, and its worst result counts.", name, found)
		}
		own, _, err := loadSettings(cmd, "", member)
		if err != nil {
			return err
		}
		outcome.add(worst, own.Output.Redact)
		worsts = append(worsts, worst)
	}
	if err := cmp.Or(checkOneBuild(all), checkLimitsApply(worsts)); err != nil {
		return err
	}
	if out != "" {
		if err := rundir.CheckReports(out); err != nil {
			return err
		}
	}
	for _, judged := range worsts {
		if err := judged.store(out); err != nil {
			return err
		}
	}
	outcome.reproduce = append(outcome.reproduce, record.CommandLine(a.args...))
	return a.concludeMatrix(outcome, out)
}

// checkLimitsApply refuses a limit that no case has the level or the tasks for. An unjudged case may have them.
func checkLimitsApply(cases []judgedCase) error {
	var results []*compare.Result
	for _, judged := range cases {
		if judged.Error != "" {
			return nil
		}
		results = append(results, judged.Result)
	}
	for _, judged := range cases {
		if err := judged.policy.CheckAgainst(results...); err != nil {
			return err
		}
	}
	return nil
}

// loadParts reads folders that must all be of one matrix.
func loadParts(dirs []string) (parts []rundir.Matrix, err error) {
	for _, dir := range dirs {
		if !rundir.IsMatrix(dir) {
			return nil, fmt.Errorf("%s is not the folder of a matrix, so it cannot be joined with one", dir)
		}
		part, err := rundir.LoadMatrix(dir)
		if err != nil {
			return nil, err
		}
		if parts = append(parts, part); part.Digest != parts[0].Digest || !slices.Equal(part.Cases, parts[0].Cases) {
			return nil, fmt.Errorf("%s and %s are of different matrices, since their config files differ; "+
				"run every part from the same one", dirs[0], dir)
		}
	}
	return parts, nil
}

// judgeAttempt judges the folder of a case by its stored policy, if it holds what the attempt left there.
func (a *app) judgeAttempt(
	cmd *cli.Command, dir string, member rundir.Membership, attempt rundir.Attempt,
) (judgedCase, error) {
	if err := attempt.Check(dir); err != nil {
		return judgedCase{}, err
	}
	settings, _, err := loadSettings(cmd, dir, member)
	if err != nil {
		return judgedCase{}, err
	}
	return a.judgeCase(cmd, settings, dir)
}
