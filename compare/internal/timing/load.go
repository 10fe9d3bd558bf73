package timing

import (
	"cmp"
	"slices"
	"sort"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// peakConcurrency is the most requests that were generating at once, of those that count and were at token 2^depth
// or past it. Open connections would overstate it, because a server that queues accepts any number. They are counted
// only where answers decode too quickly to tell.
func (r *timedRun) peakConcurrency(depth int, counts func(*timedAnswer) bool) int {
	var open, generating []span
	var decodes []float64
	longest := 0
	for _, a := range r.answers {
		longest = max(longest, a.events)
	}
	for i := range r.answers {
		a := &r.answers[i]
		if a.TTFTS != nil && 2*a.events >= longest {
			decodes = append(decodes, *a.decodeS)
		}
		if !counts(a) || depth > 0 && depth >= len(a.depthsS) {
			continue
		}
		if open = append(open, span{a.sentS, a.endS}); depth < len(a.depthsS) {
			generating = append(generating, span{a.sentS + float64(a.depthsS[depth]), a.endS})
		} else if a.failure == nil {
			generating = append(generating, span{a.sentS, a.endS}) // it was not streamed
		}
	}
	if decode := stat.Describe(decodes); decode != nil && *decode.P50 >= threshold.MeasurableDecodeS {
		return peakOverlap(generating)
	}
	return peakOverlap(open)
}

func anyAnswer(*timedAnswer) bool { return true }

// together is what the run had in flight while its batch was about as full as it got.
func (r *timedRun) together(peak int) *result.Together {
	full := func(depth int, counts func(*timedAnswer) bool) bool {
		return float64(r.peakConcurrency(depth, counts)) >= max(threshold.ReachedShare*float64(peak), 1)
	}
	found, longest := &result.Together{}, 0
	for _, a := range r.answers {
		longest, found.CachedTokens = max(longest, stat.OrZero(a.PromptTokens)), max(found.CachedTokens, a.cached())
	}
	promptsOf := func(cold bool) int {
		return sort.Search(longest, func(tokens int) bool {
			return !full(0, func(a *timedAnswer) bool {
				return stat.OrZero(a.PromptTokens) > tokens && (!cold || 2*a.cached() < tokens+1)
			})
		})
	}
	for depth := 0; full(depth, anyAnswer); depth++ {
		found.DecodedTokens = 1 << depth
	}
	found.PromptTokens, found.ColdPromptTokens = promptsOf(false), promptsOf(true)
	return found
}

// shareOutHits divides the server's count of cached tokens among the answers that may have had some and do not say.
func (r *timedRun) shareOutHits() {
	hits, counted := r.pass.Counters[record.CounterCacheHits]
	var silent []*timedAnswer
	prompts := 0
	for i := range r.answers {
		a := &r.answers[i]
		if hits -= float64(stat.OrZero(a.cachedTokens)); a.cachedTokens == nil && a.request.ReuseCache && counted {
			silent, prompts = append(silent, a), prompts+stat.OrZero(a.PromptTokens)
		}
	}
	for _, a := range silent {
		a.likelyCached = new(int(min(max(hits, 0)/float64(max(prompts, 1)), 1) * float64(stat.OrZero(a.PromptTokens))))
	}
}

// cached takes a request that may reuse a prefix to have done so, where the server counts nothing.
func (a *timedAnswer) cached() int {
	if known := cmp.Or(a.cachedTokens, a.likelyCached); known != nil || !a.request.ReuseCache {
		return stat.OrZero(known)
	}
	return stat.OrZero(a.PromptTokens)
}

// cacheHitsOf is nil unless some requests had the server to themselves, both cold and after their prefix was cached.
func cacheHitsOf(answers []*timedAnswer) *result.CacheHits {
	var hits, colds []float64
	groups, prompts, cached := map[string]bool{}, 0, (*int)(nil)
	answers = slices.DeleteFunc(slices.Clone(answers), func(a *timedAnswer) bool {
		return !a.request.Alone || a.request.CacheGroup == "" || a.TTFTS == nil
	})
	for _, a := range answers {
		if !a.request.ReuseCache {
			continue
		}
		hits, prompts, groups[a.request.CacheGroup] = append(hits, *a.TTFTS), prompts+stat.OrZero(a.PromptTokens), true
		if a.cachedTokens != nil || a.likelyCached != nil {
			cached = new(stat.OrZero(cached) + a.cached())
		}
	}
	for _, a := range answers {
		if !a.request.ReuseCache && groups[a.request.CacheGroup] {
			colds = append(colds, *a.TTFTS)
		}
	}
	if len(colds) == 0 {
		return nil
	}
	slices.Sort(hits)
	found := &result.CacheHits{
		Requests: len(hits), PromptTokens: prompts / len(hits),
		TTFTS: hits[len(hits)/4], ColdTTFTS: *stat.Describe(colds).P50,
	}
	if cached != nil && prompts > 0 {
		found.CachedShare = new(float64(*cached) / float64(prompts))
	}
	return found
}

type span struct{ from, to float64 }

func peakOverlap(spans []span) (peak int) {
	type edge struct {
		at   float64
		step int
	}
	edges := make([]edge, 0, 2*len(spans))
	for _, span := range spans {
		edges = append(edges, edge{span.from, 1}, edge{span.to, -1})
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), a.step-b.step) })
	current := 0
	for _, edge := range edges {
		current += edge.step
		peak = max(peak, current)
	}
	return peak
}

// waves summarises the run's waves. It has none if it was a closed loop, or if an answer lacks its token count.
func (r *timedRun) waves() (waves []result.Wave) {
	byWave := slices.Clone(r.inOrder())
	slices.SortStableFunc(byWave, func(a, b timedAnswer) int { return a.wave - b.wave })
	for len(byWave) > 0 && byWave[0].wave > 0 {
		number, wave := byWave[0].wave, result.Wave{StreamDecodeTokensS: []float64{}}
		began, ended := byWave[0].sentS, byWave[0].endS
		for ; len(byWave) > 0 && byWave[0].wave == number; byWave = byWave[1:] {
			a := byWave[0]
			began, ended = min(began, a.sentS), max(ended, a.endS)
			wave.StreamDecodeTokensS = stat.AppendKnown(wave.StreamDecodeTokensS, a.DecodeTokensS)
			switch {
			case a.failure != nil:
				wave.Errors++
			case a.OutputTokens == nil:
				return nil
			default:
				wave.OutputTokens += *a.OutputTokens
			}
		}
		if wave.WallS = ended - began; wave.WallS > 0 {
			wave.OutputTokensS = float64(wave.OutputTokens) / wave.WallS
			waves = append(waves, wave)
		}
	}
	return waves
}

// DescribeWaves summarises their throughputs.
func DescribeWaves(waves []result.Wave) *result.Distribution {
	var rates []float64
	for _, wave := range waves {
		rates = append(rates, wave.OutputTokensS)
	}
	return stat.Describe(rates)
}
