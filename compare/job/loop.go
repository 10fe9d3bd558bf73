package job

import (
	"context"
	"errors"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/compare/gate"
)

// loop does the steps that next decides on. Everything that captures goes through it.
type loop struct {
	plan      capture.Plan
	policy    gate.Policy
	reference *server.Target // nil if there is none
	judge     func() (standing, error)
	// failedBefore are the passes that showed the last build's fault.
	failedBefore []record.PassKey

	began   time.Time
	session *capture.Session
	state   state
	left    remaining
}

// draft checks the plan for some servers. Their progress then passes through the loop, which adds the time left and
// lets each warning through once.
func (l *loop) draft(targets ...server.Target) (*capture.Draft, error) {
	l.began = time.Now()
	show, warned := l.plan.Progress, map[string]bool{}
	l.plan.Progress = func(progress capture.Progress) {
		if progress.Answered.Answers > 0 {
			l.state.paces.add(cell{progress.Pass.Phase, progress.Pass.Level}, progress.Answered)
		}
		if show == nil || warned[progress.Warning] {
			return
		} else if progress.Warning != "" {
			warned[progress.Warning] = true
		}
		if progress.Left == 0 { // otherwise it comes from the loop of a reference, which has estimated it
			toCome := 1 - float64(progress.Done)/float64(max(progress.Requests, 1))
			l.state.elapsed = time.Since(l.began)
			progress.Left = l.state.timeLeft(l.left, toCome)
		}
		show(progress)
	}
	return capture.NewDraft(l.plan, targets...)
}

// run takes a draft's captures. It never sends to two servers at once.
func (l *loop) run(ctx context.Context, draft *capture.Draft) error {
	for {
		if err := l.attempt(ctx, draft); ctx.Err() != nil {
			return ctx.Err()
		} else if err == nil {
			return nil
		} else if err := draft.StartOver(err); err != nil {
			return err
		}
	}
}

func (l *loop) attempt(ctx context.Context, draft *capture.Draft) (err error) {
	l.session, err = draft.Open()
	defer func() { err = errors.Join(err, l.session.Close()) }()
	if err != nil {
		return err
	}
	l.state, l.left = begin(l.session.Plan, l.policy, sidesOf(l.session)), remaining{}
	l.state.referenceToCome, l.state.failedBefore = l.reference != nil, l.failedBefore
	l.setSchedule()
	if err := l.session.Prepare(ctx); err != nil {
		return err
	}
	for _, side := range l.state.sides {
		if l.state.paces.recall(side); side.stored.Complete && !l.state.spendsBudget() && !side.Kept() &&
			(!l.plan.Again || !side.IsReference()) {
			l.plan.Progress(capture.Progress{Warning: side.Stored().Dir + " is complete already, so its stored runs " +
				"are used and none is timed again"})
		}
	}
	var verdict *standing
	for {
		var step step
		l.state.sides, l.state.elapsed = sidesOf(l.session), time.Since(l.began)
		l.state.apart, l.state.absent = l.session.Apart(), l.session.Sides[0].Absent()
		if l.state, step = next(l.state, verdict); step.do == judge {
			judged, err := l.judge()
			if verdict = &judged; err != nil {
				return err
			}
			continue
		}
		if err := l.do(ctx, step); err == nil && step.do == finish {
			return nil
		} else if err != nil {
			if err := l.session.Separate(ctx, err); err != nil {
				return err
			}
			l.state.stages, l.state.queue, l.state.laidOut, l.state.twinLooks = allStages, nil, false, 0
		}
		if step.do == take || step.do == pair || step.do == store || step.do == reference {
			verdict = nil
		}
	}
}

func sidesOf(session *capture.Session) (sides []side) {
	for _, each := range session.Sides {
		sides = append(sides, side{each, &each.Stored().Manifest, each.Up(), each.StartTime(), each.Launches()})
	}
	return sides
}

func (l *loop) do(ctx context.Context, step step) error {
	side := l.session.Sides[step.side]
	if l.left = (remaining{}); len(step.sides()) > 0 {
		l.left = l.state.remainingWith(step)
	}
	if step.warning != "" {
		l.plan.Progress(capture.Progress{Warning: step.warning})
	}
	if step.numerics != "" {
		l.plan.Progress(capture.Progress{Numerics: step.numerics})
	}
	if step.activity != "" {
		l.plan.Progress(capture.Progress{Label: side.Label(), Activity: step.activity})
	}
	switch step.do {
	case start:
		return side.Start(ctx)
	case take:
		return side.Take(ctx, step.pass, step.doubts)
	case pair:
		return l.session.TakePair(ctx, step.pass)
	case checkAlive:
		return side.CheckAlive()
	case stop:
		return side.Stop(ctx)
	case store:
		l.setSchedule()
		return l.session.Store(false)
	case reference:
		return l.scoreReference(ctx)
	case finish:
		return l.finish(ctx, step.early)
	default:
		return nil
	}
}

func (l *loop) setSchedule() {
	schedule, s := &l.session.Schedule, l.state
	s.apart = l.session.Apart()
	schedule.Runs, schedule.Looks, schedule.Economical = s.design.runs, s.speedLooks(), s.design.starts == 0
}

// finish stops the servers, and marks the captures complete, unless the patched side has passes left.
func (l *loop) finish(ctx context.Context, early bool) error {
	if err := l.session.StopAll(ctx); err != nil {
		return err
	}
	l.setSchedule()
	l.state.patched().stored.Stopped = early
	return l.session.Store(true)
}

// scoreReference captures the reference with stock as its baseline, which must be complete for that.
func (l *loop) scoreReference(ctx context.Context) error {
	if err := l.finish(ctx, false); err != nil {
		return err
	}
	scoring := &loop{plan: l.plan}
	scoring.plan.Economy, scoring.plan.Baseline = nil, l.session.Sides[0].Stored().Dir
	draft, err := scoring.draft(*l.reference)
	if err != nil {
		return err
	}
	return scoring.run(ctx, draft)
}
