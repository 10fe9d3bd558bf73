// Package job drives capture, compare and gate together.
package job

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/report"
)

// Judging says how two captures are compared and judged.
type Judging struct {
	Options compare.Options
	Policy  gate.Policy
}

// Job captures two servers and judges them.
type Job struct {
	Plan           capture.Plan
	Stock, Patched capture.Target
	Judging
}

// Sides are the folders of a run's two captures.
func Sides(dir string) (stock, patched string) {
	return filepath.Join(dir, "stock"), filepath.Join(dir, "patched")
}

// PolicyFile is where a run keeps its policy, for later commands on that folder.
func PolicyFile(dir string) string { return filepath.Join(dir, "gate.toml") }

// Run captures both sides and judges them. A patched server that dies under load is a verdict, not an error.
func (j Job) Run(ctx context.Context) (report.Variant, error) {
	if err := j.check(); err != nil {
		return report.Variant{}, err
	}
	err := capture.Pair(ctx, j.Plan, j.Stock, j.Patched, func() (bool, error) {
		outcome, err := j.Captures(j.Stock.Dir, j.Patched.Dir)
		return err == nil && outcome.Verdict.WantsRuns, err
	})
	var crash *capture.CrashError
	if err != nil && (!errors.As(err, &crash) || crash.Dir != j.Patched.Dir) {
		return report.Variant{}, err
	}
	return j.Captures(j.Stock.Dir, j.Patched.Dir)
}

func (j Job) check() error {
	if j.Stock.URL == "" || j.Patched.URL == "" {
		return errors.New("give both servers' URLs, with --stock and --patched or in the config file")
	}
	if len(j.Plan.Levels) > 0 {
		if err := j.Policy.CheckLevels(j.Plan.Levels); err != nil {
			return err
		}
	}
	stock, stockErr := identity(j.Stock)
	patched, patchedErr := identity(j.Patched)
	if stock.Model == "" || patched.Model == "" {
		stock.Model, patched.Model = "", "" // the model that is found may be the one that is named
	}
	switch {
	case stockErr != nil:
		return fmt.Errorf("--stock: %w", stockErr)
	case patchedErr != nil:
		return fmt.Errorf("--patched: %w", patchedErr)
	case reflect.DeepEqual(stock, patched) && !j.Options.SelfCheck:
		return errors.New("both sides are the same server, so a patch that never loaded would look perfect; " +
			"give another URL or command, or add --self-check to compare a server with itself")
	}
	return nil
}

// identity is the part of a target that decides what answers it.
func identity(target capture.Target) (capture.Target, error) {
	address, err := capture.Address(target.URL)
	return capture.Target{URL: address, Command: target.Command, Model: target.Model, Headers: target.Headers, ExtraBody: target.ExtraBody}, err
}

// Captures compares and judges two stored captures.
func (j Judging) Captures(stockDir, patchedDir string) (report.Variant, error) {
	stock, err := record.Open(stockDir)
	if err != nil {
		return report.Variant{}, err
	}
	patched, err := record.Open(patchedDir)
	if err != nil {
		return report.Variant{}, err
	}
	return j.Judge(compare.Captures(stock, patched, j.Options))
}

// Judge judges a result, unless obtaining it failed.
func (j Judging) Judge(result *compare.Result, err error) (report.Variant, error) {
	if err != nil {
		return report.Variant{}, err
	}
	verdict, err := gate.Judge(result, j.Policy)
	return report.Variant{Result: result, Verdict: verdict}, err
}
