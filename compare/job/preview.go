package job

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
)

// Course is one way that a job can go, with what it takes on all sides together.
type Course struct {
	// Name is "usual", "economical" where the servers take turns by starts or one that is taken alone is slow to start,
	// or "early_failure" where the patch fails its first run. When says that in words.
	Name   string `json:"name"`
	When   string `json:"-"`
	Runs   int    `json:"runs"`
	Starts int    `json:"starts"`
	capture.Amount
	// SerialTokens are the output tokens, each divided by the concurrency at which it is generated. Divided in turn
	// by the tokens a second of one stream, they give the time.
	SerialTokens int `json:"serial_tokens"`
	// TrafficS is the seconds of open-loop traffic, whose tokens are not among those in series.
	TrafficS float64 `json:"traffic_s,omitempty"`
}

func (c *Course) add(w work) {
	for _, count := range w.starts {
		c.Starts += count
	}
	c.Amount, c.TrafficS = c.Plus(w.arriving), c.TrafficS+w.arrivalTime.Seconds()
	for at, amount := range w.sent {
		c.Amount, c.SerialTokens = c.Plus(amount), c.SerialTokens+amount.OutputTokens/at.level
	}
}

// preview rehearses each course that the job could take.
func (l *loop) preview(ctx context.Context, draft *capture.Draft) (courses []Course, err error) {
	session, err := draft.Assume(ctx)
	if err != nil {
		return nil, err
	}
	s := begin(session.Plan, l.policy, idle(session.Sides...))
	s.apart, s.absent = session.Apart(), session.Sides[0].Absent()
	var scoring work
	if s.referenceToCome = l.reference != nil; s.referenceToCome {
		if scoring, err = l.referenceWork(session); err != nil {
			return nil, err
		}
	}
	if s.stages = plannedStages; s.design.budget > 0 {
		s.design.budget = math.MaxInt64 // a course is what the design asks for, whether or not the budget holds it
	}
	add := func(course Course, s state, startTime time.Duration, fails bool) {
		// Probing finds out what a server supports by about so many requests of a token or two.
		const probeRequests = 10
		end, steps := rehearse(s, startTime, assumedVerdict(fails))
		course.Runs = end.design.runs
		course.add(s.workOf(steps))
		course.Requests += probeRequests * max(course.Starts, len(s.sides))
		course.add(scoring)
		courses = append(courses, course)
	}
	usual, inTurns := Course{Name: "usual", When: "In all"}, s
	_, slowDiffers := s.designIfSlow()
	switch inTurns.apart = true; {
	case s.designIsOpen && slowDiffers:
		add(Course{Name: usual.Name, When: "If a start takes under a minute"}, s, 0, false)
		add(Course{Name: "economical", When: "If it takes longer"}, s, 2*slowStart, false)
	case s.apart && !s.kept:
		add(Course{Name: usual.Name, When: "In turns, on one port"}, s, 0, false)
	case s.together() && !s.kept && s.sides[0].Managed() && s.sides[1].Managed():
		add(Course{Name: usual.Name, When: "If both servers can be up"}, s, 0, false)
		add(Course{Name: "economical", When: "If they must take turns"}, inTurns, 0, false)
	default:
		add(usual, s, 0, false)
	}
	if s.mayStopEarly() {
		add(Course{Name: "early_failure", When: "If the patch fails its first run"}, s, 0, true)
	}
	return courses, ctx.Err()
}

func (l *loop) referenceWork(session *capture.Session) (work, error) {
	scoring, err := session.AssumeSide(*l.reference)
	if err != nil {
		return work{}, err
	}
	alone := state{sides: idle(scoring)}
	return alone.workOf(alone.layOut()), nil
}

// idle describes sides of which no managed one is up yet.
func idle(assumed ...*capture.Side) (sides []side) {
	for _, each := range assumed {
		sides = append(sides, side{Side: each, stored: &each.Stored().Manifest, up: !each.Managed() && !each.Kept()})
	}
	return sides
}

// assumedVerdict wants twins and the probe everywhere. If it fails, it does so as soon as the patched side has a run.
func assumedVerdict(fails bool) func(state) standing {
	return func(s state) (verdict standing) {
		patched := s.sides[len(s.sides)-1]
		verdict.failed = fails
		for _, key := range patched.Passes(record.EachRun, 1, 1) {
			for _, view := range []record.View{record.Twin, record.Probe} {
				verdict.doubts = append(verdict.doubts, record.Doubt{View: view, Phase: key.Phase, Level: key.Level})
			}
			key.View = patched.stored.Schedule.FreeView()
			verdict.failed = verdict.failed && patched.stored.Has(key)
		}
		verdict.located = verdict.failed
		return verdict
	}
}

// rehearse goes through a job as the loop would, with no server. Each start takes the given time and each pass its
// price, and the verdicts come from a function. It gives the last state and the steps, and leaves the first as it was.
func rehearse(s state, startTime time.Duration, verdictOn func(state) standing) (_ state, steps []step) {
	s.sides = slices.Clone(s.sides)
	for i, side := range s.sides {
		s.sides[i].stored, s.sides[i].startTime = new(*side.stored), startTime
	}
	for {
		var done step
		var verdict *standing
		for s, done = next(s, nil); done.do == judge; s, done = next(s, verdict) {
			verdict = new(verdictOn(s))
		}
		if steps = append(steps, done); done.do == finish {
			return s, steps
		}
		s.elapsed += s.timeFor(s.workOf([]step{done}))
		if done.do == stop && s.sides[done.side].Managed() {
			s.sides[done.side].up = false
		}
		for _, i := range done.sides() {
			stored := s.sides[i].stored
			if done.do == start {
				s.sides[i].up = true
				stored.Starts = append(slices.Clip(stored.Starts), record.Start{LoadS: new(startTime.Seconds())})
				continue
			}
			pass := record.Pass{PassKey: done.pass, Start: len(stored.Starts) - 1, Began: stored.Created.Add(s.elapsed + 1)}
			replaced := func(old record.Pass) bool { return old.PassKey == pass.PassKey }
			stored.Passes = append(slices.DeleteFunc(slices.Clone(stored.Passes), replaced), pass)
			stored.Schedule.Forced = append(slices.Clip(stored.Schedule.Forced), pass.View)
		}
	}
}
