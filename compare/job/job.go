// Package job is the way to run the whole of inferpair from a program: it captures two servers, compares the
// captures and judges the patch. Package report renders the outcome.
package job

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/report"
)

// Job captures two servers and judges them. Start from New, and change what you need.
type Job struct {
	Plan           capture.Plan
	Stock, Patched capture.Target
	// Reference is a more precise server, if its URL is set. Judge uses the capture in its Dir, if there is one.
	Reference capture.Target
	Options   compare.Options
	Policy    gate.Policy
}

// New is the job that `inferpair run` does when it is given nothing but two URLs and a folder.
// The captures go into that folder as "stock" and "patched", where the command can read them.
// Unlike the command, it takes its four runs and starts whatever they cost, until Plan.Economy is set.
func New(stockURL, patchedURL, dir string) Job {
	target := func(role record.Role, url string) capture.Target {
		return capture.Target{Label: string(role), URL: url, Dir: filepath.Join(dir, string(role))}
	}
	return Job{
		Stock: target(record.Stock, stockURL), Patched: target(record.Patched, patchedURL),
		Reference: target(record.Reference, ""),
		Plan: capture.Plan{
			Source: workload.Source{MaxTokens: 128, Seed: 1, Supplements: true}, TopLogprobs: 10, Runs: 4, Warmup: 2,
			Follow: true, FollowBudget: 16, PromptScoring: true, RoundingProbe: true, ExtraPrompts: 128,
			Behaviour: true, Timeout: 10 * time.Minute, StartTimeout: 10 * time.Minute,
		},
	}
}

// Run captures both sides and judges them. A patched server that dies under load is a verdict, not an error.
// What can be known to be wrong beforehand is an error, or a warning to Plan.Progress, before any server is started.
func (j Job) Run(ctx context.Context) (report.Variant, error) {
	plan, err := j.plan()
	if err != nil {
		return report.Variant{}, err
	}
	var judge rememberingJudge
	plan.Doubts = func() ([]record.Doubt, error) {
		outcome, err := judge.judge(j)
		if err != nil {
			return nil, err
		}
		return outcome.Verdict.Doubts, nil
	}
	if plan.Economy != nil {
		plan.Economy.Assess = func() (capture.Standing, error) { return standing(judge.judge(j)) }
	}
	err = capture.Pair(ctx, plan, j.Stock, j.Patched, func() (bool, error) {
		outcome, err := judge.judge(j)
		return err == nil && outcome.Verdict.WantsRuns, err
	})
	var crash *capture.CrashError
	if err != nil && (!errors.As(err, &crash) || crash.Dir != j.Patched.Dir) {
		return report.Variant{}, err
	}
	return judge.judge(j)
}

// Preview says what Run would take, as capture.Preview does.
func (j Job) Preview(ctx context.Context) ([]capture.Course, error) {
	plan, err := j.plan()
	if err != nil {
		return nil, err
	}
	return capture.Preview(ctx, plan, j.Stock, j.Patched)
}

// plan completes the job's plan from the rest of it.
func (j Job) plan() (capture.Plan, error) {
	plan := j.Plan
	plan.Review, plan.SelfCheck = j.review, j.Options.SelfCheck
	if j.Reference.URL != "" {
		plan.Reference = &j.Reference
	}
	if plan.Economy != nil {
		plan.Economy = new(*plan.Economy)
		plan.Economy.NumericsOnly, plan.Economy.ProveSpeed = j.Policy.IgnoreSpeed, j.Policy.LimitsSpeed()
	}
	return plan, j.checkServers()
}

// Judge compares and judges the captures that are stored in Stock.Dir and Patched.Dir. It needs no server.
func (j Job) Judge() (report.Variant, error) { return new(rememberingJudge).judge(j) }

// Assess is what Judge makes of captures that are still being taken, for a capture.Economy.
func (j Job) Assess() (capture.Standing, error) { return standing(j.Judge()) }
