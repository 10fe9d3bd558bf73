package capture

import (
	"context"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// wave releases as many requests together as its concurrency, and waits for all of them before it releases more.
type wave struct{ closedLoop }

func (w wave) pace(ctx context.Context, load load) {
	number := 0
	for _, stage := range load.stages {
		for batch := range slices.Chunk(stage, w.concurrency) {
			number++
			w.drain(ctx, load, batch, number)
		}
	}
}

// count is the number of waves in which it sends some stages.
func (w wave) count(stages [][]*record.Request) (waves int) {
	for _, stage := range stages {
		waves += (len(stage) + w.concurrency - 1) / w.concurrency
	}
	return waves
}
