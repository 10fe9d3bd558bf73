package capture

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

func TestPacersSendAtTheirOwnTimesAndFillIdleStreams(t *testing.T) {
	// Each request takes as many seconds as it has tokens.
	stages := [][]*record.Request{
		{{ID: "a", MaxTokens: 5}, {ID: "b", MaxTokens: 1}, {ID: "c", MaxTokens: 2}},
		{{ID: "d", MaxTokens: 1}},
	}
	type sending struct{ second, wave int }
	for _, test := range []struct {
		wave  bool
		sends map[string]sending
		fills []int // the seconds at which a stream falls idle
	}{
		{false, map[string]sending{"a": {0, 0}, "b": {0, 0}, "c": {1, 0}, "d": {5, 0}}, []int{3, 5}},
		{true, map[string]sending{"a": {0, 1}, "b": {0, 1}, "c": {5, 2}, "d": {7, 3}}, []int{1, 5, 7}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			began, sends, fills := time.Now(), map[string]sending{}, []int{}
			send := func(next dispatch) {
				mu.Lock()
				sends[next.request.ID] = sending{int(time.Since(began).Seconds()), next.wave}
				mu.Unlock()
				time.Sleep(time.Duration(next.request.MaxTokens) * time.Second)
			}
			fill := func(ctx context.Context, _ *record.Request) bool {
				mu.Lock()
				fills = append(fills, int(time.Since(began).Seconds()))
				mu.Unlock()
				<-ctx.Done()
				return true
			}
			pacerFor(record.Schedule{Wave: test.wave}, 2).pace(t.Context(), load{stages, send, fill})
			if !maps.Equal(sends, test.sends) || !slices.Equal(fills, test.fills) {
				t.Errorf("waves %t: sent %v and filled at %v, want %v and %v",
					test.wave, sends, fills, test.sends, test.fills)
			}
		})
	}
}
