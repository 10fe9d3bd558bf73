package capture

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/inferpair/inferpair/capture/record"
)

// closedLoop keeps a fixed number of requests in flight: each stream sends the next as soon as its last has ended.
type closedLoop struct{ concurrency int }

func (c closedLoop) streams() int { return c.concurrency }

func (c closedLoop) String() string { return fmt.Sprintf("concurrency %d", c.concurrency) }

func (c closedLoop) pace(ctx context.Context, load load) {
	for _, stage := range load.stages {
		c.drain(ctx, load, stage, 0)
	}
}

// drain sends a batch of requests, marked as that wave. A stream that finds none left fills until the last has ended.
func (c closedLoop) drain(ctx context.Context, load load, batch []*record.Request, wave int) {
	filling, stopFilling := context.WithCancel(ctx)
	defer stopFilling()
	var next, finished atomic.Int64
	var group sync.WaitGroup
	release := make(chan struct{})
	for stream := range c.concurrency {
		group.Go(func() {
			<-release
			for item := int(next.Add(1)) - 1; item < len(batch) && ctx.Err() == nil; item = int(next.Add(1)) - 1 {
				load.send(dispatch{request: batch[item], wave: wave})
				if int(finished.Add(1)) == len(batch) {
					stopFilling()
				}
			}
			for item := stream; load.fill != nil && filling.Err() == nil; item++ {
				if !load.fill(filling, batch[item%len(batch)]) {
					return
				}
			}
		})
	}
	close(release)
	group.Wait()
}
