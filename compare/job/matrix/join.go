package matrix

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

// Parts are the folders into which the cases of one matrix were run.
type Parts struct {
	Names []string // of all the matrix's cases

	dirs   []string
	stored []rundir.Matrix
}

// Load reads folders that must all be of one matrix.
func Load(dirs []string) (parts Parts, err error) {
	for _, dir := range dirs {
		if !rundir.IsMatrix(dir) {
			return parts, fmt.Errorf("%s is not the folder of a matrix, so it cannot be joined with one", dir)
		}
		part, err := rundir.LoadMatrix(dir)
		if err != nil {
			return parts, err
		}
		parts = Parts{part.Cases, dirs, append(parts.stored, part)}
		if first := parts.stored[0]; part.Digest != first.Digest || !slices.Equal(part.Cases, first.Cases) {
			return parts, fmt.Errorf("%s and %s are of different matrices, since their config files differ; "+
				"run every part from the same one", dirs[0], dir)
		}
	}
	return parts, nil
}

// Join judges some cases again, and gives the worst outcome of each. JobFor says how the case in a folder is judged.
func (p Parts) Join(
	names []string, jobFor func(name, dir string) (job.Job, error),
) (worsts []Outcome, warnings []string, err error) {
	var all []Outcome
	for _, name := range names {
		worst, found := unjudged(name, errors.New("it is in none of the folders")), 0
		for i, part := range p.stored {
			attempt, wasChosen := part.Chosen[name]
			if !wasChosen {
				continue
			}
			outcome, err := judge(name, p.dirs[i], attempt, jobFor)
			if err != nil {
				outcome = unjudged(name, err)
			}
			all = append(all, outcome)
			if found++; found == 1 || report.Worst(worst.Entry, outcome.Entry) != report.Worst(worst.Entry) {
				worst = outcome
			}
		}
		if worsts = append(worsts, worst); found == 0 {
			warnings = append(warnings, fmt.Sprintf("Case %s is missing: add the folder that it was run into.", name))
		} else if found > 1 {
			warnings = append(warnings,
				fmt.Sprintf("Case %s is in %d of the folders, and its worst result counts.", name, found))
		}
	}
	return worsts, warnings, cmp.Or(checkOneBuild(all), checkLimitsApply(worsts))
}

// judge reads only the captures inside the case's folder, whatever others that names, and only if they are those that
// the attempt left there.
func judge(
	name, folder string, attempt rundir.Attempt, jobFor func(name, dir string) (job.Job, error),
) (outcome Outcome, err error) {
	dir := filepath.Join(folder, name)
	if err := attempt.Check(dir); err != nil {
		return outcome, err
	}
	work, err := jobFor(name, dir)
	if err != nil {
		return outcome, err
	}
	work.Policy.Joined = true
	outcome.Name, outcome.policy, outcome.Folder = name, work.Policy, folder
	outcome.Variant, err = rundir.OwnCaptures(dir).Judge(work)
	return outcome, err
}

// checkLimitsApply refuses a limit that no case has the level or the tasks for. An unjudged case may have them.
func checkLimitsApply(cases []Outcome) error {
	var results []*result.Result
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
