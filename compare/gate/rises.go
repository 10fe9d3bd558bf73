package gate

import (
	"fmt"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// rise is a large cost of the patch that throughput need not show.
type rise struct {
	what    string // in the headline
	percent float64
	cell    *compare.Cell
	account string
	gate    string // of the check that objects to such a rise, if there is one
}

func (r rise) headline() string { return fmt.Sprintf("%s rose by %.0f%%", r.what, r.percent) }

func (r rise) String() string { return "At " + r.cell.Name() + ", " + r.account + "." }

// notableRises gives the largest rise in each of first-token time, tail latency and peak VRAM, if it is over the limit
// and beyond chance. They are named even where a limit accepts them, or they are too doubtful to fail.
func notableRises(whole subject) (rises []rise) {
	for _, find := range []func(subject) []rise{firstTokenRises, tailRises, vramRises} {
		largest := rise{percent: threshold.NotableRisePercent}
		for _, cell := range whole.result.Cells {
			if cell.Comparison == nil || cell.Supplement {
				continue
			}
			for _, found := range find(whole.at(cell)) {
				if found.percent > largest.percent {
					largest = found
				}
			}
		}
		if largest.cell != nil {
			rises = append(rises, largest)
		}
	}
	return rises
}

// firstTokenRises looks at single prompt lengths only if the mean hides the rise, since they are noisier.
func firstTokenRises(s subject) []rise {
	const what = "the time to first token"
	if overall := provenRise(s, compare.MetricTTFT, what, what); overall != nil {
		return overall
	}
	var rises []rise
	for _, prefill := range s.cell.Stock.PrefillByLength {
		named := fmt.Sprintf("%s of %d-token prompts", what, prefill.PromptTokens)
		rises = append(rises, provenRise(s, prefill.Metric(), named, named)...)
	}
	return rises
}

func tailRises(s subject) (rises []rise) {
	words := strings.NewReplacer(compare.MetricE2E, "a whole answer", compare.MetricTPOT, "an output token",
		compare.MetricTTFT, "the first token")
	for _, metric := range []string{compare.MetricE2E, compare.MetricTPOT, compare.MetricTTFT} {
		if metric != compare.MetricTTFT || firstTokenRises(s) == nil { // which would say the same
			exactly := "the p99 time for " + words.Replace(metric)
			rises = append(rises, provenRise(s, metric+"_p99", "tail latency", exactly)...)
		}
	}
	return rises
}

// provenRise is nil unless a metric's rise is large, and beyond chance among all that are looked at.
func provenRise(s subject, metric, what, exactly string) []rise {
	change := lookup.Change(s.cell, metric)
	if lacksInterval(s, change, what) != nil || change.Percent <= threshold.NotableRisePercent {
		return nil
	}
	const metricsOfAnyCell = 4
	tests := len(s.result.Cells) * (metricsOfAnyCell + len(s.cell.Stock.PrefillByLength))
	if change.Corrected(tests)[0] <= 0 && provenRiseOf(change, metric, tests)[0] <= 0 {
		return nil
	}
	account := exactly + " rose by " + strings.TrimPrefix(describeChange(change), "+")
	if strings.HasSuffix(metric, "_p99") {
		return []rise{{what, change.Percent, s.cell, account, ""}}
	}
	return []rise{{what, change.Percent, s.cell, account, firstTokenGate}}
}

// provenRiseOf pulls in extreme runs only for a figure of all requests. A few requests of one length vary so much by
// where they fall in a batch that the remaining runs would agree by chance.
func provenRiseOf(change *compare.Change, metric string, tests int) compare.Interval {
	if strings.HasPrefix(metric, compare.MetricTTFTAt) {
		return *change.Corrected(tests)
	}
	return provenChange(change, tests)
}

func vramRises(s subject) []rise {
	if peak := readVRAM(s); peak.interval != nil && cardsAreAlike(s.result.Design) {
		return []rise{{"peak VRAM", peak.figure, s.cell, peak.account, vramGate}}
	}
	return nil
}
