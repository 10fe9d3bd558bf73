package capture

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// stagesOf lists a pass's requests by stage, in the workload's order.
func stagesOf(requests []record.Request, key record.PassKey) [][]*record.Request {
	byStage := map[int][]*record.Request{}
	for i := range requests {
		if request := &requests[i]; request.SentIn(key) {
			byStage[request.Stage] = append(byStage[request.Stage], request)
		}
	}
	var stages [][]*record.Request
	for _, stage := range slices.Sorted(maps.Keys(byStage)) {
		stages = append(stages, byStage[stage])
	}
	return stages
}

// requestsOf lists them as one.
func (s *Session) requestsOf(key record.PassKey) []*record.Request {
	return flatten(stagesOf(s.requests, key))
}

// shuffledStages is the order in which a pass sends its requests. It is the same on every side and differs
// between passes, so that requests meet other neighbours. A cache group stays together, and a trace in its order.
func (s *Session) shuffledStages(key record.PassKey) [][]*record.Request {
	stream := uint64(key.Level)<<32 | uint64(key.Run)<<2
	if key.View == record.Followed {
		stream++
	}
	random := rand.NewPCG(uint64(s.workload.Seed), stream)
	stages := stagesOf(s.requests, key)
	if traffic := s.workload.Supplement(key.Phase); traffic.OpenLoop() && traffic.Rate == 0 {
		return stages
	}
	for _, stage := range stages {
		shuffle(stage, random)
	}
	return stages
}

// shuffle draws from the generator alone, whose output Go fixes, so that every release sends the same order.
func shuffle(requests []*record.Request, random *rand.PCG) {
	type placed struct {
		place   uint64
		request *record.Request
	}
	order, groups := make([]placed, len(requests)), map[string]uint64{}
	for i, request := range requests {
		place, seen := groups[request.CacheGroup]
		if !seen {
			place = random.Uint64()
		}
		if order[i] = (placed{place, request}); request.CacheGroup != "" {
			groups[request.CacheGroup] = place
		}
	}
	slices.SortStableFunc(order, func(a, b placed) int { return cmp.Compare(a.place, b.place) })
	for i := range order {
		requests[i] = order[i].request
	}
}

// distinct leaves out the requests that only repeat an earlier one's prompt.
func distinct(requests []*record.Request) []*record.Request {
	seen := map[string]bool{}
	return slices.DeleteFunc(requests, func(r *record.Request) bool {
		original := cmp.Or(r.Repeats, r.ID)
		isCopy := seen[original]
		seen[original] = true
		return isCopy
	})
}

// spread picks at most so many requests, at even steps.
func spread(requests []*record.Request, most int) (picked []*record.Request) {
	count := min(len(requests), most)
	for i := range count {
		picked = append(picked, requests[i*len(requests)/count])
	}
	return picked
}

func flatten(stages [][]*record.Request) []*record.Request { return slices.Concat(stages...) }
