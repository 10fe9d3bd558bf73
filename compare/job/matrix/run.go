// Package matrix runs several comparisons of one patch, each into a folder of its own, and gives them one verdict.
package matrix

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

// Matrix is the cases that are to be run into one folder.
type Matrix struct {
	Dir    string
	Digest string   // of the config file
	Names  []string // of all its cases, whether or not they are run here
	Cases  []Case
	// Settings has the digest of each case's settings. Only a case whose digest is unchanged counts as finished.
	Settings map[string]string
	Budget   time.Duration // for all the cases; 0 is no limit
	Resume   bool
}

// Case is one comparison.
type Case struct {
	Name   string
	Job    job.Job // with an Economy, and with its captures in the case's folder
	Policy []byte  // as it is to be stored
	// Arguments are the command lines that describe its servers. What is private in them is kept out of its error.
	Arguments [][]string
}

// Outcome is how a case ended.
type Outcome struct {
	report.Entry
	policy gate.Policy
	Folder string // of the part of the matrix that it was run in
}

func unjudged(name string, why error) Outcome {
	return Outcome{Entry: report.Entry{Name: name, Error: why.Error()}}
}

// Run runs the cases in turn, and hands each to ended with its error, if it has one. Such a case is only unjudged, and
// the others are still run.
func (m Matrix) Run(ctx context.Context, ended func(index int, outcome Outcome, err error)) error {
	began, stored := time.Now(), rundir.Matrix{Digest: m.Digest, Cases: m.Names}
	if err := stored.Begin(m.Dir, m.Resume, m.Settings); err != nil {
		return err
	}
	toRun, earlier := 0, maps.Clone(stored.Chosen)
	for _, each := range m.Cases {
		if !m.isFinished(each, earlier[each.Name]) {
			toRun, stored.Chosen[each.Name] = toRun+1, rundir.Attempt{}
		}
	}
	if err := stored.Save(m.Dir); err != nil {
		return err
	}
	var outcomes []Outcome
	for i, each := range m.Cases {
		// A finished case is resumed like any other, since only its servers can show that they are still the same
		// builds. It is given no time to add runs in.
		economy := *each.Job.Plan.Economy
		if each.Job.Plan.Economy = &economy; stored.Chosen[each.Name].Status != "" {
			economy.Budget = min(economy.Budget, usedUp)
		} else {
			economy.Budget, toRun = budgetShare(m.Budget, economy.Budget, time.Since(began), toRun), toRun-1
		}
		outcome, attempt, err := m.runCase(ctx, each)
		if err != nil && ctx.Err() == nil {
			outcome = unjudged(each.Name, each.public(err))
			attempt = rundir.Attempt{Error: outcome.Error}
		}
		if err != nil && earlier[each.Name].Check(m.dirOf(each)) == nil {
			attempt = earlier[each.Name] // a resume that is refused or interrupted loses no finished case
		}
		stored.Chosen[each.Name] = attempt
		if err := cmp.Or(stored.Save(m.Dir), ctx.Err()); err != nil {
			return err
		}
		ended(i, outcome, err)
		outcomes = append(outcomes, outcome)
	}
	return checkOneBuild(outcomes)
}

func (m Matrix) dirOf(c Case) string { return filepath.Join(m.Dir, c.Name) }

// isFinished says that an earlier attempt took a case to its end with these very settings, and that no budget left it
// in doubt.
func (m Matrix) isFinished(c Case, earlier rundir.Attempt) bool {
	mayGain := earlier.Doubtful && c.Job.Plan.Economy.Budget > 0
	return !mayGain && earlier.Settings != "" && earlier.Settings == m.Settings[c.Name] &&
		earlier.Check(m.dirOf(c)) == nil
}

// usedUp is a budget of which nothing is left. One of 0 would be no limit.
const usedUp = time.Nanosecond

// budgetShare is the next case's budget: an equal share of what is left of the whole's, and no more than its own.
func budgetShare(whole, own, spent time.Duration, casesToRun int) time.Duration {
	if whole == 0 {
		return own
	}
	return max(usedUp, min(cmp.Or(own, whole), (whole-spent)/time.Duration(casesToRun)))
}

// runCase is an ordinary run, into a folder that knows its matrix.
func (m Matrix) runCase(ctx context.Context, c Case) (outcome Outcome, attempt rundir.Attempt, err error) {
	dir := m.dirOf(c)
	if _, err := rundir.RemoveReports(dir); err != nil {
		return outcome, attempt, err
	}
	if err := (rundir.Membership{Name: c.Name, Among: len(m.Names)}).Save(dir); err != nil {
		return outcome, attempt, err
	}
	if outcome.Variant, err = rundir.Run(ctx, c.Job, dir, c.Policy); err != nil {
		return outcome, attempt, err
	}
	outcome.Name, outcome.policy, outcome.Folder = c.Name, c.Job.Policy, m.Dir
	verdict := outcome.Verdict
	attempt.Status, attempt.Settings = verdict.Status, m.Settings[c.Name]
	attempt.Doubtful = verdict.Status == result.Inconclusive && (verdict.WantsRuns || len(verdict.Doubts) > 0)
	attempt.Captures, err = rundir.OwnCaptures(dir).IDs()
	return outcome, attempt, err
}

// public makes an error, which may quote a server's log, fit for a report.
func (c Case) public(err error) error {
	var screen record.Screen
	for _, arguments := range c.Arguments {
		screen.Arguments(arguments)
	}
	return errors.New(screen.Echoes()(err.Error()))
}
