package capture

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// session is one attempt at capturing some sides.
type session struct {
	plan  Plan
	build func(maxContext int, tokenize workload.Tokenizer) (workload.Set, error) // nil with a baseline
	// seen holds the servers, by their capture's folder, that an earlier attempt found to do less than it asked.
	seen    map[string]record.Server
	secrets []string // the credentials to keep out of logs and messages

	sides   []*side
	teacher *record.Capture // whose first run the teacher-forced views follow: the baseline, else the first side's

	requests []record.Request // nil until the workload is settled
	workload record.Workload
	schedule record.Schedule
	notes    []string
	// namedLevels says that the plan gave the concurrencies, and not a suite.
	namedLevels bool

	passesRemaining int
	warned          []string
}

func (s *session) run(ctx context.Context, targets []Target, undecided func() (bool, error)) (err error) {
	defer func() {
		for _, side := range s.sides {
			err = errors.Join(err, side.close())
		}
		if ctx.Err() != nil {
			err = ctx.Err()
		}
	}()
	if err := s.open(targets); err != nil {
		return err
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	if err := s.runLooks(ctx, undecided); err != nil {
		return err
	}
	if err := s.captureReference(ctx); err != nil {
		return err
	}
	return s.inquire(ctx)
}

// runLooks takes the plan's runs, and then more for as long as the caller is undecided.
func (s *session) runLooks(ctx context.Context, undecided func() (bool, error)) error {
	done := 0
	for look, runs := range looks(s.plan) {
		if runs > s.schedule.Runs && look > 0 {
			if undecided == nil {
				return nil
			}
			if more, err := undecided(); err != nil || !more {
				return err
			}
			s.schedule.Runs = runs
			if err := s.markComplete(false); err != nil {
				return err
			}
		}
		if err := s.takeTurns(ctx, s.turns(done+1, runs)); err != nil {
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

// open makes the sides, and refuses those whose stored captures were taken with other settings.
func (s *session) open(targets []Target) error {
	for _, target := range targets {
		side, err := newSide(s, target)
		if err != nil {
			return err
		}
		s.sides = append(s.sides, side)
	}
	if s.teacher == nil {
		s.teacher, s.schedule.Pairing = &s.sides[0].writer.Capture, s.pairing()
	}
	for _, side := range s.sides {
		if side.begun() {
			if err := side.checkSettings(); err != nil {
				return err
			}
			side.warnOfUnchecked()
			s.schedule.Runs = max(s.schedule.Runs, side.writer.Schedule.Runs) // runs may have been added
		}
	}
	return s.forgetInquiries()
}

// prepare does every check that needs no load, and leaves the workload settled.
func (s *session) prepare(ctx context.Context) error {
	for _, side := range s.sides {
		if err := errors.Join(side.checkLogs(), side.openMonitor(ctx)); err != nil {
			return err
		}
	}
	if s.plan.Starts > 0 && s.plan.Starts < s.plan.Runs && slices.ContainsFunc(s.sides, (*side).managed) {
		s.warnOnce("runs within one server start count as one sample of speed, " +
			"so fewer --starts give wider intervals, and one gives none")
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
	for _, side := range s.sides {
		if side.writer.Complete {
			s.warnOnce(side.target.Dir + " is complete already, so its stored runs are used " +
				"and none is timed again")
		}
	}
	return nil
}

// pairing is the mark shared by captures whose runs are interleaved. A capture taken alone has none.
func (s *session) pairing() string {
	switch first := s.sides[0]; {
	case len(s.sides) == 1:
		return ""
	case first.begun():
		return first.writer.Schedule.Pairing // a stock that was taken alone is continued as such
	}
	return rand.Text()
}

func (s *session) markComplete(complete bool) error {
	for _, side := range s.sides {
		side.writer.Complete, side.writer.Schedule.Runs = complete, s.schedule.Runs
		side.writer.Schedule.MayInquire = side.writer.Schedule.MayInquire || s.mayInquire()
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
