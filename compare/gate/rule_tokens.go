package gate

import (
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// tokenBand catches a range of the vocabulary that the patched side has lost or misjudges. If its tokens are rare,
// no KL shows it.
func tokenBand(s subject) []ruling {
	status := weighBand(s, s.view)
	if status == result.Pass {
		return nil
	}
	band := s.view.TokenBand
	why := orChance(status, "stock lists %s with ids from %d to %d, and the patched server misses %d of them, or has "+
		"them far off.", prose.Plural(band.Listed, "token"), band.FromID, band.ToID, band.Off)
	return []ruling{{topic: "tokens", weight: float64(band.Off), status: status, why: why, secondary: true}}
}

func weighBand(s subject, view *result.View) result.Status {
	if view.TokenBand == nil || view.TokenBand.Prompts < threshold.TokenBandPrompts || s.policy.Tolerance.exact() {
		return result.Pass
	}
	switch score := view.TokenBand.Score(); {
	case score >= threshold.TokenBandFails:
		return result.Fail
	case score >= threshold.TokenBandDoubt:
		return result.Inconclusive
	}
	return result.Pass
}
