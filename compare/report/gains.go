package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// shift is a change in one metric at one level that stands out from the variation between runs.
type shift struct {
	metric  string
	place   string // follows "at"
	percent float64
}

// size is logarithmic, so that a halving counts as much as a doubling.
func (s shift) size() float64 { return math.Abs(math.Log1p(s.percent / 100)) }

func isGain(metric string, percent float64) bool {
	return (percent > 0) == slices.Contains([]string{throughput.key, promptRate.key, goodput.key}, metric)
}

// gainsAndLosses names the largest gain and the largest loss of each metric, over all levels of the entries.
func gainsAndLosses(entries ...Entry) []fact {
	var gains, losses []shift
	for _, metric := range slices.Concat([]comparedMetric{throughput, goodput}, latencies, resources) {
		var largest [2]shift // the loss, then the gain
		for _, entry := range entries {
			for _, found := range entry.shifts(metric) {
				kept := &largest[0]
				if isGain(metric.key, found.percent) {
					kept = &largest[1]
				}
				if found.size() > kept.size() {
					*kept = found
				}
			}
		}
		losses, gains = append(losses, largest[0]), append(gains, largest[1])
	}
	gained, lost := shiftsInWords(gains), shiftsInWords(losses)
	if lost == "" { // a tail can rise, or a server be overloaded, while every mean stays
		lost = strings.Join(merged(entries, risesInWords), " ")
	}
	if gained == "" && lost == "" {
		return nil
	}
	none := "None stands out from the variation between runs."
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.judged() && e.provesSpeed() }) {
		none = "" // only memory was looked at
	}
	return []fact{{"Gains", cmp.Or(gained, none)}, {"Losses", cmp.Or(lost, none)}}
}

func risesInWords(v Variant) []string {
	if len(v.Verdict.Rises) == 0 {
		return nil
	}
	return []string{asSentence(prose.List(v.Verdict.Rises))}
}

func (e Entry) shifts(metric comparedMetric) (found []shift) {
	// Memory is so steady that a change of a few bytes is proven, and of no interest.
	const leastPercent = 1
	if !e.judged() {
		return nil
	}
	// Memory counts even where speed does not, unless the servers may have had different hardware.
	design := e.Result.Design
	if isMemory(metric) && design.NotJudged != "" && !design.Paired || !isMemory(metric) && !e.provesSpeed() {
		return nil
	}
	stockWasTried := slices.ContainsFunc(e.Result.Cells, (*result.Cell).Fitted)
	for _, level := range e.Result.Cells {
		change := level.Change(metric.key)
		if change == nil || !change.Measurable() || !(math.Abs(change.Percent) >= leastPercent) {
			continue
		}
		// To fit phases, stock alone is sent large batches first, which would pass for the patch's saving. VRAM is
		// level again once both have taken such a phase. Host memory never is, since servers keep old prompts there.
		counts := !level.Supplement
		if isMemory(metric) && change.Percent < 0 && stockWasTried {
			counts = metric.key == result.MetricVRAM && level.Fitted()
		}
		if !counts {
			continue
		}
		// With a fixed number of requests at a time, their latency only mirrors throughput.
		// Under traffic that both servers keep up with, throughput only mirrors the arrivals.
		if metric.key == result.MetricE2E && !level.OpenLoop &&
			level.Change(throughput.at(level).key) != nil ||
			metric.key == result.MetricThroughput && level.KeptUp() {
			continue
		}
		found = append(found, shift{metric.name, joinKnown(" in ", level.Name(), e.Name), change.Percent})
	}
	return found
}

// shiftsInWords puts the largest first, and names each place once. It passes over those that are zero.
func shiftsInWords(shifts []shift) string {
	shifts = slices.DeleteFunc(shifts, func(s shift) bool { return s == shift{} })
	slices.SortStableFunc(shifts, func(a, b shift) int { return cmp.Compare(b.size(), a.size()) })
	var places []string
	for _, same := range grouped(shifts, func(s shift) string { return s.place }) {
		changes := each(same, func(s shift) string { return s.metric + " " + rounded(s.percent) })
		places = append(places, "At "+same[0].place+": "+strings.Join(changes, ", ")+".")
	}
	return strings.Join(places, " ")
}

// provesSpeed says that a change in speed is known to be the patch's, and not the machine's.
func (v Variant) provesSpeed() bool { return v.judgesSpeed() && v.Result.Design.Unproven == "" }
