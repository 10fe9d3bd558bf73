package locate

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// enoughPrompts lets a fault too subtle for one prompt to prove still fail the verdict.
const enoughPrompts = 16

// between lists up to count whole numbers, evenly spread strictly between low and high.
func between(low, high, count int) (values []int) {
	for i := 1; i <= count; i++ {
		if value := low + (i*(high-low)+count)/(count+1); value < high {
			values = append(values, value)
		}
	}
	return slices.Compact(values)
}

// lowerConcurrency searches between the highest level that passed and the lowest that failed.
func (s *searcher) lowerConcurrency(ctx context.Context) error {
	below, passed := 0, true // the highest level known not to fail, and whether it passed
	for _, cell := range s.Failure.Result.Cells {
		if cell.Level < s.current().level && passes(s.Failure.Verdict, cell) {
			below = max(below, cell.Level)
		}
	}
	const perRound = 7
	for s.current().level-below > 1 {
		levels := between(below, s.current().level, perRound)
		trials, err := s.try(ctx, fmt.Sprintf("concurrency %v", levels), [][]record.Request{s.current().requests}, levels...)
		if err != nil {
			return err
		}
		s.adoptFirstFailing(trials)
		for _, trial := range trials {
			if trial.level < s.current().level {
				below, passed = trial.level, trial.passes
			}
		}
	}
	s.narrowed.MinConcurrency, s.narrowed.LowerPasses = s.current().level, passed
	return nil
}

// narrowRequests keeps the requests that diverge most, and finds out whether they need the prefix cache.
func (s *searcher) narrowRequests(ctx context.Context) error {
	all := s.current().requests
	count := max(enoughPrompts, 2*s.current().level)
	worst := s.worstOf(count)
	// Some faults hit short requests only in the company of long ones.
	withLongest := s.keep(slices.Concat(s.worst[:min(count, len(s.worst))], s.contexts.longest(count/2)))
	var sets [][]record.Request
	add := func(set []record.Request) {
		if len(set) > 0 && !slices.ContainsFunc(sets, func(other []record.Request) bool { return len(other) == len(set) && usesCache(other) == usesCache(set) }) {
			sets = append(sets, set)
		}
	}
	add(cold(worst))
	add(cold(withLongest))
	if usesCache(all) {
		add(cold(all))
		add(worst)
	}
	trials, err := s.shrink(ctx, "the worst requests alone, and without the prefix cache", sets)
	passesCold := func(t trial) bool { return t.passes && len(t.requests) == len(all) && !usesCache(t.requests) }
	s.narrowed.NeedsCache = slices.ContainsFunc(trials, passesCold) && usesCache(s.current().requests)
	return err
}

// fewerTokens generates less. A fault that came late in an answer is kept within reach by moving
// the tokens before it into the prompt.
func (s *searcher) fewerTokens(ctx context.Context) error {
	requests := s.current().requests
	most := slices.MaxFunc(requests, func(a, b record.Request) int { return a.MaxTokens - b.MaxTokens }).MaxTokens
	// Requests meet in a batch only if they last a while.
	fewest := min(s.current().level, 8)
	var sets [][]record.Request
	for _, tokens := range slices.Compact([]int{fewest, 2 * fewest, 8 * fewest}) {
		if tokens >= most {
			break
		}
		shorter := slices.Clone(requests)
		for i := range shorter {
			shorter[i].MaxTokens = min(shorter[i].MaxTokens, tokens)
		}
		sets = append(sets, shorter)
		if moved := s.contexts.upToWorstPosition(shorter); moved != nil && !usesCache(requests) {
			sets = append(sets, moved)
		}
	}
	_, err := s.shrink(ctx, "fewer generated tokens", sets)
	return err
}

func (s *searcher) fewerRequests(ctx context.Context) error {
	var sets [][]record.Request
	level := s.current().level
	for _, count := range slices.Compact([]int{level, 2 * level, max(2*level, enoughPrompts/2), max(2*level, 3*enoughPrompts/4)}) {
		if set := s.worstOf(count); len(set) > 0 && len(set) < len(s.current().requests) {
			sets = append(sets, set)
		}
	}
	_, err := s.shrink(ctx, "fewer requests", sets)
	return err
}

func (s *searcher) worstOf(count int) []record.Request {
	return s.keep(s.worst[:min(count, len(s.worst))])
}

// keep narrows the current case to some requests, and to those that fill the cache for them.
func (s *searcher) keep(ids []string) []record.Request {
	groups := map[string]bool{}
	for _, request := range s.current().requests {
		if request.CacheGroup != "" && request.ReuseCache && slices.Contains(ids, request.ID) {
			groups[request.CacheGroup] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(s.current().requests), func(r record.Request) bool {
		return !slices.Contains(ids, r.ID) && !groups[r.CacheGroup]
	})
}

func usesCache(requests []record.Request) bool {
	return slices.ContainsFunc(requests, func(r record.Request) bool { return r.ReuseCache })
}

func cold(requests []record.Request) []record.Request {
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].ReuseCache, requests[i].CacheGroup, requests[i].Stage = false, "", 0
	}
	return requests
}
