package diagnosis

import (
	"fmt"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// describe words a condition that the fault needs, or several that the data cannot tell apart.
func (f *field) describe(group []*condition) result.Finding {
	inside, outside := f.split(group[0], func(mask) bool { return true })
	figures := fmt.Sprintf("mean KL is %s nats there and %s elsewhere", prose.Nats(inside.meanKL()),
		prose.Nats(outside.meanKL()))
	if len(group) == 1 {
		finding := group[0].finding
		finding.Summary = "Only " + finding.Summary + ": " + figures + "."
		return finding
	}
	var phrases []string
	for _, c := range group {
		phrases = append(phrases, "only "+c.finding.Summary)
	}
	return result.Finding{Kind: result.FindingAmbiguous, Summary: "The data cannot tell whether it goes wrong " +
		strings.Join(phrases, "; or ") + ": " + figures +
		". `inferpair locate` can separate them, as can more lengths and levels."}
}

// describeRare words a fault that strikes few answers. Confined says that a condition was found, which holds inside.
func (f *field) describeRare(confined bool, inside, whole region) result.Finding {
	if !confined {
		inside = whole
		// The few prompts may be all that reach a condition, such as the longest ones.
		for _, c := range f.conditions {
			with, without := f.split(c, func(mask) bool { return true })
			if c.ofPrompt && isClean(without.count, with.count) && 2*with.divergentResponses > with.responses {
				return result.Finding{Kind: result.FindingAmbiguous,
					Summary: fmt.Sprintf("It goes wrong on only %s. The data cannot tell "+
						"whether that is their content, or whether it goes wrong %s; `inferpair locate` can.",
						prose.Plural(with.divergentPrompts, "prompt"), c.finding.Summary)}
			}
		}
	}
	divergent := inside.divergentResponses
	summary := fmt.Sprintf("About one request in %.0f diverges (%d of %d answers)",
		float64(inside.responses)/float64(divergent), divergent, inside.responses)
	switch repeats := float64(inside.responses) / float64(inside.prompts); {
	case repeats < 2 || divergent < 2:
	case float64(divergent) >= 0.75*repeats*float64(inside.divergentPrompts):
		summary += ", on the same " + prose.Plural(inside.divergentPrompts, "prompt") + " each time"
	default:
		summary += ", spread over " + prose.Plural(inside.divergentPrompts, "prompt")
	}
	return result.Finding{Kind: result.FindingRareRequests, Summary: summary + "."}
}
