package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// provenLoss is the speed check that needs no flag: a proven loss of throughput fails, and an unproven one does not
// hold back a pass.
func provenLoss(s subject) []ruling {
	// In a closed loop a limit on mean latency is a limit on throughput too.
	if slices.ContainsFunc(s.policy.limitsAt(s.cell.Level), func(l Limit) bool {
		return l.metric == compare.MetricThroughput || l.metric == compare.MetricE2E
	}) {
		return nil
	}
	open := ruling{topic: throughputGate, status: Inconclusive, advisory: true, speedOpen: true}
	change := lookup.Change(s.cell, compare.MetricThroughput)
	if missing := lacksInterval(s, change, "throughput"); missing != nil {
		open.why, open.wantsRuns = missing, missing.wantsRuns()
		return []ruling{open}
	}
	switch bounds := change.Corrected(len(s.result.Cells)); {
	case bounds[1] < -threshold.ToleratedLossPercent:
		return []ruling{{topic: throughputGate, status: Fail, why: loss{change, Fail}}}
	case bounds[0] >= -threshold.ToleratedLossPercent:
		return []ruling{{topic: throughputGate, status: Pass, why: loss{change, Pass}}}
	}
	open.why, open.wantsRuns = loss{change, Inconclusive}, true
	return []ruling{open}
}

type loss struct {
	change *compare.Change
	status Status
}

func (l loss) String() string {
	text := "throughput changed by " + describeChange(l.change)
	switch l.status {
	case Fail:
		return fmt.Sprintf("%s, a proven loss of over %d%%. --max-throughput-drop sets what you accept.",
			text, threshold.ToleratedLossPercent)
	case Inconclusive:
		return fmt.Sprintf("%s: a loss of %d%% is neither proven nor excluded.", text, threshold.ToleratedLossPercent)
	}
	return text + "."
}
