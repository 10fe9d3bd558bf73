package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// dominantPrompt holds back a view in which one prompt has most of the KL, and more than the margin on its own.
func dominantPrompt(s subject) []ruling {
	if len(s.view.Slices) == 0 {
		return nil
	}
	margin, _ := s.policy.Tolerance.margins(s.view.Slices[0].All.Noise)
	if s.view.DominantShare < threshold.DominantShare || s.view.DominantMeanKL <= margin {
		return nil
	}
	return []ruling{{topic: "dominant", weight: s.view.DominantMeanKL, status: Inconclusive, why: dominant{s.view, margin}}}
}

type dominant struct {
	*compare.View
	margin float64
}

func (d dominant) String() string {
	return fmt.Sprintf("request %q alone holds %.0f%% of the KL, with a mean of %s nats against a margin of %s. "+
		"Add prompts like it to see whether it is a pattern.",
		d.DominantRequest, 100*d.DominantShare, prose.Nats(d.DominantMeanKL), prose.Nats(d.margin))
}
