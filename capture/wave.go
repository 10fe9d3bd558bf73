package capture

import (
	"context"
	"slices"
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
