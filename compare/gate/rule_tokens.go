package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/numerics"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// tokenBand catches a range of the vocabulary that the patched side has lost or misjudges. If its tokens are rare,
// no KL shows it.
func tokenBand(s subject) []ruling {
	status := weighBand(s, s.view)
	if status == Pass {
		return nil
	}
	band := s.view.TokenBand
	return []ruling{{topic: "tokens", weight: float64(band.Off), status: status, why: bandOff{band, status}, echo: true}}
}

func weighBand(s subject, view *compare.View) Status {
	if view.TokenBand == nil || view.TokenBand.Prompts < threshold.TokenBandPrompts || s.policy.Tolerance.exact() {
		return Pass
	}
	switch score := numerics.TokenBand(*view.TokenBand).Score(); {
	case score >= threshold.TokenBandFails:
		return Fail
	case score >= threshold.TokenBandDoubt:
		return Inconclusive
	}
	return Pass
}

type bandOff struct {
	*compare.TokenBand
	status Status
}

func (b bandOff) String() string {
	text := fmt.Sprintf("stock lists %s with ids from %d to %d, and the patched server misses %d of them, or has "+
		"them far off.", prose.Plural(b.Listed, "token"), b.FromID, b.ToID, b.Off)
	if b.status == Fail {
		return text
	}
	return text + " More prompts would show whether that is chance."
}
