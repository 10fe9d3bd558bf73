package capture

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"

	"github.com/inferpair/inferpair/capture/record"
)

// closedLoop keeps so many streams busy until send has been called for each of count items.
// A stream that finds no item left calls fill, if there is one, with a context that ends with the last item.
func closedLoop(ctx context.Context, streams, count int, send func(item int), fill func(ctx context.Context, stream int)) {
	filling, stopFilling := context.WithCancel(ctx)
	defer stopFilling()
	var next, finished atomic.Int64
	var group sync.WaitGroup
	release := make(chan struct{})
	for stream := range streams {
		group.Go(func() {
			<-release
			for item := int(next.Add(1)) - 1; item < count && ctx.Err() == nil; item = int(next.Add(1)) - 1 {
				send(item)
				if int(finished.Add(1)) == count {
					stopFilling()
				}
			}
			if fill != nil && filling.Err() == nil {
				fill(filling, stream)
			}
		})
	}
	close(release)
	group.Wait()
}

// sendUnrecorded sends a cold copy of a request for the load alone, and says whether it was answered.
// A failure is kept for the pass: a fault may show only on a server's first requests.
func (s *side) sendUnrecorded(ctx context.Context, request *record.Request, key record.PassKey) bool {
	const mostKept = 8
	cold := *request
	cold.ReuseCache = false
	s.nextSequence()
	response, _ := s.client.Stream(ctx, s.call(&cold, s.topLogprobs(key.View), rand.Text()), nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if response.Error != nil && ctx.Err() == nil && len(s.unrecorded) < mostKept {
		s.unrecorded = append(s.unrecorded, record.Response{Request: request.ID, PassKey: key, Error: response.Error})
	}
	return response.Error == nil
}
