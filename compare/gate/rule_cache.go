package gate

import (
	"cmp"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// These rules need no flag. They object to a cache that holds or saves much less, which a light load does not show.

// acceptedShrinking is the percentage by which a token's share of the cache may grow. A server that fills the GPU with
// its cache shows no rise in VRAM, so the limit on that stands for this too.
func acceptedShrinking(s subject) float64 {
	accepted := float64(threshold.NotableRisePercent)
	for _, limit := range s.policy.Limits {
		if limit.gate == MaxVRAMIncrease {
			accepted = max(accepted, limit.bound)
		}
	}
	return accepted
}

// capacityLost fails a patch whose KV cache holds far fewer tokens.
func capacityLost(s subject) []ruling {
	stock, patched := s.result.Stock.Server, s.result.Patched.Server
	if stock == nil || patched == nil || patched.CacheTokens == 0 || !s.cardsAlike || stock.Dialect != patched.Dialect ||
		100*float64(stock.CacheTokens) <= (100+acceptedShrinking(s))*float64(patched.CacheTokens) {
		return nil
	}
	why := say("The patched server's cache holds %d tokens, and stock's %d. ", patched.CacheTokens, stock.CacheTokens)
	// SGLang takes a share of what is free, so one that starts beside another gets less.
	share := func(server *record.Server) string {
		return cmp.Or(server.Settings["gpu_memory_utilization"], server.Settings["mem_fraction_static"])
	}
	if share(stock) != share(patched) || stock.Dialect == "sglang" && s.result.Design.Unit == result.UnitRound {
		return holdBack(cacheGate, "%sThey may not have been given the same memory: start each alone, with the same "+
			"share of the GPU.", why)
	}
	return fail(cacheGate, "%sSo it serves fewer requests at once. --max-vram-increase sets what you accept.", why)
}

// preemptsMore fails a patch that has to set many requests aside for want of cache, where stock does not.
func preemptsMore(s subject) []ruling {
	stock, patched := s.cell.Stock, s.cell.Patched
	if s.cell.Comparison == nil || s.cell.OpenLoop || !s.cardsAlike || capacityLost(s) != nil ||
		acceptedShrinking(s) > threshold.NotableRisePercent || stat.OrZero(stock.Requests) == 0 {
		return nil
	}
	before, counted := stock.Counters[record.CounterPreemptions]
	after, requests := patched.Counters[record.CounterPreemptions], float64(stat.OrZero(patched.Requests))
	if !counted || after < max(threshold.LeastPreemptions, threshold.PreemptedShare*requests) ||
		after/requests <= threshold.MorePreemptions*before/float64(*stock.Requests) {
		return nil
	}
	return fail(cacheGate, "the patched server preempted %.0f times in %.0f requests, and stock %.0f times in %d. "+
		"So its cache holds less of this load.", after, requests, before, *stock.Requests)
}

// hitsSaveLess fails a patch whose prefix cache no longer spares the prefill. Each side's hits are set against its own
// cold prompt, so the machine's speed cancels.
func hitsSaveLess(s subject) []ruling {
	if s.cell.Comparison == nil || s.cell.Stock.CacheHits == nil || s.cell.Patched.CacheHits == nil {
		return nil
	}
	stock, patched := s.cell.Stock.CacheHits, s.cell.Patched.CacheHits
	lost := func(before, after float64) bool {
		return before >= threshold.LostSaving && after < (1-threshold.LostSaving)*before
	}
	if patched.CachedShare != nil && lost(stat.OrZero(stock.CachedShare), *patched.CachedShare) {
		return fail(cacheGate, "the prefix cache served %.0f%% of the tokens of %d prompts that extend an earlier one, "+
			"and stock's %.0f%%.", 100**patched.CachedShare, patched.Requests, 100**stock.CachedShare)
	}
	if s.result.Design.NotJudged != "" || patched.Requests < threshold.PromptsOfALength ||
		!lost(1-stock.TTFTS/stock.ColdTTFTS, 1-patched.TTFTS/patched.ColdTTFTS) ||
		patched.TTFTS < max(threshold.SlowerHits*stock.TTFTS, stock.TTFTS+threshold.HitDelayS) {
		return nil
	}
	return fail(cacheGate, "the prefix cache saves little time: after %d cached tokens the first token takes %.0f ms, "+
		"against %.0f ms cold. On stock it takes %.0f ms, against %.0f ms.", patched.PromptTokens,
		1e3*patched.TTFTS, 1e3*patched.ColdTTFTS, 1e3*stock.TTFTS, 1e3*stock.ColdTTFTS)
}
