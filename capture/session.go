package capture

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// Session is one attempt at a draft's captures.
type Session struct {
	*Draft
	Sides []*Side
	// Schedule is what the sides' schedules share. Its Runs, Looks and Economical are the caller's to set.
	Schedule record.Schedule

	stock *record.Capture // whose first run has the scripts: the baseline, else the first side's
	settled
}

func (d *Draft) newSession() *Session {
	plan := d.Plan
	s := &Session{Draft: d, stock: d.baseline, Schedule: record.Schedule{
		Levels: plan.Levels, Warmup: plan.Warmup, Wave: plan.Wave, TimingLogprobs: !plan.TimeWithoutLogprobs,
		IgnoreSpeed: plan.IgnoreSpeed,
	}}
	if d.baseline != nil {
		s.workload, s.requests = d.baseline.Workload, d.Requests
	}
	return s
}

// Open locks the captures' folders, and refuses a stored capture that was taken with other settings. The caller must
// close the session, even after an error.
func (d *Draft) Open() (*Session, error) {
	s := d.newSession()
	for _, target := range d.targets {
		side, err := s.newSide(target)
		if err != nil {
			return s, err
		}
		if side.writer, err = record.NewWriter(target.Dir, d.Plan.Resume); err != nil {
			return s, err
		}
		side.writer.Stopped, s.Sides = false, append(s.Sides, side)
	}
	if s.stock == nil {
		s.stock, s.Schedule.Pairing = &s.Sides[0].writer.Capture, s.pairing()
	}
	for _, side := range s.Sides {
		if side.begun() {
			if err := side.checkSettings(); err != nil {
				return s, err
			}
			side.warnOfUnchecked()
		}
	}
	return s, nil
}

// pairing is the mark shared by captures whose runs are interleaved. A capture taken alone has none.
func (s *Session) pairing() string {
	switch first := s.Sides[0]; {
	case len(s.Sides) == 1:
		return ""
	case first.begun():
		return first.writer.Schedule.Pairing // a stock that was taken alone is continued as such
	}
	return rand.Text()
}

// Prepare does every check that needs no load, and settles the workload. That takes a start of the first side, and of
// each side whose capture is being continued.
func (s *Session) Prepare(ctx context.Context) error {
	if err := s.forgetDoubts(); err != nil {
		return err
	}
	for _, side := range s.Sides {
		if err := errors.Join(side.checkLogs(), side.server.OpenSensors(ctx)); err != nil {
			return err
		}
	}
	for _, side := range s.Sides {
		if !side.Managed() {
			if err := side.reach(ctx); err != nil {
				return err
			}
		}
	}
	if s.requests == nil {
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	for _, side := range s.Sides {
		if side.server.Workload = s.workload; side.Up() {
			if err := side.admit(ctx); err != nil {
				return err
			}
		}
	}
	s.warnOfThinBaseline()
	return s.confirmBuilds(ctx)
}

// forgetDoubts drops what stock was asked about a patched capture that is no longer there.
func (s *Session) forgetDoubts() error {
	if len(s.Sides) == 1 || s.Sides[1].begun() {
		return nil
	}
	return record.WriteError(s.Sides[0].writer.DropPasses(func(pass record.Pass) bool {
		return pass.View.IsTwin() && pass.Run > record.TwinsPerLook
	}))
}

// warnOfThinBaseline tells of a baseline that cannot be asked for the twins which it lacks.
func (s *Session) warnOfThinBaseline() {
	if can := s.stock.Server.Supports; s.baseline == nil || s.Plan.Brief || s.Sides[0].IsReference() ||
		!can.TokenIDPrompts || !can.Tokenize || s.workload.TopLogprobs == 0 {
		return
	}
	twinned := slices.ContainsFunc(s.stock.Passes, func(pass record.Pass) bool { return pass.View == record.Twin })
	if !twinned || s.stock.Schedule.Baseline != "" {
		s.warn("the baseline has no twin prompts of its own, so small faults will not be tested, and a quantised " +
			"model may not pass; take one with `inferpair capture`")
	}
}

// Store saves the schedule with each capture that has been begun. One is complete only while its server is down, since
// its log is checked when that has stopped.
func (s *Session) Store(complete bool) error {
	for _, side := range s.Sides {
		writer, stored := side.writer, &side.writer.Schedule
		if writer.ID == "" {
			continue
		}
		writer.Complete = complete && !side.server.Launched() && !writer.Stopped
		stored.Runs, stored.Looks, stored.Economical = s.Schedule.Runs, s.Schedule.Looks, s.Schedule.Economical
		stored.SelfCheck = stored.SelfCheck || s.Plan.SelfCheck
		if err := side.save(); err != nil {
			return err
		}
	}
	return nil
}

// StopAll stops the managed servers that are up.
func (s *Session) StopAll(ctx context.Context) error {
	for _, side := range s.Sides {
		if err := side.Stop(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the servers that are still up, and releases the folders.
func (s *Session) Close() (err error) {
	for _, side := range s.Sides {
		err = errors.Join(err, side.server.Close(), side.writer.Close())
	}
	return err
}
