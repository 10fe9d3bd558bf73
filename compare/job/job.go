// Package job is the way to run the whole of inferpair from a program: it captures two servers, compares the
// captures and judges the patch. Package report renders the outcome.
//
// Which passes are taken, and when, is decided by the pure function next, from a table of stages. One loop does the
// steps that it gives, and a dry run rehearses the same steps without a server.
package job

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/report"
)

// Job captures two servers and judges them. Start from New, and change what you need.
type Job struct {
	Plan           capture.Plan
	Stock, Patched server.Target
	// Reference is a more precise server, if its URL is set. Judge uses the capture in its Dir, if there is one.
	Reference server.Target
	Options   compare.Options
	Policy    gate.Policy
}

// New is the job that `inferpair run` does when it is given nothing but two URLs and a folder.
// The captures go into that folder as "stock" and "patched", where the command can read them.
// Unlike the command, it takes its four runs and starts whatever they cost, until Plan.Economy is set.
func New(stockURL, patchedURL, dir string) Job {
	target := func(role record.Role, url string) server.Target {
		return server.Target{Label: string(role), URL: url, Dir: filepath.Join(dir, string(role))}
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
// With Plan.Baseline or Plan.Again, stock's answers come from a capture, and Stock.URL may be empty.
// What can be known to be wrong beforehand is an error, or a warning to Plan.Progress, before any server is started.
func (j Job) Run(ctx context.Context) (report.Variant, error) {
	var judge rememberingJudge
	loop, draft, err := j.pair()
	if err == nil {
		err = j.reachReference(ctx)
	}
	if err == nil {
		loop.judge = func() (standing, error) { return standingOf(judge.judge(j)) }
		err = loop.run(ctx, draft)
	}
	if crash, crashed := errors.AsType[*capture.CrashError](err); err != nil && (!crashed || crash.Dir != j.Patched.Dir) {
		return report.Variant{}, err
	}
	return judge.judge(j)
}

// Check finds what is wrong with the job, as far as that needs no server.
func (j Job) Check() error {
	j.Plan.Progress = nil
	if _, err := j.Preview(offline()); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// offline is a context under which no request leaves.
func offline() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// Preview says what Run would take, short of what doubt or a budget may add. It starts nothing and writes nothing.
// A server that is running is probed, and any other is taken to be one that can be forced.
func (j Job) Preview(ctx context.Context) ([]Course, error) {
	loop, draft, err := j.pair()
	if err != nil {
		return nil, err
	}
	return loop.preview(ctx, draft)
}

// pair readies the loop for both sides.
func (j Job) pair() (*loop, *capture.Draft, error) {
	var failedBefore []record.PassKey
	if j.Plan.Again {
		if stock, err := record.Open(j.Stock.Dir); err == nil && len(stock.Passes) > 0 && j.Plan.Baseline == "" {
			j.Plan.Baseline = j.Stock.Dir
		}
		if earlier, err := j.Judge(); err == nil { // otherwise nothing is known of the last build
			failedBefore = failedPasses(earlier)
		}
	}
	if err := j.checkServers(); err != nil {
		return nil, nil, err
	}
	j.Stock.Role, j.Patched.Role, j.Reference.Role = record.Stock, record.Patched, record.Reference
	l := &loop{plan: j.Plan, policy: j.Policy, failedBefore: failedBefore}
	if l.plan.SelfCheck = j.Options.SelfCheck; j.Reference.URL != "" {
		l.reference = &j.Reference
	}
	draft, err := l.draft(j.Stock, j.Patched)
	if err != nil {
		return nil, nil, err
	}
	return l, draft, j.review(draft)
}

// Capture takes one server alone, in place of the job's own. One whose role is record.Reference only scores the tokens
// of the plan's baseline. The policy says only whether speed matters, and how much.
func (j Job) Capture(ctx context.Context, target server.Target) error {
	loop := j.alone(target)
	draft, err := loop.draft(target)
	if err != nil {
		return err
	}
	return loop.run(ctx, draft)
}

// PreviewCapture is to Capture what Preview is to Run.
func (j Job) PreviewCapture(ctx context.Context, target server.Target) ([]Course, error) {
	loop := j.alone(target)
	draft, err := loop.draft(target)
	if err != nil {
		return nil, err
	}
	return loop.preview(ctx, draft)
}

func (j Job) alone(target server.Target) *loop {
	j.Plan.MaxRuns = 0
	j.Stock.Dir, j.Patched.Dir, j.Reference.Dir = j.Plan.Baseline, target.Dir, ""
	return &loop{plan: j.Plan, policy: j.Policy, judge: func() (verdict standing, _ error) {
		if j.Plan.Baseline != "" {
			verdict, _ = standingOf(j.Judge()) // whatever keeps the two from being compared is for `compare` to say
		}
		return verdict, nil
	}}
}

// Judge compares and judges the captures that are stored in Stock.Dir and Patched.Dir. It needs no server.
func (j Job) Judge() (report.Variant, error) { return new(rememberingJudge).judge(j) }
