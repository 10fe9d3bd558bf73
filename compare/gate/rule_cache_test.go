package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestACacheThatHoldsOrSavesMuchLessFails(t *testing.T) {
	capacity := func(tokens int) func(*result.Result) {
		return func(r *result.Result) { r.Stock.Server.CacheTokens, r.Patched.Server.CacheTokens = 100_000, tokens }
	}
	preempting := func(stock, patched float64) func(*result.Result) {
		return func(r *result.Result) {
			cell := r.Cells[0]
			cell.Stock.Counters[record.CounterPreemptions], cell.Patched.Counters[record.CounterPreemptions] = stock, patched
		}
	}
	hits := func(seconds, cold float64, share *float64) func(*result.Result) {
		return func(r *result.Result) {
			r.Cells[0].Stock.CacheHits = &result.CacheHits{Requests: 8, TTFTS: 0.05, ColdTTFTS: 1, CachedShare: new(0.99)}
			r.Cells[0].Patched.CacheHits = &result.CacheHits{Requests: 8, TTFTS: seconds, ColdTTFTS: cold, CachedShare: share}
		}
	}
	for name, test := range map[string]struct {
		edit func(*result.Result)
		want result.Status
	}{
		"a quarter of the capacity": {capacity(25_000), result.Fail},
		"a little less":             {capacity(90_000), result.Pass},
		"more":                      {capacity(400_000), result.Pass},
		"not stated":                {capacity(0), result.Pass},
		"less, with less memory": {func(r *result.Result) {
			capacity(25_000)(r)
			r.Patched.Server.Settings = map[string]string{"gpu_memory_utilization": "0.3"}
		}, result.Inconclusive},
		"many preemptions":         {preempting(0, 40), result.Fail},
		"a few":                    {preempting(0, 3), result.Pass},
		"about as many as stock's": {preempting(30, 40), result.Pass},
		"hits that save no time":   {hits(1, 1, new(0.99)), result.Fail},
		"no hits":                  {hits(0.05, 0.05, new(0.0)), result.Fail},
		"a slower machine":         {hits(0.2, 4, new(0.99)), result.Pass},
		"a much faster prefill":    {hits(0.05, 0.06, nil), result.Pass},
	} {
		measured := compared(t, spec{Prompts: 16, Runs: 4}, spec{})
		test.edit(measured)
		if verdict := verdictOn(t, measured); verdict.Status != test.want || verdict.Numerics != result.Identical {
			t.Errorf("%s: got %s with %s numerics: %q", name, verdict.Status, verdict.Numerics, verdict.Reasons)
		}
	}
}
