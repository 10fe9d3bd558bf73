package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// These rules need no flag. They object to two large costs that throughput does not show.

// firstTokenLater fails a proven rise in the usual time to the first token, of all prompts or of those of one length.
func firstTokenLater(s subject) (rulings []ruling) {
	// In a growing queue a first token's wait is chance. Throughput and requestsShed judge that.
	if s.cell.Comparison == nil || trafficOf(s.cell.Stock).QueueGrowth != nil {
		return nil
	}
	accepted := acceptedRise(s)
	if math.IsInf(accepted, 1) {
		return nil
	}
	tests := s.amongCases(len(s.result.Cells) * (2 + len(s.cell.Stock.PrefillByLength)))
	weigh := func(metric, what string, stockS float64) {
		change := s.cell.Change(metric)
		if !s.hasInterval(change) || stockS*change.Percent/100 < threshold.NoticedDelayS {
			return
		}
		corrected := *change.Corrected(tests)
		status, _ := Limit{bound: accepted}.weigh(change.Percent, corrected, provenRiseOf(change, metric, tests))
		suspect := change.CI95[0] > accepted || change.Percent > accepted+threshold.SuspectRisePoints && corrected[0] > 0
		text := describeRise(what, change)
		late := ruling{topic: firstTokenGate, status: result.Inconclusive}
		switch {
		case status != result.Fail && !suspect:
			return
		case trafficOf(s.cell.Patched).FellBehind:
			text += ". " + sentTooLate
		case s.unproven() != "":
			late.speedOpen, late.wantsRuns, late.needsRuns = true, true, true
			text += fmt.Sprintf(", which is too much to pass. It is not proven: %s. %s", s.unproven(), proveInTurns)
		case status == result.Fail:
			late.status = result.Fail
			text += fmt.Sprintf(", a proven rise of over %.3g%%. --max-ttft sets what you accept.", accepted)
		default:
			late.speedOpen, late.wantsRuns, late.needsRuns = true, true, true
			text += fmt.Sprintf(". A rise of over %.3g%% is not proven, but this is too large to pass. %s", accepted,
				adviseOn(s, change.Spread, change.Units, 1+accepted/100, tests))
		}
		late.why = remark(text)
		rulings = append(rulings, late)
	}
	usual := cmp.Or(s.cell.Stock.TTFTS, &result.Distribution{})
	if usual.P50 != nil {
		weigh(result.MetricTTFT+"_p50", "the median time to first token", *usual.P50)
	}
	if usual.Mean != nil { // which shows a few prompts that are much later
		weigh(result.MetricTTFT, "the mean time to first token", *usual.Mean)
	}
	for _, prefill := range s.cell.Stock.PrefillByLength {
		// A request or two of a length say more of where they fell in a batch than of that length.
		if prefill.Requests >= threshold.PromptsOfALength {
			what := fmt.Sprintf("the time to first token of %d-token prompts", prefill.PromptTokens)
			weigh(prefill.Metric(), what, prefill.TTFTS)
		}
	}
	if failed := slices.IndexFunc(rulings, ruling.fails); failed >= 0 {
		return rulings[failed : failed+1]
	}
	return rulings[:min(len(rulings), 1)]
}

// acceptedRise is the percentage by which the first token may come later. It is infinite where a limit of the user's
// judges that instead. To accept a slower server is to accept that its first token is as much slower.
func acceptedRise(s subject) float64 {
	loss, _ := acceptedLoss(s)
	accepted := float64(threshold.NotableRisePercent)
	// In a closed loop a faster server gets its next request sooner, so each may wait for every other stream's prefill.
	gain := s.cell.Change(result.MetricThroughput)
	if !s.cell.OpenLoop && gain != nil && gain.Percent > 0 && gain.Measurable() {
		accepted = max(accepted, 100*float64(s.cell.Level-1))
	}
	for _, limit := range s.policy.limitsAt(s.cell) {
		switch {
		case limit.gate == MaxTTFT, limit.gate == minSLOAttainment && s.result.SLO.TTFTS > 0:
			return math.Inf(1)
		case limit.metric == result.MetricThroughput:
			loss = max(loss, -limit.bound)
		}
	}
	return max(accepted, 100*loss/max(100-loss, 0))
}

// vramGrew fails a large rise in the memory that the server needs, unless a limit of the user's judges that instead.
func vramGrew(s subject) []ruling {
	limited := slices.ContainsFunc(s.policy.limitsAt(s.cell), func(l Limit) bool { return l.gate == MaxVRAMIncrease })
	if limited || s.cell.Comparison == nil || !s.cardsAlike {
		return nil
	}
	before, after, whose := ownVRAM(s)
	// A stock server that holds next to nothing is not on the GPU, and moving there is no rise.
	if whose == notKnown || min(before, after-before) < threshold.NoticedVRAMBytes ||
		after <= before*(1+threshold.NotableRisePercent/100.0) {
		return nil
	}
	grew := ruling{topic: vramGate, status: result.Fail}
	text := fmt.Sprintf("peak VRAM went from %.2f to %.2f GiB, a rise of %.0f%%. ", before/(1<<30), after/(1<<30),
		100*(after/before-1))
	switch {
	case whose == ofServer:
		text = "the server's " + text
	case !s.result.Design.Paired && s.result.Stock.Server.URL != s.result.Patched.Server.URL:
		grew.status = result.Inconclusive
		text = "the card's " + text + "That may be stock's server, if it is still loaded: stop it, and capture again. "
	default:
		text = "the card's " + text + "What other processes held there could not be told apart. "
	}
	grew.why = remark(text + "--max-vram-increase sets what you accept.")
	return []ruling{grew}
}

// vramOwner says what a figure of VRAM covers.
type vramOwner int

const (
	notKnown vramOwner = iota
	ofCards            // with whatever else was on them
	ofServer
)

// ownVRAM is each side's peak without what other processes held on its cards, as far as that can be told apart.
func ownVRAM(s subject) (stock, patched float64, whose vramOwner) {
	a, b := s.cell.Stock, s.cell.Patched
	idleA, idleB := s.result.Stock.Memory.IdleVRAMBytes, s.result.Patched.Memory.IdleVRAMBytes
	switch {
	case a.PeakProcessVRAMBytes != nil && b.PeakProcessVRAMBytes != nil:
		return *a.PeakProcessVRAMBytes, *b.PeakProcessVRAMBytes, ofServer
	case a.PeakVRAMBytes == nil || b.PeakVRAMBytes == nil || shareGPU(s.result):
		return 0, 0, notKnown
	case idleA != nil && idleB != nil:
		return *a.PeakVRAMBytes - *idleA, *b.PeakVRAMBytes - *idleB, ofServer
	}
	return *a.PeakVRAMBytes, *b.PeakVRAMBytes, ofCards
}

// leftTheGPU is the finding that explains a loss of speed, if stock used a GPU and the patched server next to none.
func leftTheGPU(whole subject, verdict *result.Verdict) []result.Finding {
	for _, cell := range whole.result.Cells {
		slower := func(c result.Check) bool {
			return c.Level == cell.Key() && c.Status == result.Fail && verdict.Levels[c.Level].Speed == result.Slower
		}
		if !slices.ContainsFunc(verdict.Checks, slower) {
			continue
		}
		if how := howIdle(whole.at(cell)); how != "" {
			summary := "The patched server has left the GPU: " + how + ". Its log may say why it fell back to the CPU."
			return []result.Finding{{Kind: result.FindingLeftGPU, Summary: summary}}
		}
	}
	return nil
}

// busySensor is the share of time in which a card was working, in percent.
const busySensor = "gpu_busy_percent"

// howIdle says what shows that the patched server hardly used a GPU where stock did, or is empty.
func howIdle(s subject) string {
	stock, patched := s.cell.Stock, s.cell.Patched
	before, after, whose := ownVRAM(s)
	// A process that was seen, and not on any card, holds nothing there.
	if own := stock.PeakProcessVRAMBytes; own != nil && patched.PeakProcessVRAMBytes == nil &&
		patched.PeakHostMemoryBytes != nil && *own >= threshold.NoticedVRAMBytes {
		return fmt.Sprintf("it was not seen on one, where stock held %.1f GiB", *own/(1<<30))
	}
	if whose != notKnown && before >= threshold.NoticedVRAMBytes && after < threshold.IdleShare*before {
		return fmt.Sprintf("it held %.1f GiB there, and stock %.1f", max(after, 0)/(1<<30), before/(1<<30))
	}
	was, is := stock.Telemetry[busySensor], patched.Telemetry[busySensor]
	if was != nil && is != nil && *was.Mean >= threshold.BusyPercent && *is.Mean < threshold.IdleShare**was.Mean {
		return fmt.Sprintf("that was %.0f%% busy, and %.0f%% under stock", *is.Mean, *was.Mean)
	}
	return ""
}
