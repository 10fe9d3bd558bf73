package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare"
)

// toleratedLossPercent is the loss of throughput that must be proven to fail a patch when no flag says otherwise.
const toleratedLossPercent = 5

func changeOf(cell *compare.Cell, metric string) *compare.Change {
	if cell.Comparison == nil {
		return nil
	}
	return cell.Comparison.Changes[metric]
}

func (j *judge) judgeSpeed(cell *compare.Cell, level *Level) {
	switch change := changeOf(cell, compare.MetricThroughput); {
	case j.result.Design.NotJudged != "":
		level.Speed = NotJudged
	case change == nil || change.CI95 == nil:
		level.Speed = NoInterval
	case !change.Measurable():
		level.Speed = NoMeasurableChange
	case change.CI95[0] > 0:
		level.Speed = Faster
	default:
		level.Speed = Slower
	}
	limits := j.policy.limitsAt(cell.Level)
	// In a closed loop a limit on mean latency is a limit on throughput too.
	if !slices.ContainsFunc(limits, func(l Limit) bool { return l.metric == compare.MetricThroughput || l.metric == compare.MetricE2E }) {
		j.checkForLoss(cell)
	}
	for _, limit := range limits {
		status, reason := j.ruleOnLimit(cell, limit)
		if status == Inconclusive && limit.metric != "" {
			j.verdict.SpeedEstablished = false
		}
		j.check(cell, Check{Gate: limit.gate, Status: status, Reason: reason})
	}
}

// checkForLoss is the default gate: only a proven loss fails.
func (j *judge) checkForLoss(cell *compare.Cell) {
	check := Check{Gate: "throughput", Status: Inconclusive, Advisory: true}
	change := changeOf(cell, compare.MetricThroughput)
	reason := j.whyNoInterval(change, "throughput")
	if reason == "" {
		bounds := change.Corrected(len(j.result.Cells))
		reason = "throughput changed by " + describeChange(change)
		switch {
		case bounds[1] < -toleratedLossPercent:
			check.Status, check.Advisory = Fail, false
			reason += fmt.Sprintf(", a proven loss of over %d%%. --max-throughput-drop sets what you accept.", toleratedLossPercent)
		case bounds[0] >= -toleratedLossPercent:
			check.Status, check.Advisory = Pass, false
			reason += "."
		default:
			j.verdict.WantsRuns = true
			reason += fmt.Sprintf(": a loss of %d%% is neither proven nor excluded.", toleratedLossPercent)
		}
	}
	j.verdict.SpeedEstablished = j.verdict.SpeedEstablished && !check.Advisory
	check.Reason = reason
	j.check(cell, check)
}

// whyNoInterval is empty if a change can be judged.
func (j *judge) whyNoInterval(change *compare.Change, what string) string {
	switch {
	case j.result.Design.NotJudged != "":
		return what + " is not judged: " + j.result.Design.NotJudged + "."
	case change == nil:
		return what + " was not measured on both sides."
	case change.CI95 == nil:
		j.verdict.WantsRuns = true
		return fmt.Sprintf("%s changed by %+.1f%%, with no interval: that takes at least 2 %ss a side.", what, change.Percent, j.unit())
	}
	return ""
}

func (j *judge) unit() string {
	if j.result.Design.Unit == "start" {
		return "server start"
	}
	return "run"
}

func (j *judge) ruleOnLimit(cell *compare.Cell, limit Limit) (Status, string) {
	claim := fmt.Sprintf("--%s %s", limit.gate, limit.text)
	if cell.Comparison == nil {
		return Inconclusive, claim + " cannot be judged: only one side was measured."
	}
	what := strings.NewReplacer("e2e", "mean latency", "ttft_", "TTFT ", "tpot_", "TPOT ").Replace(limit.metric)
	switch {
	case limit.gate == MaxVRAMIncrease:
		return j.ruleOnVRAM(cell, limit, claim)
	case limit.gate == MaxErrorRate && cell.Patched.ErrorRate == nil:
		return Inconclusive, claim + " cannot be judged: the error rate was not measured."
	case limit.gate == MaxErrorRate:
		rate := 100 * *cell.Patched.ErrorRate
		return j.ruleOnInterval(compare.Interval{rate, rate}, limit, fmt.Sprintf("%.3g%% of the patched server's requests failed", rate), claim, 0)
	case limit.absolute:
		estimate := cell.Patched.Percentiles[limit.metric]
		if estimate == nil || estimate.CI95 == nil {
			j.verdict.WantsRuns = j.verdict.WantsRuns || estimate != nil
			return Inconclusive, fmt.Sprintf("%s cannot be judged: an interval for %s takes at least 2 %ss.", claim, what, j.unit())
		}
		figures := fmt.Sprintf("%s is %.4g ms (95%% interval %.4g to %.4g)", what, 1e3*estimate.Mean, 1e3*estimate.CI95[0], 1e3*estimate.CI95[1])
		return j.ruleOnInterval(*estimate.CI95, limit, figures, claim, estimate.UnitsToClear(limit.bound))
	}
	change := changeOf(cell, limit.metric)
	if reason := j.whyNoInterval(change, what); reason != "" {
		return Inconclusive, claim + " is not proven: " + reason
	}
	return j.ruleOnInterval(*change.CI95, limit, what+" changed by "+describeChange(change), claim, change.UnitsToClear(limit.bound))
}

// ruleOnInterval passes a claim that the whole interval meets, and fails one that none of it does.
func (j *judge) ruleOnInterval(interval compare.Interval, limit Limit, figures, claim string, unitsNeeded int) (Status, string) {
	meets := func(value float64) bool { return value == limit.bound || value > limit.bound == limit.atLeast }
	switch {
	case meets(interval[0]) && meets(interval[1]):
		return Pass, figures + ", which meets " + claim + "."
	case !meets(interval[0]) && !meets(interval[1]):
		return Fail, figures + ", which does not meet " + claim + "."
	}
	j.verdict.WantsRuns = true
	advice := "It is too close to the limit for more runs to settle."
	if unitsNeeded > 0 {
		advice = fmt.Sprintf("About %d %ss a side would settle it; see --runs and --max-runs.", unitsNeeded, j.unit())
	}
	return Inconclusive, figures + ", which neither proves nor disproves " + claim + ". " + advice
}

// ruleOnVRAM judges the peaks themselves: a peak is what must fit, not an estimate of a mean.
func (j *judge) ruleOnVRAM(cell *compare.Cell, limit Limit, claim string) (Status, string) {
	what, stock, patched := "peak VRAM", cell.Stock.PeakVRAMBytes, cell.Patched.PeakVRAMBytes
	if j.shareGPU() {
		what, stock, patched = "the server's own peak VRAM", cell.Stock.PeakProcessVRAMBytes, cell.Patched.PeakProcessVRAMBytes
		if stock == nil || patched == nil {
			return Inconclusive, claim + " cannot be judged: both servers were loaded on one GPU, so its VRAM is their sum. " +
				"Let inferpair start them with --stock-cmd and --patched-cmd."
		}
	}
	if stock == nil || patched == nil || *stock == 0 {
		return Inconclusive, claim + " cannot be judged: VRAM was not measured on both sides. `inferpair sensors` shows what can be sampled."
	}
	before, after := *stock, *patched
	// On an APU the model lives in GTT, and a full card spills there.
	if a, b := cell.Stock.PeakGTTBytes, cell.Patched.PeakGTTBytes; !j.shareGPU() && a != nil && b != nil && (after+*b)/(before+*a) > after/before {
		what, before, after = "peak VRAM and GTT", before+*a, after+*b
	}
	increase := (after/before - 1) * 100
	figures := fmt.Sprintf("%s went from %.2f to %.2f GiB (%+.1f%%)", what, before/(1<<30), after/(1<<30), increase)
	return j.ruleOnInterval(compare.Interval{increase, increase}, limit, figures, claim, 0)
}

// shareGPU says that one server stayed loaded on a card while the other was measured on it.
func (j *judge) shareGPU() bool {
	stock, patched := j.result.Stock, j.result.Patched
	if !j.result.Design.Paired || stock.Schedule == nil || patched.Schedule == nil || stock.Schedule.Managed && patched.Schedule.Managed {
		return false
	}
	for _, ours := range stock.Hardware.GPUs {
		for _, theirs := range patched.Hardware.GPUs {
			if ours.Address == theirs.Address && !stock.Hardware.Remote {
				return true
			}
		}
	}
	return false
}
