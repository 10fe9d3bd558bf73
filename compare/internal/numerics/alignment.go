package numerics

import (
	"math"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Alignment is the comparison of a candidate's response with the teacher's response to the same request.
type Alignment struct {
	Request  *source.Request
	Response record.Response // the candidate's, without its tokens and text

	KL []float32 // per position; NaN where it could not be scored
	// Impurity is, per position, the chance that two draws from the teacher's distribution differ. The same error in
	// the logits gives a KL in proportion to it.
	Impurity  []float32
	uncertain []bool    // per position: the teacher was not all but certain of its best token
	twinned   []twinned // per position; nil outside the twins' views
	// referenced has the distances from the reference at the leading positions, as far as it saw the same context.
	referenced []distances

	Possible  int // positions that the teacher's response has
	Unaligned int // positions left out because their context is unknown

	Prefix     int  // tokens before the first that differs
	Paired     bool // both responses are of the same run
	Identical  bool // every token and logprob is equal
	sameTokens bool
	sameUpTo   int // positions before the first that differs in any bit

	MassSum     float64   // over positions, the teacher's probability on the tokens in both lists
	SameBest    int       // positions where both rank the same token first
	ShortLists  []int32   // for each position where a side listed fewer alternatives than were asked for, how many
	FlipMargins []float64 // at each flip, the larger of the sides' preferences for their own token
	GrossNats   float64   // the largest gross event; 0 if there is none
	Fit         ScaleFit
	// ReferenceFit is of the candidate's logprobs on the reference's.
	ReferenceFit ScaleFit
	// RepeatedJump is the largest KL that every twin of one position has, in the same direction.
	RepeatedJump float64
	teacherJump  float64 // the largest KL of a twin that the teacher's rounding made

	// TeacherShown and CandidateShown count each response's leading entries whose context is known.
	TeacherShown, CandidateShown int

	Notable      int // the position to show: the worst gross event, or else the largest KL
	notableScore float64
}

func (a *Alignment) note(position int, kl, gross float64) {
	a.GrossNats = max(a.GrossNats, gross)
	if score := max(kl, gross); score > a.notableScore {
		a.Notable, a.notableScore = position, score
	}
}

// Total is the KL of the positions that were scored.
func (a *Alignment) Total() (total stat.Cluster) {
	for _, kl := range a.KL {
		if !math.IsNaN(float64(kl)) {
			total.Add(stat.Cluster{Sum: float64(kl), Count: 1})
		}
	}
	return total
}

// Depth is how many tokens the candidate had decoded since its last prefill; 0 for a token that came out of one.
func (a *Alignment) Depth(position int) int {
	switch {
	case len(a.Response.Decoded) > 0:
		return int(a.Response.Decoded[position])
	case a.Response.View.ScoresPrompt():
		return 0
	}
	return position
}

// CacheHit reports whether the candidate reused a cached prefix. Where the server does not say, a request that
// allows reuse is taken to have had it.
func (a *Alignment) CacheHit() bool {
	if cached := a.Response.CachedTokens; cached != nil {
		return *cached > 0
	}
	return a.Request.ReuseCache && (!a.Response.View.ScoresPrompt() || a.Response.Warm)
}
