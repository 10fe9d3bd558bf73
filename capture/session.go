package capture

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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

	apart        bool
	sleepsInTurn bool // both servers are up, and only one at a time has the GPU
}

func (d *Draft) newSession() *Session {
	plan := d.Plan
	s := &Session{Draft: d, stock: d.baseline, Schedule: record.Schedule{
		Levels: plan.Levels, Warmup: plan.Warmup, Wave: plan.Wave, TimingLogprobs: !plan.TimeWithoutLogprobs,
		IgnoreSpeed: plan.IgnoreSpeed, Quick: plan.Quick,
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
		if side.writer, err = record.NewWriter(target.Dir, d.Plan.Resume || d.Plan.Again); err != nil {
			return s, err
		}
		side.writer.Stopped, s.Sides = false, append(s.Sides, side)
		if d.Plan.Again && (!d.Plan.Resume || side.writer.Retest != nil) && target.Role == record.Patched {
			side.outdated, side.writer.Manifest = new(side.writer.Manifest), record.Manifest{}
		}
	}
	if err := s.adoptBaseline(); err != nil {
		return s, err
	}
	s.joinSides()
	for _, side := range s.Sides {
		if side.begun() {
			if err := side.checkSettings(); err != nil {
				return s, err
			}
			side.warnOfUnchecked()
		}
	}
	return s, record.WriteError(s.noteRetest())
}

// noteRetest stores the flags of an --again at once, since the next one must not fall back on older ones if this build
// does not start. They go with the last build's capture, or with stock's if there is none.
func (s *Session) noteRetest() error {
	stock, patched := s.Sides[0].writer, s.Sides[len(s.Sides)-1]
	switch {
	case patched.outdated == nil:
	case patched.outdated.ID != "":
		patched.writer.Manifest = *patched.outdated
		patched.writer.Retest = s.shownInvocation()
		defer func() { patched.writer.Manifest = record.Manifest{} }()
		return patched.writer.Save()
	case stock.ID != "":
		stock.Retest = s.shownInvocation()
		return stock.Save()
	}
	return nil
}

// adoptBaseline gives the stock side of two a copy of the baseline, to which its doubts may add.
func (s *Session) adoptBaseline() error {
	if s.baseline == nil || len(s.Sides) == 1 {
		return nil
	}
	stock := s.Sides[0]
	for number := range s.baseline.Starts {
		stock.logChecked[number] = true // the draft has checked those that were kept
	}
	if !stock.begun() {
		return record.WriteError(stock.writer.Adopt(s.baseline))
	} else if stock.writer.ID != s.baseline.ID {
		return fmt.Errorf("%s holds another capture than the baseline %s; choose another --out", stock.writer.Dir,
			s.baseline.Dir)
	}
	return nil
}

// joinSides notes what follows from the sides together. Two that are taken in one sitting share a mark.
func (s *Session) joinSides() {
	first := s.Sides[0]
	if s.apart = s.shareAnAddress(); s.baseline == nil || len(s.Sides) > 1 {
		s.stock = first.Stored()
	}
	switch {
	case len(s.Sides) == 1 || s.baseline != nil:
	case first.begun():
		s.Schedule.Pairing = first.writer.Schedule.Pairing // a stock that was taken alone is continued as such
	default:
		s.Schedule.Pairing = rand.Text()
	}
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
		if !side.Managed() && !side.Kept() {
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
	if can := s.stock.Server.Supports; s.baseline == nil || s.Sides[0].Kept() && !s.Sides[0].Absent() ||
		s.Plan.Brief || s.Plan.Quick || s.Sides[0].IsReference() || !s.baseline.Complete ||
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
		if writer.ID == "" || side.Kept() && !side.checked {
			continue
		}
		if !side.Kept() {
			writer.Complete = complete && !side.server.Launched() && !writer.Stopped
			stored.Runs, stored.Looks = max(s.Schedule.Runs, side.fewestRuns()), max(s.Schedule.Looks, stored.Looks)
			stored.Economical, stored.SelfCheck = s.Schedule.Economical, stored.SelfCheck || s.Plan.SelfCheck
		}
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
