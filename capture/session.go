package capture

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// session is one attempt at capturing some sides.
type session struct {
	plan  Plan
	build func(maxContext int, tokenize workload.Tokenizer) (workload.Set, error) // nil with a baseline
	// traffic builds the open-loop phases of a workload. It is nil with a baseline too.
	traffic func(own workload.Set, tokenize workload.Tokenizer) ([]workload.Set, error)
	// seen holds, by capture folder, the servers that an earlier attempt found to support less than its workload asked.
	seen    map[string]record.Server
	secrets []string // the credentials to keep out of logs and messages
	brief   bool     // it is one of a Keeper's many captures, which are not worth reading the server's files for

	sides   []*side
	teacher *record.Capture // whose first run the teacher-forced views follow: the baseline, else the first side's

	requests []record.Request // nil until the workload is settled
	workload record.Workload
	schedule record.Schedule
	notes    []string
	// namedLevels says that the plan gave the concurrencies, and not a suite.
	namedLevels bool

	design   design
	runsDone int // or in hand
	began    time.Time
	clock    *clock
	outlook  outlook
	warned   []string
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
	if err := s.weighFirstStart(ctx); err != nil {
		return err
	}
	if err = s.takeAll(ctx, undecided); err != nil && !errors.Is(err, errDecided) {
		return err
	}
	return s.finish(ctx, err != nil)
}

func (s *session) restAll(ctx context.Context) error {
	for _, side := range s.sides {
		if err := side.rest(ctx); err != nil {
			return err
		}
	}
	return nil
}

// finish stops the servers and marks the captures complete. If the last side was stopped early, it stays incomplete.
func (s *session) finish(ctx context.Context, stopped bool) error {
	if err := s.restAll(ctx); err != nil {
		return err
	}
	s.sides[len(s.sides)-1].writer.Stopped = stopped
	return s.store(s.runsDone == s.schedule.Runs)
}

// open makes the sides, locks their folders, and refuses those whose stored captures were taken with other settings.
func (s *session) open(targets []Target) error {
	for _, target := range targets {
		side, err := newSide(s, target)
		if err != nil {
			return err
		}
		if side.writer, err = record.NewWriter(target.Dir, s.plan.Resume); err != nil {
			return err
		}
		side.writer.Stopped, s.sides = false, append(s.sides, side)
	}
	if s.teacher == nil {
		s.teacher, s.schedule.Pairing = &s.sides[0].writer.Capture, s.pairing()
	}
	s.openDesign()
	for _, side := range s.sides {
		if side.begun() {
			if err := side.checkSettings(); err != nil {
				return err
			}
			side.warnOfUnchecked()
			s.schedule.Runs = max(s.schedule.Runs, side.writer.Schedule.Runs) // runs may have been added
		}
	}
	return s.forgetDoubts()
}

// prepare does every check that needs no load, and leaves the workload settled.
func (s *session) prepare(ctx context.Context) error {
	for _, side := range s.sides {
		if err := errors.Join(side.checkLogs(), side.openMonitor(ctx)); err != nil {
			return err
		}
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
	s.warnOfThinBaseline()
	if err := s.confirmBuilds(ctx); err != nil {
		return err
	}
	for _, side := range s.sides {
		if side.recall(); side.writer.Complete && !s.spendsBudget() {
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

// store saves the schedule with each capture that has been begun. One is complete only while its server is down, since
// its log is checked when that has stopped.
func (s *session) store(complete bool) error {
	for _, side := range s.sides {
		writer, stored := side.writer, &side.writer.Schedule
		if writer.ID == "" {
			continue
		}
		writer.Complete = complete && side.process == nil && !writer.Stopped
		stored.Runs, stored.Looks, stored.Economical = s.schedule.Runs, s.schedule.Looks, s.schedule.Economical
		stored.SelfCheck = stored.SelfCheck || s.plan.SelfCheck
		if err := writer.Save(); err != nil {
			return storageError(err)
		}
	}
	return nil
}

func (s *session) report(progress Progress) {
	if s.plan.Progress == nil {
		return
	}
	toCome := 1.0
	if progress.Requests > 0 {
		toCome -= float64(progress.Done) / float64(progress.Requests)
	}
	progress.PassesRemaining, progress.Left = s.outlook.planned.passes, s.timeLeft(toCome)
	s.plan.Progress(progress)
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
