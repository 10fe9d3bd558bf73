package numerics

import (
	"math"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// alignment is the comparison of a patched side's response with stock's response to the same request.
type alignment struct {
	request  *source.Request
	response record.Response // the patched side's, without its tokens and text

	kl []float32 // per position; NaN where it could not be scored
	// impurity is, per position, the chance that two draws from stock's distribution differ. The same error in
	// the logits gives a KL in proportion to it.
	impurity  []float32
	uncertain []bool    // per position: stock was not all but certain of its best token
	twinned   []twinned // per position; nil outside the twins' views
	// referenced has the distances from the reference at the leading positions, as far as it saw the same context.
	referenced []distances

	possible  int // positions that stock's response has
	unaligned int // positions left out because their context is unknown

	prefix     int  // tokens before the first that differs
	paired     bool // both responses are of the same run
	identical  bool // every token and logprob is equal
	sameTokens bool
	sameUpTo   int // positions before the first that differs in any bit

	massSum     float64   // over positions, stock's probability on the tokens in both lists
	sameBest    int       // positions where both rank the same token first
	shortLists  []int32   // for each position where a side listed fewer alternatives than were asked for, how many
	flipMargins []float64 // at each flip, the larger of the sides' preferences for their own token
	grossNats   float64   // the largest gross event; 0 if there is none
	fit         scaleFit
	// referenceFit is of the patched side's logprobs on the reference's.
	referenceFit scaleFit
	// repeatedJump is the largest KL that every twin of one position has, in the same direction.
	repeatedJump float64
	stockJump    float64 // the largest KL of a twin that stock's rounding made

	// stockShown and patchedShown count each response's leading entries whose context is known.
	stockShown, patchedShown int

	notable      int // the position to show: the worst gross event, or else the largest KL
	notableScore float64
}

func (a *alignment) note(position int, kl, gross float64) {
	a.grossNats = max(a.grossNats, gross)
	if score := max(kl, gross); score > a.notableScore {
		a.notable, a.notableScore = position, score
	}
}

// total is the KL of the positions that were scored.
func (a *alignment) total() (total stat.Cluster) {
	for _, kl := range a.kl {
		if !math.IsNaN(float64(kl)) {
			total.Add(stat.Cluster{Sum: float64(kl), Count: 1})
		}
	}
	return total
}

// depth is how many tokens the patched side had decoded since its last prefill; 0 for a token that came out of one.
func (a *alignment) depth(position int) int {
	switch {
	case len(a.response.Decoded) > 0:
		return int(a.response.Decoded[position])
	case a.response.View.ScoresPrompt():
		return 0
	}
	return position
}

// cacheHit reports whether the patched side reused a cached prefix. Where the server does not say, a request that
// allows reuse is taken to have had it.
func (a *alignment) cacheHit() bool {
	if cached := a.response.CachedTokens; cached != nil {
		return *cached > 0
	}
	return a.request.ReuseCache && (!a.response.View.ScoresPrompt() || a.response.Warm)
}
