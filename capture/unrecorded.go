package capture

import (
	"context"

	"github.com/inferpair/inferpair/capture/record"
)

// warmsUpFor is false for a phase whose speed is not judged.
func (s *Side) warmsUpFor(key record.PassKey) bool {
	return key.View == record.Timed && s.session.Schedule.Warmup > 0 && !s.session.workload.OnlyForNumerics(key.Phase)
}

// warmUp lets the server meet a level's batch shapes before its first timed pass in a start. It uses a closed loop
// whatever the pass's pacer, since nothing is measured and that is the quickest way to occupy every stream.
func (s *Side) warmUp(ctx context.Context, key record.PassKey, pacer pacer, requests []*record.Request) {
	s.activity("warming up at " + pacer.String())
	stage := make([]*record.Request, max(s.session.Schedule.Warmup, pacer.streams()))
	for i := range stage {
		stage[i] = requests[i%len(requests)]
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	closedLoop{pacer.streams()}.pace(ctx, load{stages: [][]*record.Request{stage}, send: func(next dispatch) {
		if s.sendUnrecorded(ctx, next.request, key) != nil {
			giveUp()
		}
	}})
}

// sendUnrecorded sends a cold copy of a request for the load alone, and returns its failure, if any.
// A failure is kept for the pass: a fault may show only on a server's first requests.
func (s *Side) sendUnrecorded(ctx context.Context, request *record.Request, key record.PassKey) *record.Failure {
	const mostKept = 8
	cold := *request
	cold.ReuseCache = false
	response := s.server.SendAside(ctx, cold, s.topLogprobs(key.View), "")
	s.session.markShed(key, response.Error)
	s.mu.Lock()
	defer s.mu.Unlock()
	if response.Error != nil && ctx.Err() == nil && len(s.unrecorded) < mostKept {
		s.unrecorded = append(s.unrecorded, record.Response{Request: request.ID, PassKey: key, Error: response.Error})
	}
	return response.Error
}
