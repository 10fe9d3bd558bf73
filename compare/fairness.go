package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

func designOf(stock, patched *record.Capture) Design {
	a, b := stock.Schedule, patched.Schedule
	design := Design{Paired: a.Pairing != "" && a.Pairing == b.Pairing, Unit: "run", Looks: max(a.Looks, b.Looks, 1)}
	design.NotJudged = cmp.Or(a.IgnoreSpeed, b.IgnoreSpeed)
	if a.Managed || b.Managed {
		design.Unit = "start"
	}
	if stockHas, patchedHas := machine(stock.Hardware), machine(patched.Hardware); stockHas != patchedHas && (!design.Paired || !shareCards(stock.Hardware, patched.Hardware)) {
		design.NotJudged = fmt.Sprintf("the sides ran on different hardware (%s against %s)", stockHas, patchedHas)
	}
	return design
}

// shareCards says that two sides of one run had the same card at hand. A side lists every card of its machine
// when it was seen on none, and a patch that falls back to the CPU must not escape the speed gate by that.
func shareCards(stock, patched record.Hardware) bool {
	return !stock.Remote && !patched.Remote && slices.ContainsFunc(stock.GPUs, func(ours record.GPU) bool {
		return slices.ContainsFunc(patched.GPUs, func(theirs record.GPU) bool { return ours.Address == theirs.Address })
	})
}

// machine names what decides a server's speed.
func machine(hardware record.Hardware) string {
	var parts []string
	if hardware.Remote {
		parts = append(parts, "another machine")
	}
	if hardware.CPU != "" {
		parts = append(parts, fmt.Sprintf("%s with %d cores", hardware.CPU, hardware.Cores))
	}
	if cards := eachGPU(hardware, func(gpu record.GPU) string { return gpu.Name }); cards != "" {
		parts = append(parts, cards)
	}
	return strings.Join(parts, ", ")
}

func eachGPU(hardware record.Hardware, fact func(record.GPU) string) string {
	var facts []string
	for _, gpu := range hardware.GPUs {
		facts = append(facts, fact(gpu))
	}
	slices.Sort(facts)
	return strings.Join(slices.Compact(facts), ", ")
}

// facts lists what a manifest says of its server and machine, by name.
func facts(manifest *record.Manifest) map[string]string {
	count := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	server, hardware := manifest.Server, manifest.Hardware
	facts := map[string]string{
		"server": server.Dialect, "version": server.Version, "model": server.Model, "command": server.Command, "extra body": server.ExtraBody,
		"context limit": count(server.ContextLimit), "slots": count(server.Slots),
		"hardware": machine(hardware), "GPU count": count(len(hardware.GPUs)), "kernel": hardware.Kernel,
		"GPU driver": eachGPU(hardware, func(gpu record.GPU) string { return gpu.Driver }),
	}
	for name, value := range server.Settings {
		facts["setting "+name] = value
	}
	return facts
}

func differences(stock, patched *record.Manifest) (found []Difference) {
	stockFacts, patchedFacts := facts(stock), facts(patched)
	names := slices.AppendSeq(slices.Collect(maps.Keys(stockFacts)), maps.Keys(patchedFacts))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		a, b := stockFacts[name], patchedFacts[name]
		// A setting that only one server reports says that the servers differ, which is listed already.
		if a != b && (a != "" && b != "" || !strings.HasPrefix(name, "setting ")) {
			found = append(found, Difference{name, a, b})
		}
	}
	return found
}

// designWarnings concern the comparison as a whole.
func (p *pair) designWarnings(result *Result) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	stock, patched := p.stock.Capture, p.patched.Capture
	switch {
	case result.Design.NotJudged != "":
	case min(stock.Schedule.Runs, patched.Schedule.Runs) == 1:
		warn("One run a side gives no interval for speed; use --runs 4 or more.")
	case !result.Design.Paired:
		warn("The sides were not interleaved, so drift between the two captures can look like a change in speed; " +
			"the intervals are Welch's. `inferpair run` alternates them.")
	}
	if starts := timedStarts(patched); patched.Complete && patched.Schedule.Managed && starts < patched.Schedule.Runs {
		warn("There were fewer server starts than runs (%d for %d). The start is the sampling unit, so speed intervals are wider, "+
			"and one start gives none.", starts, patched.Schedule.Runs)
	}
	var settings []string
	for _, difference := range result.Differences {
		switch name := strings.TrimPrefix(difference.Name, "setting "); name {
		case "server", "version", "command", "hardware":
		case "kernel", "GPU driver", "GPU count":
			warn("The %s differs: %s against %s.", name, cmp.Or(difference.Stock, "unknown"), cmp.Or(difference.Patched, "unknown"))
		default:
			settings = append(settings, name)
		}
	}
	if len(settings) > 0 {
		warn("The servers differ in %s. Unless that is the patch, the comparison is not like for like.", strings.Join(settings, ", "))
	}
	if stock.Hardware.Remote && patched.Hardware.Remote && host(stock.Server.URL) != host(patched.Server.URL) {
		warn("The servers are on two other machines, which may not be alike.")
	}
	if !p.patchedFollowsStock() && len(patched.Schedule.Forced) > 0 && stock.ID != patched.ID {
		warn("The patched capture's teacher-forced views followed another capture's tokens, so they are left out.")
	}
	return warnings
}

func host(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Hostname()
}

func timedStarts(capture *record.Capture) int {
	starts := map[int]bool{}
	for _, pass := range capture.Passes {
		if pass.View == record.Timed {
			starts[pass.Start] = true
		}
	}
	return len(starts)
}

// cellWarnings name what made one cell's speed comparison unfair.
func (p *pair) cellWarnings(cell *Cell, phase string) (warnings []string) {
	stock, patched := cell.Stock, cell.Patched
	differ := func(what, unit string, a, b *float64, by float64) {
		if a != nil && b != nil && math.Abs(*a-*b) > by {
			warnings = append(warnings, fmt.Sprintf("At %s %s: %.1f%s for stock against %.1f%s.", cell.Name(), what, *a, unit, *b, unit))
		}
	}
	differ("the prefix cache served unequal shares of the prompt tokens", "%", stock.cachedPercent(), patched.cachedPercent(), 5)
	if length := stock.meanOutputTokens(); length != nil {
		differ("the outputs are of unequal length", " tokens", length, patched.meanOutputTokens(), 0.02**length)
	}
	if a, b := stock.Counters[record.CounterPreemptions], patched.Counters[record.CounterPreemptions]; a != b {
		warnings = append(warnings, fmt.Sprintf("At %s stock preempted %.0f requests and the patched server %.0f.", cell.Name(), a, b))
	}
	stockRuns, patchedRuns := p.stock.runsOf(phase, cell.Level), p.patched.runsOf(phase, cell.Level)
	return slices.Concat(warnings,
		p.stock.loadWarnings(cell, stock, stockRuns), p.patched.loadWarnings(cell, patched, patchedRuns),
		conditionWarnings(cell.Name(), sampledRuns(stockRuns), sampledRuns(patchedRuns)))
}

// loadWarnings say where the load was not the one asked for.
func (s *source) loadWarnings(cell *Cell, setting *Setting, runs []*timedRun) (warnings []string) {
	if setting.FallsShortOf(cell.Level) {
		warnings = append(warnings, fmt.Sprintf("At %s the %s server served at most %d of the streams at once, so that concurrency was not reached.",
			cell.Name(), s.Label, *setting.PeakConcurrency))
	}
	var load float64
	for _, run := range runs {
		if run.pass.ClientLoad != nil {
			load = max(load, *run.pass.ClientLoad)
		}
	}
	if load > 0.8 {
		warnings = append(warnings, fmt.Sprintf("At %s inferpair itself used %.0f%% of its CPU while timing %s: the client was saturated and may be the limit.",
			cell.Name(), 100*load, s.Label))
	}
	return warnings
}

// FallsShortOf reports whether the server never generated for about so many requests at once.
// Staggered prefills keep a busy server a little under a high level.
func (s *Setting) FallsShortOf(level int) bool {
	return s.PeakConcurrency != nil && float64(*s.PeakConcurrency) < 0.9*float64(level)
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
