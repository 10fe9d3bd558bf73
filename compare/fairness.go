package compare

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/resources"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/internal/timing"
)

// designWarnings concern the comparison as a whole.
func (p *pair) designWarnings(result *Result) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	stock, patched := p.stock.Capture, p.patched.Capture
	if result.Design.NotJudged == "" && !result.Design.Paired {
		warn("The servers did not take turns, " +
			"so other load or heat between the captures can look like a change in speed. " +
			"`inferpair run` alternates them.")
	}
	var settings []string
	for _, difference := range result.Differences {
		switch name := strings.TrimPrefix(difference.Name, "setting "); name {
		case "server", "version", "command", "hardware", "program digest":
		case "kernel", "GPU driver", "GPU count":
			warn("The %s differs: %s against %s.",
				name, cmp.Or(difference.Stock, "unknown"), cmp.Or(difference.Patched, "unknown"))
		default:
			settings = append(settings, name)
		}
	}
	if len(settings) > 0 {
		warn("The servers differ in %s. Unless that is the patch, the comparison is not like for like.",
			strings.Join(settings, ", "))
	}
	if stock.Hardware.Remote && patched.Hardware.Remote && host(stock.Server.URL) != host(patched.Server.URL) {
		warn("The servers are on two different remote machines, which may not be alike.")
	}
	// Both sides then hit the cache alike, so no comparison of them shows it.
	if !stock.Server.Supports.CacheControl && slices.ContainsFunc(result.Cells, wasMostlyCached) {
		warn("Most of the prompts came from the server's prefix cache, which inferpair could not bypass. So prefill " +
			"was hardly tested, and first-token times are too short. Turn that cache off.")
	}
	if !p.numerics.Followed() && len(patched.Schedule.Forced) > 0 && stock.ID != patched.ID {
		warn("The patched server was made to follow the tokens of another capture than this stock one, so answers " +
			"are compared only until they part ways.")
	}
	return warnings
}

func wasMostlyCached(cell *Cell) bool {
	if cell.Stock == nil || cell.Supplement {
		return false
	}
	percent := cell.Stock.cachedPercent()
	return percent != nil && *percent > 50
}

func host(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Hostname()
}

// cellWarnings name what made one cell's speed comparison unfair.
func (p *pair) cellWarnings(cell *Cell, phase string) (warnings []string) {
	stock, patched := cell.Stock, cell.Patched
	differ := func(what, unit string, a, b *float64, by float64) {
		if a != nil && b != nil && math.Abs(*a-*b) > by {
			warnings = append(warnings, fmt.Sprintf("At %s %s: %.1f%s for stock against %.1f%s.",
				cell.Name(), what, *a, unit, *b, unit))
		}
	}
	differ("the prefix cache served unequal shares of the prompt tokens", "%",
		stock.cachedPercent(), patched.cachedPercent(), threshold.CacheShareGapPoints)
	if length := stock.meanOutputTokens(); length != nil {
		differ("the outputs are of unequal length", " tokens",
			length, patched.meanOutputTokens(), threshold.LengthGap**length)
	}
	if a, b := stock.Counters[record.CounterPreemptions], patched.Counters[record.CounterPreemptions]; a != b {
		warnings = append(warnings, fmt.Sprintf("At %s stock preempted %.0f requests and the patched server %.0f.",
			cell.Name(), a, b))
	}
	stockRuns, patchedRuns := p.stock.runsOf(phase, cell.Level), p.patched.runsOf(phase, cell.Level)
	return slices.Concat(warnings,
		p.stock.loadWarnings(cell, stock, stockRuns), p.patched.loadWarnings(cell, patched, patchedRuns),
		resources.Unfairness(cell.Name(), p.stock.sampled(stockRuns), p.patched.sampled(patchedRuns)))
}

// loadWarnings say where the load was not the one asked for.
func (s *capturedSide) loadWarnings(cell *Cell, setting *Setting, runs []*timing.Run) (warnings []string) {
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
		if run.Pass.ClientLoad != nil {
			load = max(load, *run.Pass.ClientLoad)
		}
	}
	if load > threshold.ClientLoad {
		warnings = append(warnings, fmt.Sprintf("At %s inferpair itself used %.0f%% of its CPU while timing %s: "+
			"the client was saturated and may be the limit.", cell.Name(), 100*load, s.Label))
	}
	return warnings
}

// FallsShortOf reports whether the server never generated for about so many requests at once.
func (s *Setting) FallsShortOf(level int) bool {
	return s.PeakConcurrency != nil && float64(*s.PeakConcurrency) < threshold.ReachedShare*float64(level)
}

func (s *Setting) cachedPercent() *float64 {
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

func (s *Setting) meanOutputTokens() *float64 {
	if s.OutputTokens == nil {
		return nil
	}
	return new(float64(*s.OutputTokens) / float64(s.E2ES.N))
}
