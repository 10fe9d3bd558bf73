package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// provenLoss is the speed check that needs no flag. A proven loss of throughput fails, and a large one that is
// measured and not proven is inconclusive. Any other doubt does not hold back a pass.
func provenLoss(s subject) []ruling {
	accepted, stated := acceptedLoss(s)
	if stated || s.cell.KeptUp() {
		return nil // limitsMet judges it, or there is nothing to judge
	}
	open := ruling{topic: throughputGate, status: result.Inconclusive, advisory: true, speedOpen: true}
	change, what := changeOf(s.cell, result.MetricThroughput)
	// Where answers end by themselves, a flip can shorten them, which leaves fewer tokens for the same prompts.
	// A server that is really slower is so by both measures.
	if requests := s.cell.Change(result.MetricRequestRate); change != nil && requests != nil &&
		s.evidence() != nil && answersShrank(s.cell) && requests.Percent > change.Percent && change.Percent < 0 {
		change, what = requests, "throughput in requests"
	}
	tooLarge := -accepted - threshold.SuspectLossPoints
	suspect := change != nil && s.result.Design.NotJudged == "" && change.Percent < tooLarge
	if !s.hasInterval(change) {
		open.why, open.wantsRuns = whyNoInterval(s, change, what)
		open.advisory, open.needsRuns = !suspect, suspect && open.wantsRuns
		return []ruling{open}
	}
	tests, limit := s.amongCases(len(s.result.Cells)), Limit{bound: -accepted, atLeast: true}
	figures := what + " changed by " + describeChange(change)
	status, note := limit.weigh(change.Percent, *change.Corrected(tests), provenChange(change, tests))
	if why := s.unproven(); why != "" {
		large := suspect || status == result.Fail
		open.wantsRuns, open.needsRuns, open.advisory = true, large, !large
		if open.why = say("%s, but that proves nothing: %s. %s", figures, why, proveInTurns); large {
			open.why = say("%s, which is too large a loss to pass. It is not proven: %s. %s", figures, why, proveInTurns)
		}
		return []ruling{open}
	} else if status == result.Fail {
		lost := fail(throughputGate, "%s, a proven loss of over %.3g%%%s. --max-throughput-drop sets what you accept.",
			figures, accepted, note)
		// With few starts the interval rests on an assumed variation between them, and some servers vary more.
		narrowly := change.Corrected(tests)[1] > -accepted-100*threshold.StartAllowance
		lost[0].needsRuns = s.result.Design.Allowance || narrowly && s.result.Design.OnePair
		return lost
	}
	// Where starts are shared, one side has more of its runs on a server that has long been working. If servers gain
	// speed with age, that hides a loss which the fresh ones show.
	if fresh := s.cell.Comparison.FreshGainPercent; status != result.Pass && !suspect && fresh != nil &&
		!answersShrank(s.cell) && *fresh < min(tooLarge, change.Percent-threshold.SuspectLossPoints) {
		suspect, figures = true, figures+fmt.Sprintf(", and by %+.1f%% in the first run of each server start", *fresh)
	}
	// Failing uses the interval that is widened for the number of levels, so that none fails by chance. Passing uses
	// the plain 95% interval that the report shows, as the user's limits do.
	if status == result.Pass || !suspect && limit.isMetBy(change.Corrected(s.amongCases(1))[0]) {
		return []ruling{{topic: throughputGate, status: result.Pass, why: remark(figures + ".")}}
	}
	open.advice = new(adviseOn(s, change.Spread, change.Units, 1-accepted/100, tests))
	open.wantsRuns, open.needsRuns, open.advisory = true, suspect, !suspect
	open.why = say("%s: a loss of %.3g%% is neither proven nor excluded. %s", figures, accepted, open.advice)
	if suspect {
		open.why = say("%s. That loss is not proven, but it is too large to pass. %s", figures, open.advice)
	}
	return []ruling{open}
}

func answersShrank(cell *result.Cell) bool {
	stock, patched := cell.Stock.OutputTokens, cell.Patched.OutputTokens
	return stock != nil && patched != nil && float64(*patched) < (1-threshold.LengthGap)*float64(*stock)
}

// acceptedLoss is the percentage of throughput that a patch may lose, unless a limit on throughput has stated it.
// Limits on other things leave it in force.
func acceptedLoss(s subject) (percent float64, stated bool) {
	percent = threshold.ToleratedLossPercent
	latency := Limit{}
	for _, limit := range s.policy.limitsAt(s.cell) {
		stated = stated || limit.metric == result.MetricThroughput
		if limit.metric == result.MetricE2E && (latency.gate == "" || limit.bound < latency.bound) {
			latency = limit
		}
	}
	// In a closed loop throughput is concurrency over latency, so to accept more latency is to accept that much loss.
	// A wave waits for its slowest answer, so there mean latency says little about throughput.
	if schedule := s.result.Patched.Schedule; schedule != nil && !schedule.Wave && latency.bound > 0 {
		percent = max(percent, 100*latency.bound/(100+latency.bound))
	}
	return percent, stated
}
