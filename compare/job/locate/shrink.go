package locate

import (
	"context"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	// enoughPrompts lets a fault too subtle for one prompt to prove still fail the verdict.
	enoughPrompts = 16
	// tellingTokens is the answer length at which enoughPrompts prompts give a trial the evidence to pass.
	tellingTokens = 32
	// fewTokens are enough for the requests of any concurrency to meet in a batch.
	fewTokens = 8
)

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
		if !cell.OpenLoop && cell.Level < s.current().level && passes(s.Failure.Verdict, cell) {
			below = max(below, cell.Level)
		}
	}
	const perRound = 7
	for s.current().level-below > 1 {
		for _, level := range between(below, s.current().level, perRound) {
			tried, err := s.try(ctx, trialCase{requests: s.current().requests, level: level})
			if err != nil {
				return err
			}
			if tried.fails {
				s.adopt(tried)
				break
			}
			below, passed = level, tried.passes
		}
	}
	s.narrowed.MinConcurrency, s.narrowed.LowerPasses = s.current().level, passed
	return nil
}

// suspects are the requests that diverge most, and the same with the longest added: some faults hit short requests
// only in the company of long ones. Where a crash has left none to blame, they are simply the first.
func (s *searcher) suspects() (worst, withLongest []record.Request) {
	count, ids := promptsFor(s.current().level), slices.Clone(s.worst)
	for _, request := range s.current().requests {
		if len(ids) < count && !slices.Contains(ids, request.ID) {
			ids = append(ids, request.ID)
		}
	}
	ids = ids[:min(count, len(ids))]
	if s.current().level == 1 {
		return s.keep(ids), s.keep(ids)
	}
	return s.keep(ids), s.keep(slices.Concat(ids, s.contexts.longest(count/2)))
}

func promptsFor(level int) int { return max(enoughPrompts, 2*level) }

// narrowRequests keeps the requests that diverge most, and finds out whether they need the prefix cache. It comes
// first, and tries shorter answers first, because every later trial costs what it leaves.
func (s *searcher) narrowRequests(ctx context.Context) error {
	all := s.current().requests
	worst, withLongest := s.suspects()
	candidates := [][]record.Request{cold(worst), cold(withLongest)}
	if usesCache(all) {
		candidates = [][]record.Request{cold(worst), worst, cold(withLongest), cold(all)}
	}
	for _, tokens := range slices.Compact([]int{min(tellingTokens, mostTokens(all)), mostTokens(all)}) {
		if few := s.worstOf(2 * s.current().level); tokens > tellingTokens && len(few) > 0 {
			candidates = slices.Insert(candidates, 0, cold(few)) // long answers are dear, and a few may do
		}
		var sets [][]record.Request
		for _, set := range candidates {
			alike := func(other []record.Request) bool {
				return len(other) == len(set) && usesCache(other) == usesCache(set)
			}
			if isTheRun := alike(all) && tokens == mostTokens(all); !isTheRun && !slices.ContainsFunc(sets, alike) {
				sets = append(sets, upTo(set, tokens))
			}
		}
		trials, err := s.shrink(ctx, sets)
		if err != nil {
			return err
		}
		passesCold := func(t trial) bool {
			return t.passes && len(t.requests) == len(s.current().requests) && !usesCache(t.requests)
		}
		s.narrowed.NeedsCache = slices.ContainsFunc(trials, passesCold) && usesCache(s.current().requests)
		if len(s.failing) > 1 {
			break
		}
	}
	return nil
}

// fewerTokens generates less. A fault that came late in an answer is kept within reach by moving
// the tokens before it into the prompt.
func (s *searcher) fewerTokens(ctx context.Context) error {
	requests := s.current().requests
	fewest := min(s.current().level, fewTokens) // requests meet in a batch only if they last a while
	lengths := []int{fewest, 2 * fewest, fewTokens, fewTokens * fewest, 2 * tellingTokens}
	slices.Sort(lengths)
	var sets [][]record.Request
	for _, tokens := range slices.Compact(lengths) {
		if tokens >= mostTokens(requests) {
			break
		}
		sets = append(sets, upTo(requests, tokens))
		if moved := s.contexts.atWorstPosition(requests, tokens); moved != nil && !usesCache(requests) {
			sets = append(sets, moved)
		}
	}
	_, err := s.shrink(ctx, sets)
	return err
}

func (s *searcher) fewerRequests(ctx context.Context) error {
	_, err := s.shrink(ctx, s.subsets())
	return err
}

// subsets are ever more of the current case's worst requests.
func (s *searcher) subsets() (sets [][]record.Request) {
	level := s.current().level
	counts := []int{level, 2 * level, max(2*level, enoughPrompts/2), max(2*level, 3*enoughPrompts/4)}
	for _, count := range slices.Compact(counts) {
		set := s.worstOf(count)
		if len(set) > 0 && len(set) < len(s.current().requests) && (sets == nil || len(set) > len(sets[len(sets)-1])) {
			sets = append(sets, set)
		}
	}
	return sets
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

// upTo limits each request's answer.
func upTo(requests []record.Request, tokens int) []record.Request {
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].MaxTokens = min(requests[i].MaxTokens, tokens)
	}
	return requests
}

func mostTokens(requests []record.Request) (most int) {
	for _, request := range requests {
		most = max(most, request.MaxTokens)
	}
	return most
}

// standAlone takes requests out of the phase and the company that they had.
func standAlone(requests []record.Request) []record.Request {
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].Phase, requests[i].Repeats, requests[i].AtS = "", "", 0
	}
	return requests
}
