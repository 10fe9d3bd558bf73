package gate

import (
	"fmt"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// rise is a large cost of the patch that throughput need not show.
type rise struct {
	what    string // in the headline
	percent float64
	cell    *result.Cell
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
	if overall := provenRise(s, result.MetricTTFT, what, what, firstTokenGate); overall != nil {
		return overall
	}
	var rises []rise
	for _, prefill := range s.cell.Stock.PrefillByLength {
		named := fmt.Sprintf("%s of %d-token prompts", what, prefill.PromptTokens)
		rises = append(rises, provenRise(s, prefill.Metric(), named, named, firstTokenGate)...)
	}
	return rises
}

func tailRises(s subject) []rise {
	tail := func(metric, of string) []rise {
		return provenRise(s, metric+"_p99", "tail latency", "the p99 time for "+of, "")
	}
	rises := append(tail(result.MetricE2E, "a whole answer"), tail(result.MetricTPOT, "an output token")...)
	if firstTokenRises(s) == nil { // which would say the same
		rises = append(rises, tail(result.MetricTTFT, "the first token")...)
	}
	return rises
}

// provenRise is nil unless a metric's rise is large, and beyond chance among all that are looked at.
func provenRise(s subject, metric, what, exactly, gate string) []rise {
	change := s.cell.Change(metric)
	if !s.hasInterval(change) || change.Percent <= threshold.NotableRisePercent || s.unproven() != "" {
		return nil
	}
	const metricsOfAnyCell = 4
	tests := len(s.result.Cells) * (metricsOfAnyCell + len(s.cell.Stock.PrefillByLength))
	if change.Corrected(tests)[0] <= 0 && provenRiseOf(change, metric, tests)[0] <= 0 {
		return nil
	}
	return []rise{{what, change.Percent, s.cell, describeRise(exactly, change), gate}}
}

// provenRiseOf pulls in extreme runs only for a figure of all requests. A few requests of one length vary so much by
// where they fall in a batch that the remaining runs would agree by chance.
func provenRiseOf(change *result.Change, metric string, tests int) result.Interval {
	if strings.HasPrefix(metric, result.MetricTTFTAt) {
		return *change.Corrected(tests)
	}
	return provenChange(change, tests)
}

func vramRises(s subject) []rise {
	if peak := readVRAM(s); peak.interval != nil && s.cardsAlike {
		return []rise{{"peak VRAM", peak.figure, s.cell, peak.account, vramGate}}
	}
	return nil
}
