package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/server/checkout"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/locate"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
)

// openTrees lays out the sides that --git names. They are nil without it, and must otherwise be closed.
func openTrees(ctx context.Context, cmd *cli.Command, source config.Source, say func(string)) (*checkout.Pair, error) {
	if source.Git == "" {
		if source.Build != "" {
			return nil, errors.New("--build needs --git, which says what to build")
		}
		return nil, nil
	}
	trees, err := checkout.Find(ctx, source.Git, source.Build)
	if err != nil || cmd.Bool("dry-run") {
		return trees, err
	}
	if trees.IsBehind(ctx) {
		say(fmt.Sprintf("warning: %s has commits that the patched side lacks, so undoing them counts as part of the "+
			"patch; %[1]s... with three dots starts where the two parted", trees.Stock.Ref))
	}
	return trees, trees.Place(ctx, isInferpairs)
}

// isInferpairs reports whether a file is the config file, comes from a run or lies in the cache.
func isInferpairs(path string) bool {
	cache, _ := checkout.Cache() // the trees were found in it
	return filepath.Base(path) == config.DefaultFile || record.Within(cache, path) || rundir.Wrote(path)
}

// buildFor readies the trees, which may be nil, for a job that has been checked.
func buildFor(ctx context.Context, trees *checkout.Pair, say func(string), work job.Job) error {
	if trees == nil {
		return nil
	} else if err := trees.Build(ctx, say); err != nil {
		return err
	}
	return trees.Lend(work.Stock.Command, work.Patched.Command)
}

// runBuilt builds both sides and runs the job on them, with stock's kept capture if that still holds.
func runBuilt(
	ctx context.Context, trees *checkout.Pair, work job.Job, settings *config.Case, dir string, say func(string),
) (outcome report.Variant, err error) {
	if err := cmp.Or(work.Check(), rundir.CheckRun(dir, work.Reference.URL != "")); err != nil {
		return outcome, err
	}
	defer func() {
		say(fmt.Sprintf("kept for the next run: %s in %s; `inferpair cache --clear` removes it",
			humanize.Bytes(checkout.Size(trees.Dir)), trees.Dir))
	}()
	if err := buildFor(ctx, trees, say, work); err != nil {
		return outcome, err
	}
	stored, err := record.Open(work.Stock.Dir)
	if err == nil && work.Plan.Resume && stored.Complete && !stored.TakenHere() {
		work.Plan.Baseline = cmp.Or(work.Plan.Baseline, stored.Dir) // the interrupted run had the kept capture
	}
	if err == nil || work.Plan.Baseline != "" { // so stock's answers are not this run's to choose, or to vouch for
		return rundir.Run(ctx, work, dir, settings.StoredPolicy())
	}
	shelf, err := trees.Shelf(ctx, work.Stock, settings.StockDigest())
	if err != nil {
		return outcome, err
	}
	if work.Plan.Baseline, work.Plan.Keep = shelf.Capture(), true; work.Plan.Baseline != "" {
		say("stock: nothing has changed since its last capture, so it is started only to settle a doubt")
	}
	outcome, err = rundir.Run(ctx, work, dir, settings.StoredPolicy())
	if stock, _ := record.Open(work.Stock.Dir); err == nil && stock != nil && stock.Complete {
		if err := shelf.Keep(stock); err != nil {
			say("note: stock's capture is not kept: " + err.Error())
		}
	}
	return outcome, err
}

// searchInTrees has locate use the builds of a run with --git, which are held until it closes them. The script that it
// leaves builds the checkout anew, and so follows the user's repairs.
func searchInTrees(search *locate.Search, stock, patched *record.Source) (io.Closer, error) {
	for target, source := range map[*server.Target]*record.Source{&search.Job.Stock: stock, &search.Job.Patched: patched} {
		target.Command = record.CommandLine("cd", source.Dir) + " || exit\n" + target.Command
	}
	search.From = patched.From
	search.Args = append(search.Args, "--git", stock.Commit+".."+patched.Ref, "--build", patched.Build)
	return checkout.Hold(stock, patched)
}
