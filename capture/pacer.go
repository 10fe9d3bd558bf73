package capture

import (
	"context"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// A pacer decides when each request of a pass is sent. It alone knows what its level means.
type pacer interface {
	// pace sends the requests in their order, and returns when all have ended or ctx has.
	pace(ctx context.Context, load load)
	// streams is how many requests it expects to have in flight at once.
	streams() int
	// String names the level for the user, such as "concurrency 4".
	String() string
}

// pacerOf chooses among the ways to pace a pass.
func (s *Side) pacerOf(key record.PassKey, plan *passPlan) pacer {
	switch {
	case s.arrives(key):
		return s.openLoopOf(key, flatten(plan.stages))
	case s.session.Schedule.Wave:
		return wave{closedLoop{plan.level}}
	}
	return closedLoop{plan.level}
}

// load is what a pacer is given to send. Its functions may be called concurrently.
type load struct {
	// stages holds the requests. Every request of a stage must end before the next stage begins.
	stages [][]*record.Request
	// send sends one request and returns when it has ended.
	send func(dispatch)
	// fill sends an unrecorded copy of a request, so that the server's batch stays full while the last
	// requests finish, and reports whether it was answered. It is nil in a pass that wants no such copies.
	fill func(context.Context, *record.Request) bool
}

// dispatch is a request whose time has come, with what its pacer wants recorded about it.
type dispatch struct {
	request *record.Request
	wave    int // counts from 1 within the pass; 0 where there are no waves
	// due, unless zero, is when the request is to leave, which is a moment from now.
	due time.Time
	// tooMany says that it is not to be sent at all, since the most that can be in flight already are.
	tooMany bool
}
