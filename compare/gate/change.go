package gate

import (
	"fmt"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

var metricWords = strings.NewReplacer(
	"e2e", "mean latency", "ttft_", "TTFT ", "tpot_", "TPOT ", "gap_", "the longest gap between an answer's tokens at ",
)

// changeOf is the change in a metric, and its name in a sentence. It is nil if the metric was not measured.
func changeOf(cell *result.Cell, metric string) (change *result.Change, what string) {
	change = cell.Change(metric)
	// Throughput in tokens needs every answer's count. Both sides got the same requests, so their rate stands in.
	requests := cell.Change(result.MetricRequestRate)
	if change == nil && metric == result.MetricThroughput && requests != nil {
		return requests, "throughput in requests"
	}
	return change, metricWords.Replace(metric)
}

// provenChange bounds a change, in percent, with its extreme runs pulled in.
func provenChange(change *result.Change, tests int) result.Interval {
	atLeast, atMost := change.Spread.Proven(tests, change.Spread.StockSE)
	return result.Interval{100 * (atLeast - 1), 100 * (atMost - 1)}
}

// weigh sets a figure against the limit. It passes if the whole interval meets the limit, and fails if none of it does.
// One outlier can widen an interval until it reaches the limit, so the figure also fails if it misses the limit by the
// bounds in proven, which have the extreme runs pulled in. The note then says so, in words that end a clause.
func (l Limit) weigh(figure float64, interval, proven result.Interval) (status result.Status, note string) {
	best := proven[0]
	if l.atLeast {
		best = proven[1]
	}
	switch low, high := l.isMetBy(interval[0]), l.isMetBy(interval[1]); {
	case low && high:
		return result.Pass, ""
	case !low && !high:
		return result.Fail, ""
	case !l.isMetBy(figure) && !l.isMetBy(best):
		return result.Fail, " (the interval is wide only because some runs were far worse than the rest)"
	}
	return result.Inconclusive, ""
}

// hasInterval says that a change in speed can be judged.
func (s subject) hasInterval(change *result.Change) bool {
	return s.result.Design.NotJudged == "" && change != nil && change.CI95 != nil
}

// unproven says why a cell's change in speed may be the machine's, or is empty. A server that has left the GPU is
// slower on any machine.
func (s subject) unproven() string {
	if s.cell.Comparison != nil && howIdle(s) != "" {
		return ""
	}
	return s.result.Design.Unproven
}

// proveInTurns is the advice that follows such a reason.
const proveInTurns = "`inferpair run` with both servers would tell."

// whyNoInterval also says whether more runs would give one.
func whyNoInterval(s subject, change *result.Change, what string) (why remark, wantsRuns bool) {
	switch design := s.result.Design; {
	case design.NotJudged != "":
		return say("%s is not judged: %s.", what, design.NotJudged), false
	case change == nil:
		return say("%s was not measured on both sides.", what), false
	}
	return say("%s changed by %+.1f%%, with no interval: that takes at least 2 %ss a side.",
		what, change.Percent, unitOf(s.result.Design)), true
}

// unitOf names the sampling unit of speed.
func unitOf(design result.Design) string {
	if design.Unit == result.UnitStart {
		return "server start"
	}
	return "run"
}

func describeChange(change *result.Change) string {
	return fmt.Sprintf("%+.1f%% %s", change.Percent, describeInterval(change))
}

func describeRise(what string, change *result.Change) string {
	return fmt.Sprintf("%s rose by %.1f%% %s", what, change.Percent, describeInterval(change))
}

func describeInterval(change *result.Change) string {
	return fmt.Sprintf("(95%% interval %+.1f%% to %+.1f%%)", change.CI95[0], change.CI95[1])
}
