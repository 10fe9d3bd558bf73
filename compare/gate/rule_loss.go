package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// provenLoss is the speed check that needs no flag. A proven loss of throughput fails, and a large one that is
// measured and not proven is inconclusive. Any other doubt does not hold back a pass.
func provenLoss(s subject) []ruling {
	accepted, stated := acceptedLoss(s)
	if stated || lookup.KeptUp(s.cell) {
		return nil // limitsMet judges it, or there is nothing to judge
	}
	open := ruling{topic: throughputGate, status: Inconclusive, advisory: true, speedOpen: true}
	change, what := changeOf(s.cell, compare.MetricThroughput)
	// Where answers end by themselves, a flip can shorten them, which leaves fewer tokens for the same prompts.
	// A server that is really slower is so by both measures.
	if requests := lookup.Change(s.cell, compare.MetricRequestRate); change != nil && requests != nil &&
		s.evidence() != nil && answersShrank(s.cell) && requests.Percent > change.Percent && change.Percent < 0 {
		change, what = requests, "throughput in requests"
	}
	tooLarge := -accepted - threshold.SuspectLossPoints
	suspect := change != nil && s.result.Design.NotJudged == "" && change.Percent < tooLarge
	if missing := lacksInterval(s, change, what); missing != nil {
		open.why, open.wantsRuns, open.advisory = missing, missing.wantsRuns(), !suspect
		open.needsRuns = suspect && open.wantsRuns
		return []ruling{open}
	}
	tests := s.amongCases(len(s.result.Cells))
	seen := loss{what: what, change: change, accepted: accepted}
	limit := Limit{bound: -accepted, atLeast: true}
	seen.status, seen.despiteOutlier = limit.weigh(change.Percent, *change.Corrected(tests),
		provenChange(change, tests))
	if seen.status == Inconclusive {
		// Where starts are shared, one side has more of its runs on a server that has long been working. If servers
		// gain speed with age, that hides a loss which the fresh ones show.
		if fresh := s.cell.Comparison.FreshGainPercent; !suspect && fresh != nil && !answersShrank(s.cell) &&
			*fresh < min(tooLarge, change.Percent-threshold.SuspectLossPoints) {
			suspect, seen.whenFresh = true, fresh
		}
		// Failing uses the interval that is widened for the number of levels, so that none fails by chance. Passing
		// uses the plain 95% interval that the report shows, as the user's limits do.
		if !suspect && limit.isMetBy(change.Corrected(s.amongCases(1))[0]) {
			seen.status = Pass
			return []ruling{{topic: throughputGate, status: Pass, why: seen}}
		}
		seen.suspect, seen.advice = suspect, adviseOn(s, change.Spread, change.Units, 1-accepted/100, tests)
		open.why, open.wantsRuns, open.needsRuns, open.advisory = seen, true, suspect, !suspect
		return []ruling{open}
	}
	return []ruling{{topic: throughputGate, status: seen.status, why: seen}}
}

func answersShrank(cell *compare.Cell) bool {
	stock, patched := cell.Stock.OutputTokens, cell.Patched.OutputTokens
	return stock != nil && patched != nil && float64(*patched) < (1-threshold.LengthGap)*float64(*stock)
}

// acceptedLoss is the percentage of throughput that a patch may lose, unless a limit on throughput has stated it.
// Limits on other things leave it in force.
func acceptedLoss(s subject) (percent float64, stated bool) {
	percent = threshold.ToleratedLossPercent
	latency := Limit{}
	for _, limit := range s.policy.limitsAt(s.cell) {
		stated = stated || limit.metric == compare.MetricThroughput
		if limit.metric == compare.MetricE2E && (latency.gate == "" || limit.bound < latency.bound) {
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

type loss struct {
	what           string
	change         *compare.Change
	accepted       float64
	status         Status
	despiteOutlier bool
	suspect        bool     // it is not proven, and too large to pass
	whenFresh      *float64 // the change in the first run of each start, if only that is too large
	advice         advice
}

func (l loss) String() string {
	text := l.what + " changed by " + describeChange(l.change)
	switch l.status {
	case Fail:
		return fmt.Sprintf("%s, a proven loss of over %.3g%%%s. --max-throughput-drop sets what you accept.",
			text, l.accepted, outlierNote(l.despiteOutlier))
	case Inconclusive:
		if l.whenFresh != nil {
			text += fmt.Sprintf(", and by %+.1f%% in the first run of each server start", *l.whenFresh)
		}
		if l.suspect {
			return fmt.Sprintf("%s. That loss is not proven, but it is too large to pass. %s", text, l.advice)
		}
		return fmt.Sprintf("%s: a loss of %.3g%% is neither proven nor excluded. %s", text, l.accepted, l.advice)
	}
	return text + "."
}
