package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
)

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
