package capture

import (
	"context"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"time"

	"gonum.org/v1/gonum/mathext"

	"github.com/inferpair/inferpair/capture/record"
)

// This file fits open-loop traffic into a capture. Each rate, and the trace, is a phase. Its free and followed passes
// take the requests as they arrive, so that prefill and decode meet in the batches as they do in service.

// mostInFlight bounds the memory that an overloaded server can cost.
const mostInFlight = 8192

// arrives says that the requests of a pass are sent at set times. Which batches a reference meets does not matter.
func (s *Side) arrives(key record.PassKey) bool {
	row := key.Row()
	return s.session.workload.Supplement(key.Phase).OpenLoop() && row.Part == record.Whole && row.Ask != record.Score &&
		!s.IsReference()
}

// openLoopOf is the pacer of such a pass.
func (s *Side) openLoopOf(key record.PassKey, requests []*record.Request) *openLoop {
	pacer := &openLoop{name: key.Phase, usual: key.Level, most: s.busiest(key)}
	if pacer.measured = key.View == record.Timed || key.View == record.Untimed; pacer.measured {
		pacer.most = min(mostInFlight, mostConnections()/2) // one that is waiting for its time holds a timer too
	}
	if traffic := s.session.workload.Supplement(key.Phase); traffic.Rate > 0 {
		random := mathrand.NewPCG(uint64(s.session.workload.Seed), ^uint64(key.Run))
		pacer.times = arrivals(traffic, len(requests), random)
		return pacer
	}
	for _, request := range requests {
		pacer.times = append(pacer.times, inSeconds(request.AtS))
	}
	return pacer
}

// arrivals draws the times of some requests at a rate. Every run has a draw of its own, since the tail of a queue
// depends on it, and both sides have the same. The gaps are scaled so that each run has just the rate.
func arrivals(traffic *record.Supplement, count int, random *mathrand.PCG) []time.Duration {
	sums, sum := make([]float64, count), 0.0
	for i := range sums {
		// Go fixes the generator's output but not that of its distributions, and every release must send the same.
		uniform := (float64(random.Uint64()>>12) + 0.5) / (1 << 52)
		const leastGap = 1e-300 // very bursty gaps can all round to nothing
		sum += max(mathext.GammaIncRegInv(traffic.Burstiness, uniform), leastGap)
		sums[i] = sum
	}
	times := make([]time.Duration, count)
	for i := range times {
		times[i] = inSeconds(sums[i] / sum * float64(count) / traffic.Rate)
	}
	return times
}

// busiest is the concurrency that a pass needs to meet the batches of its phase's timed runs.
func (s *Side) busiest(key record.PassKey) int {
	most := key.Level
	for _, pass := range s.writer.Passes {
		if pass.Phase == key.Phase && pass.View == record.Timed {
			most = max(most, min(pass.MostOpen, record.FullBatch))
		}
	}
	return most
}

// arrivalTime is about how long a pass takes whose requests are sent at set times.
func (s *Side) arrivalTime(key record.PassKey, requests int) time.Duration {
	key.View, key.Run = record.Timed, 1
	if taken := s.writer.Pass(key); taken != nil && !taken.Cut {
		return inSeconds(taken.WallS) // an overloaded server takes longer than the arrivals do
	}
	if rate := s.session.workload.Supplement(key.Phase).Rate; rate > 0 {
		return inSeconds(float64(requests) / rate)
	}
	return inSeconds(s.session.requests[len(s.session.requests)-1].AtS) // the trace comes last
}

// withoutShed drops the requests that the side's first timed run lost to overload. A pass that gives up on none would
// otherwise take as long as the server needs for them all.
func (s *Side) withoutShed(stages [][]*record.Request, key record.PassKey) ([][]*record.Request, error) {
	key.View, key.Run = record.Timed, 1
	shed := map[string]bool{}
	err := s.writer.EachResponse(s.writer.Pass(key), func(response *record.Response) error {
		shed[response.Request] = response.Error.Shed()
		return nil
	})
	answered := slices.DeleteFunc(flatten(stages), func(r *record.Request) bool { return shed[r.ID] })
	return [][]*record.Request{answered}, err
}

// markShed tells from a fault the failure that only says that the server was full. Any pass of an open loop's phase may
// be meant to fill it.
func (s *Session) markShed(key record.PassKey, failure *record.Failure) {
	if failure != nil && s.workload.Supplement(key.Phase).OpenLoop() &&
		(failure.Status == http.StatusTooManyRequests || failure.Status == http.StatusServiceUnavailable) {
		failure.Kind = record.FailureOverload
	}
}

func turnedAway() *record.Response {
	return &record.Response{Error: &record.Failure{
		Kind: record.FailureOverload, Message: "it was not sent, since too many requests were still unanswered",
	}}
}

// awaitIdle sends a request to the end of the server's queue, so that what was given up there is not left for the
// next pass to wait behind.
func (s *Side) awaitIdle(ctx context.Context, like *record.Request) *record.Failure {
	last := *like
	last.MaxTokens, last.ReuseCache = 1, false
	return s.server.SendAside(ctx, last, 0, "").Error
}

// checkBaselineTraffic refuses a baseline that lacks some traffic of the plan, since limits on it would go untested.
func checkBaselineTraffic(plan Plan, baseline *record.Capture) error {
	for _, phase := range plan.Traffic.Phases() {
		if !baseline.Workload.Supplement(phase).OpenLoop() {
			return fmt.Errorf("the baseline %s was taken without the traffic %s, and only its own workload is "+
				"replayed; take it again with the same --rate and --trace", baseline.Dir, phase)
		}
	}
	return nil
}
