package timing

import (
	"fmt"
	"math"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// unequalWork warns where the sides were sent the same requests, and yet did not do the same work.
func unequalWork(cell *result.Cell) (warnings []string) {
	stock, patched := cell.Stock, cell.Patched
	differ := func(what, unit string, a, b *float64, by float64) {
		if a != nil && b != nil && math.Abs(*a-*b) > by {
			warnings = append(warnings, fmt.Sprintf("At %s %s: %.1f%s for stock against %.1f%s.",
				cell.Name(), what, *a, unit, *b, unit))
		}
	}
	differ("the prefix cache served unequal shares of the prompt tokens", "%",
		cachedPercent(stock), cachedPercent(patched), threshold.CacheShareGapPoints)
	if length := meanOutputTokens(stock); length != nil {
		differ("the outputs are of unequal length", " tokens",
			length, meanOutputTokens(patched), threshold.LengthGap**length)
	}
	if a, b := stock.Counters[record.CounterPreemptions], patched.Counters[record.CounterPreemptions]; a != b {
		warnings = append(warnings, fmt.Sprintf("At %s stock preempted %.0f requests and the patched server %.0f.",
			cell.Name(), a, b))
	}
	return warnings
}

// loadWarnings say where the load was not the one asked for.
func (s *Side) loadWarnings(cell *result.Cell, setting *result.Setting, runs []*timedRun) (warnings []string) {
	if traffic := setting.Traffic; traffic != nil && traffic.FellBehind {
		warnings = append(warnings, fmt.Sprintf("At %s inferpair fell behind while timing %s: one request in a "+
			"hundred was sent over %.0f ms late, and the latencies include that. Give it a core of its own, and see "+
			"that the server accepts connections quickly.", cell.Name(), s.Label, 1e3**traffic.LatenessS.P99))
	}
	if !cell.OpenLoop && setting.FallsShortOf(cell.Level) {
		warnings = append(warnings, fmt.Sprintf("At %s the %s server served at most %d of the streams at once, "+
			"so that concurrency was not reached.", cell.Name(), s.Label, *setting.PeakConcurrency))
	}
	var load float64
	for _, run := range runs {
		load = max(load, stat.OrZero(run.pass.ClientLoad))
	}
	if load > threshold.ClientLoad {
		warnings = append(warnings, fmt.Sprintf("At %s inferpair itself used %.0f%% of its CPU while timing %s: "+
			"the client was saturated and may be the limit.", cell.Name(), 100*load, s.Label))
	}
	return warnings
}

func cachedPercent(s *result.Setting) *float64 {
	if s.InputTokens == nil || *s.InputTokens == 0 {
		return nil
	}
	hits, measured := s.Counters[record.CounterCacheHits]
	if s.CachedTokens != nil {
		hits, measured = float64(*s.CachedTokens), true
	}
	if !measured {
		return nil
	}
	return new(100 * hits / float64(*s.InputTokens))
}

func meanOutputTokens(s *result.Setting) *float64 {
	if s.OutputTokens == nil {
		return nil
	}
	return new(float64(*s.OutputTokens) / float64(s.E2ES.N))
}

// WasMostlyCached says that stock took most of a cell's prompt tokens from its prefix cache.
func WasMostlyCached(cell *result.Cell) bool {
	return !cell.Supplement && stat.OrZero(cachedPercent(cell.Stock)) > 50
}
