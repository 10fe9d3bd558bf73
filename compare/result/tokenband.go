package result

import (
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// TokenBand is the range of token ids in which stock's tokens are most often off: the patched side does not list them
// within 1 nat of stock's logprob. Each token counts once, and as off by the share of its sightings that were.
type TokenBand struct {
	FromID        int `json:"from_id"`
	ToID          int `json:"to_id"` // inclusive
	Listed        int `json:"listed_tokens"`
	Off           int `json:"off_tokens"`
	Prompts       int `json:"prompts"` // on which they were off, counting up to 3 a token
	ListedOutside int `json:"listed_tokens_outside"`
	OffOutside    int `json:"off_tokens_outside"`
}

// Score is the log of how much likelier the band is at its own rate of tokens that are off than by chance, or 0 if
// its rate is lower.
func (b TokenBand) Score() float64 {
	rate := float64(b.Off) / float64(max(b.Listed, 1))
	if rate <= b.ByChance() {
		return 0
	}
	return float64(b.Listed) * stat.LogRatio(rate, min(rate, 1-1e-9), b.ByChance())
}

// ByChance is the rate at which rounding pushes tokens off the bottom of a list. It depends on the model and on the
// patch, so it is taken from the whole vocabulary.
func (b TokenBand) ByChance() float64 {
	overall := float64(max(b.Off+b.OffOutside, 1)) / float64(max(b.Listed+b.ListedOutside, 1))
	return min(threshold.RareTokenFactor*overall, threshold.MostOffByChance)
}
