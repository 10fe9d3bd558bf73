package capture

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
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
		pacer pacer
		sends map[string]sending
		fills []int // the seconds at which a stream falls idle
	}{
		{closedLoop{2}, map[string]sending{"a": {0, 0}, "b": {0, 0}, "c": {1, 0}, "d": {5, 0}}, []int{3, 5}},
		{wave{closedLoop{2}}, map[string]sending{"a": {0, 1}, "b": {0, 1}, "c": {5, 2}, "d": {7, 3}}, []int{1, 5, 7}},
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
			test.pacer.pace(t.Context(), load{stages, send, fill})
			if !maps.Equal(sends, test.sends) || !slices.Equal(fills, test.fills) {
				t.Errorf("%T: sent %v and filled at %v, want %v and %v",
					test.pacer, sends, fills, test.sends, test.fills)
			}
		})
	}
}

func TestAnOpenLoopKeepsItsTimesOrTurnsRequestsAway(t *testing.T) {
	stages := [][]*record.Request{{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d"}}}
	const turnedAway = -1
	// Each request takes 5 s, and two may be in flight.
	for measured, want := range map[bool]map[string]int{
		true:  {"a": 1, "b": 2, "c": turnedAway, "d": 8},
		false: {"a": 1, "b": 2, "c": 6, "d": 8},
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			began, sends := time.Now().Add(lead), map[string]int{}
			pacer := &openLoop{times: []time.Duration{1e9, 2e9, 3e9, 8e9}, most: 2, measured: measured}
			pacer.pace(t.Context(), load{stages: stages, send: func(next dispatch) {
				second := turnedAway
				if !next.tooMany {
					time.Sleep(time.Until(next.due))
					second = int(time.Since(began).Seconds())
					time.Sleep(5 * time.Second)
				}
				mu.Lock()
				defer mu.Unlock()
				sends[next.request.ID] = second
			}})
			if !maps.Equal(sends, want) || pacer.mostOpen != 2 {
				t.Errorf("measured %t: sent %v with %d open, want %v", measured, sends, pacer.mostOpen, want)
			}
		})
	}
}

func TestArrivalsHaveTheirRateAndBurstiness(t *testing.T) {
	const count, rate = 5000, 4
	for _, burstiness := range []float64{0.25, 1, 100} {
		times := arrivals(&record.Supplement{Rate: rate, Burstiness: burstiness}, count, rand.NewPCG(1, 2))
		var squares float64
		for i := 1; i < count; i++ {
			squares += math.Pow((times[i]-times[i-1]).Seconds()*rate-1, 2)
		}
		// The variance of a gamma distribution with a mean of 1 is the inverse of its shape.
		if !slices.IsSorted(times) || times[count-1] != count*time.Second/rate || math.Abs(squares/count*burstiness-1) > 0.15 {
			t.Errorf("burstiness %v: the last is due at %v, and the variance is %v", burstiness, times[count-1], squares/count)
		}
	}
	// A stored baseline was sent these, so they must never change.
	times := arrivals(&record.Supplement{Rate: 1, Burstiness: 1}, 3, rand.NewPCG(1, ^uint64(1)))
	if got := times[0].Milliseconds(); got != 837 {
		t.Errorf("the first is due after %d ms", got)
	}
}
