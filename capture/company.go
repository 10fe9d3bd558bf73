package capture

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
)

// This file keeps both servers up where that is fair to each. Otherwise they are apart, and take turns by starts.

// Apart reports whether a managed server must be stopped before the other side is timed. Any start can show that.
func (s *Session) Apart() bool { return s.apart }

// shareAnAddress says that two managed servers can never be up together.
func (s *Session) shareAnAddress() bool {
	if len(s.Sides) < 2 || !s.Sides[0].Managed() || !s.Sides[1].Managed() {
		return false
	}
	return server.Port(s.Sides[0].server.Target.URL) == server.Port(s.Sides[1].server.Target.URL)
}

// other is nil for a side that is taken alone.
func (s *Side) other() *Side {
	for _, side := range s.session.Sides {
		if side != s {
			return side
		}
	}
	return nil
}

// Start brings up a server that is down, or reaches a kept stock that is running. If the other side's is up, the two
// may turn out to be apart, and a managed one is then left down.
func (s *Side) Start(ctx context.Context) error {
	var why string
	var err error
	if other := s.other(); other != nil && other.Up() && !s.session.apart {
		why, err = s.reachBeside(ctx, other)
	} else {
		err = s.reach(ctx)
	}
	if err == nil && why != "" {
		return s.session.keepApart(ctx, why, s)
	} else if err == nil {
		err = s.admit(ctx)
	}
	if err != nil && s.Kept() && ctx.Err() == nil {
		return s.doWithout(ctx, err)
	}
	return err
}

// doWithout gives up a kept stock that cannot be reached or is another by now, since its stored answers still give a
// verdict.
func (s *Side) doWithout(ctx context.Context, why error) error {
	s.absent = true
	s.session.warn("stock cannot settle the doubt, so only its stored answers are used: %v", why)
	return errors.Join(s.forgetCrash(), s.Stop(ctx))
}

// reachBeside says why the server cannot stay up beside another, or is empty.
func (s *Side) reachBeside(ctx context.Context, other *Side) (why string, err error) {
	session, spins := s.session, "the %s server keeps the machine busy while it is idle"
	if other.Managed() {
		if other.server.Spins(ctx) {
			return fmt.Sprintf(spins, other.Label()), nil
		}
		if !s.Managed() {
			return "", s.reach(ctx)
		}
		lack := other.server.LacksRoom(ctx, 1)
		if session.sleepsInTurn = lack != ""; lack != "" && !other.server.MakeRoom(ctx) {
			return lack, nil
		}
	}
	if err := s.reach(ctx); err != nil && (!other.Managed() || ctx.Err() != nil) {
		return "", err
	} else if err != nil {
		return "the " + s.Label() + " server did not come up beside the other", s.forgetCrash()
	}
	switch {
	case s.Managed() && s.server.Spins(ctx):
		why = fmt.Sprintf(spins, s.Label())
	case other.Managed() && !session.sleepsInTurn:
		why = s.server.LacksRoom(ctx, 0)
	}
	return why, ctx.Err()
}

// keepApart stops the sides that were started in company, since a server may have fitted itself to the memory left.
func (s *Session) keepApart(ctx context.Context, why string, crowded ...*Side) error {
	for _, side := range crowded {
		if err := side.Stop(ctx); err != nil {
			return err
		}
	}
	s.apart, s.sleepsInTurn = true, false
	s.report(Progress{Note: why + ", so the servers take turns by starts, and speed is known less well"})
	for _, side := range s.Sides {
		if side.server.Wake(ctx) != nil {
			return side.Stop(ctx)
		}
	}
	return nil
}

// errRestless is a sleep or a waking that failed.
var errRestless = errors.New("cannot give up the GPU and take it back")

// wake gives the side the GPU, where the two servers have it in turn.
func (s *Side) wake(ctx context.Context) error {
	if !s.session.sleepsInTurn {
		return nil
	}
	failed, err := s.other(), s.other().server.Sleep(ctx)
	if err == nil {
		failed, err = s, s.server.Wake(ctx)
	}
	if err != nil {
		return fmt.Errorf("the %s server %w (%w)", failed.Label(), errRestless, err)
	}
	return nil
}

var lackOfMemory = regexp.MustCompile(`(?i)out of (device )?memory|OutOfMemory|failed to allocate|signal: killed`)

// Separate handles the error of a step. If the two servers' being up together may have caused it, both are stopped and
// kept apart, and the result is nil: the patch is then blamed only for what it also does alone. It is nil too if a
// kept stock has gone down.
func (s *Session) Separate(ctx context.Context, err error) error {
	crash, crashed := errors.AsType[*CrashError](err)
	together := len(s.Sides) == 2 && s.Sides[0].server.Launched() && s.Sides[1].server.Launched()
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errRestless):
		return s.keepApart(ctx, err.Error(), s.Sides...)
	case crashed && together && lackOfMemory.MatchString(crash.account):
		why, patched := "the "+crash.label+" server ran out of memory beside the other", s.Sides[1]
		patched.writer.AddNotes(why + ", so they took turns by starts")
		return errors.Join(s.Sides[0].forgetCrash(), patched.forgetCrash(), s.keepApart(ctx, why, s.Sides...))
	case crashed && s.Sides[0].Kept() && crash.Dir == s.stock.Dir:
		return s.Sides[0].doWithout(ctx, err)
	}
	return err
}

// forgetCrash takes back what the side's latest start recorded of one. The patched server has to give all of that start
// again, since a leak kills it only after so much work.
func (s *Side) forgetCrash() error {
	last := len(s.writer.Starts) - 1
	if last < 0 || s.writer.Starts[last].Crash == "" || !s.writer.Starts[last].Began.Equal(s.server.Began.Began) {
		return nil
	}
	s.writer.Starts[last].Crash = ""
	again := func(pass record.Pass) bool { return pass.Start == last && (pass.Cut || !s.IsStock()) }
	return errors.Join(s.writer.DropPasses(again), s.save())
}
