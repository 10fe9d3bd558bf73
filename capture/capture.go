package capture

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/inferpair/inferpair/capture/internal/wire"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// session is one invocation's work on one or two sides.
type session struct {
	plan  Plan
	sides []*side // stock first
	// known are servers whose abilities limit the workload besides those that are up.
	known []record.Server

	built    *workload.Set
	requests []record.Request // nil until the workload is settled
	workload record.Workload
	schedule record.Schedule
	notes    []string

	reference       *record.Capture // whose first run the teacher-forced views follow
	passesRemaining int
	warned          []string
}

// One captures a single server.
func One(ctx context.Context, plan Plan, target Target) error {
	return (&session{plan: plan}).run(ctx, nil, target)
}

// Pair captures two servers in ABBA order, never loading both at once. While the plan allows
// more runs, undecided is asked whether the captures so far, both complete, call for them.
func Pair(ctx context.Context, plan Plan, stock, patched Target, undecided func() (bool, error)) error {
	err := (&session{plan: plan}).run(ctx, undecided, stock, patched)
	// A managed patched server is first seen after stock's first start. If it can do less than
	// stock, that start is taken again with a workload that suits both.
	var lesser *lesserServerError
	if !errors.As(err, &lesser) || plan.Resume || stock.Command == "" && patched.Command == "" {
		return err
	}
	for _, name := range []string{"manifest.json", "runs"} {
		if err := os.RemoveAll(filepath.Join(stock.Dir, name)); err != nil {
			return err
		}
	}
	again := &session{plan: plan, known: []record.Server{lesser.server}}
	again.report(Progress{Warning: lesser.lack + "; starting over with a workload that both servers support"})
	return again.run(ctx, undecided, stock, patched)
}

// Probe finds out what a server is and supports. It starts nothing.
func Probe(ctx context.Context, plan Plan, target Target) (record.Server, error) {
	client, err := newClient(plan, target, commandSecrets(target.Command))
	if err != nil {
		return record.Server{}, err
	}
	return client.Probe(ctx, plan.TopLogprobs)
}

// Address is the host and port of a server's URL, in one spelling for this machine's loopback.
func Address(url string) (string, error) {
	client, err := wire.New(wire.Options{URL: url})
	if err != nil {
		return "", err
	}
	return canonicalAddress(client), nil
}

func (s *session) run(ctx context.Context, undecided func() (bool, error), targets ...Target) (err error) {
	if err := s.plan.validate(); err != nil {
		return err
	}
	defer func() {
		for _, side := range s.sides {
			err = errors.Join(err, side.close())
		}
		if ctx.Err() != nil {
			err = ctx.Err()
		}
	}()
	if err := s.prepare(ctx, targets); err != nil {
		return err
	}
	done := 0
	for look, runs := range looks(s.plan) {
		if runs > s.schedule.Runs && look > 0 {
			if more, err := undecided(); err != nil || !more {
				return err
			}
			s.schedule.Runs = runs
			if err := s.markComplete(false); err != nil {
				return err
			}
		}
		if err := s.runRounds(ctx, done+1, runs); err != nil {
			return err
		}
		done = runs
		if runs == s.schedule.Runs {
			if err := s.markComplete(true); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepare does every check that needs no load, and leaves the workload settled.
func (s *session) prepare(ctx context.Context, targets []Target) error {
	if s.plan.Baseline != "" {
		if err := s.adoptBaseline(); err != nil {
			return err
		}
		if err := checkBaselineLogs(s.reference, targets[0].LogMustMatch); err != nil {
			return err
		}
	} else {
		set, err := workload.Build(s.sourceFor(nil), nil)
		if err != nil {
			return err
		}
		if source := s.plan.Source; len(source.Suites)+len(source.PromptTokens) == 0 {
			s.built = &set // no server can change it, and a pipe can be read only once
		}
	}
	var secrets []string
	for _, target := range targets {
		secrets = append(secrets, commandSecrets(target.Command+"\n"+target.StopCommand)...)
	}
	for _, target := range targets {
		side, err := newSide(ctx, s, target, secrets)
		if side != nil {
			s.sides = append(s.sides, side)
		}
		if err != nil {
			return err
		}
	}
	if starts := s.plan.Starts; starts > 0 && starts < s.plan.Runs && slices.ContainsFunc(s.sides, (*side).managed) {
		s.warnOnce("runs within one server start count as one sample of speed, so fewer --starts give wider intervals, and one gives none")
	}
	if s.reference == nil {
		s.reference = &s.sides[0].writer.Capture
	}
	for _, side := range s.sides {
		if !side.managed() {
			if err := side.probe(ctx); err != nil {
				return err
			}
		}
	}
	if s.requests == nil {
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	for _, side := range s.sides {
		if side.server != nil {
			if err := side.admit(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) adoptBaseline() error {
	baseline, err := record.Open(s.plan.Baseline)
	if err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	if !baseline.Complete {
		return fmt.Errorf("the baseline %s is incomplete; finish it with --resume first", baseline.Dir)
	}
	if s.requests, err = baseline.ReadRequests(); err != nil {
		return err
	}
	s.reference, s.workload = baseline, baseline.Workload
	stored := baseline.Schedule
	s.plan.Runs, s.plan.MaxRuns, s.plan.Starts = stored.Runs, 0, min(s.plan.Starts, stored.Runs)
	s.plan.TopLogprobs = s.workload.TopLogprobs
	// Scored positions are compared with stock's scored ones, so there must be some.
	s.plan.PromptScoring = s.plan.PromptScoring && slices.Contains(stored.Forced, record.Scored)
	s.schedule = record.Schedule{
		Levels: stored.Levels, Runs: stored.Runs, Looks: 1, Warmup: stored.Warmup, Wave: stored.Wave,
		TimingLogprobs: stored.TimingLogprobs,
	}
	return validateLevels(stored.Levels)
}

// pairing is the mark that two interleaved captures share.
func (s *session) pairing() string {
	if len(s.sides) < 2 {
		return ""
	}
	if stored := s.sides[0].writer.Schedule.Pairing; stored != "" {
		return stored
	}
	return rand.Text()
}

func (s *session) markComplete(complete bool) error {
	for _, side := range s.sides {
		side.writer.Complete, side.writer.Schedule.Runs = complete, s.schedule.Runs
		if err := side.writer.Save(); err != nil {
			return storageError(err)
		}
	}
	return nil
}

func (s *session) report(progress Progress) {
	if s.plan.Progress != nil {
		progress.PassesRemaining = s.passesRemaining
		s.plan.Progress(progress)
	}
}

func (s *session) warnOnce(warning string) {
	if !slices.Contains(s.warned, warning) {
		s.warned = append(s.warned, warning)
		s.report(Progress{Warning: warning})
	}
}

func storageError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write the capture: %w; finished runs are kept, and --resume continues from them", err)
}
