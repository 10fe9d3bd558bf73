package capture

import (
	"context"
	"sync"
	"time"
)

// lead is how long before it is due a timed request is prepared and connected, so that neither makes it late.
const lead = 50 * time.Millisecond

// openLoop sends each request at its own time, whether or not the earlier ones have been answered.
type openLoop struct {
	name  string
	times []time.Duration // of the requests, in their order, since the pass began
	usual int             // requests in flight, for a warm-up
	most  int             // requests in flight
	// measured says that the times must be kept, so a request beyond the most is turned away. Otherwise it waits.
	measured bool

	mostOpen int // that were in flight, once the pass has ended
}

func (o *openLoop) streams() int { return o.usual }

func (o *openLoop) String() string { return "the traffic " + o.name }

func (o *openLoop) pace(ctx context.Context, load load) {
	var group sync.WaitGroup
	defer group.Wait()
	began, open := time.Now().Add(lead), make(chan struct{}, o.most)
	for i, request := range flatten(load.stages) {
		next, start := dispatch{request: request}, began.Add(o.times[i])
		if o.measured {
			next.due, start = start, start.Add(-lead)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(start)):
		}
		if next.tooMany = o.measured && len(open) == o.most; next.tooMany {
			load.send(next)
			continue
		}
		open <- struct{}{} // those in flight end with ctx, so this does not outlast it
		o.mostOpen = max(o.mostOpen, len(open))
		group.Go(func() {
			load.send(next)
			<-open
		})
	}
}
