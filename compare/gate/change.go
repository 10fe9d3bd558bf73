package gate

import (
	"fmt"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
)

var metricWords = strings.NewReplacer(
	"e2e", "mean latency", "ttft_", "TTFT ", "tpot_", "TPOT ", "gap_", "the longest gap between an answer's tokens at ",
)

// changeOf is the change in a metric, and its name in a sentence. It is nil if the metric was not measured.
func changeOf(cell *compare.Cell, metric string) (change *compare.Change, what string) {
	change = lookup.Change(cell, metric)
	// Throughput in tokens needs every answer's count. Both sides got the same requests, so their rate stands in.
	requests := lookup.Change(cell, compare.MetricRequestRate)
	if change == nil && metric == compare.MetricThroughput && requests != nil {
		return requests, "throughput in requests"
	}
	return change, metricWords.Replace(metric)
}

// provenChange bounds a change, in percent, with its extreme runs pulled in.
func provenChange(change *compare.Change, tests int) compare.Interval {
	atLeast, atMost := change.Spread.Proven(tests, change.Spread.StockSE)
	return compare.Interval{100 * (atLeast - 1), 100 * (atMost - 1)}
}

// weigh sets a figure against the limit. It passes if the whole interval meets the limit, and fails if none of it does.
// One outlier can widen an interval until it reaches the limit, so the figure also fails if it misses the limit by the
// bounds in proven, which have the extreme runs pulled in.
func (l Limit) weigh(figure float64, interval, proven compare.Interval) (status Status, despiteOutlier bool) {
	best := proven[0]
	if l.atLeast {
		best = proven[1]
	}
	switch low, high := l.isMetBy(interval[0]), l.isMetBy(interval[1]); {
	case low && high:
		return Pass, false
	case !low && !high:
		return Fail, false
	case !l.isMetBy(figure) && !l.isMetBy(best):
		return Fail, true
	}
	return Inconclusive, false
}

func outlierNote(despiteOutlier bool) string {
	if despiteOutlier {
		return " (the interval is wide only because some runs were far worse than the rest)"
	}
	return ""
}

// noInterval is why a change in speed cannot be judged.
type noInterval struct {
	what   string
	change *compare.Change
	design compare.Design
}

// lacksInterval is nil if a change can be judged.
func lacksInterval(s subject, change *compare.Change, what string) *noInterval {
	if s.result.Design.NotJudged == "" && change != nil && change.CI95 != nil {
		return nil
	}
	return &noInterval{what, change, s.result.Design}
}

func (n *noInterval) wantsRuns() bool { return n.design.NotJudged == "" && n.change != nil }

func (n *noInterval) String() string {
	switch {
	case n.design.NotJudged != "":
		return n.what + " is not judged: " + n.design.NotJudged + "."
	case n.change == nil:
		return n.what + " was not measured on both sides."
	}
	return fmt.Sprintf("%s changed by %+.1f%%, with no interval: that takes at least 2 %ss a side.",
		n.what, n.change.Percent, unitOf(n.design))
}

// unitOf names the sampling unit of speed.
func unitOf(design compare.Design) string {
	if design.Unit == "start" {
		return "server start"
	}
	return "run"
}

func describeChange(change *compare.Change) string {
	return fmt.Sprintf("%+.1f%% (95%% interval %+.1f%% to %+.1f%%)", change.Percent, change.CI95[0], change.CI95[1])
}
