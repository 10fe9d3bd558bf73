package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
)

// history judges each capture against the first, so that losses too small to fail one release add up.
func (a *app) history(cmd *cli.Command, settings *config.Case, judge job.Job, dirs []string) error {
	if len(dirs) < 2 {
		return errors.New("--history takes the baseline's capture, and then each release's in order")
	}
	captures, labels := make([]*record.Capture, len(dirs)), map[string]int{}
	for i, dir := range dirs {
		var err error
		if captures[i], err = record.Open(dir); errors.Is(err, record.ErrNoCapture) {
			return fmt.Errorf("%w; --history takes captures, such as the stock/ or patched/ of a run", err)
		} else if err != nil {
			return err
		}
		labels[captures[i].Label]++
	}
	entries := make([]report.Entry, len(dirs))
	for i, capture := range captures {
		if entries[i] = (report.Entry{Name: capture.Label, Created: capture.Created}); labels[capture.Label] > 1 {
			entries[i].Name = filepath.Clean(dirs[i])
		}
	}
	history := report.History{Baseline: entries[0], Releases: entries[1:]}
	judge.Policy.Cases = 0 // the releases are no matrix, even if --case gave their policy
	var unfollowed []string
	var outcomes []report.Variant
	for i := range history.Releases {
		release, capture := &history.Releases[i], captures[i+1]
		judge.Stock.Dir, judge.Patched.Dir = dirs[0], capture.Dir
		var err error
		if release.Variant, err = judge.Judge(); err != nil {
			return fmt.Errorf("release %s: %w", release.Name, err)
		}
		if outcomes = append(outcomes, release.Variant); release.Name != history.Baseline.Name {
			release.Result.Stock.Label, release.Result.Patched.Label = history.Baseline.Name, release.Name
		}
		if capture.Schedule.Baseline != captures[0].ID && !release.Result.TextOnly {
			unfollowed = append(unfollowed, release.Name)
		}
	}
	if len(unfollowed) > 0 {
		history.Warnings = append(history.Warnings, fmt.Sprintf("Not captured with --baseline %s: %s. Their answers "+
			"are compared only up to the first token that differs from the baseline's, so their KL rests on fewer "+
			"positions and can miss a drift.", dirs[0], strings.Join(unfollowed, ", ")))
	}
	if !slices.IsSortedFunc(history.Releases, func(x, y report.Entry) int { return x.Created.Compare(y.Created) }) {
		history.Warnings = append(history.Warnings, "The releases are in the order given, which is not that of "+
			"their captures' dates. A shell's * puts v10 before v2.")
	}
	options := a.reportOptions(settings, history.Releases[0].Result)
	options.Reproduce = rundir.Reproduce(append(settings.Gate.Args(), "--history"), outcomes...)
	return a.concludeSeveral(settings.Output, report.Worst(history.Releases...), cmd.String("out"),
		func(w io.Writer, format report.Format) error { return report.WriteHistory(w, format, history, options) })
}
