package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Alignment is the comparison of a candidate's response with the teacher's response to the same request.
type Alignment struct {
	Request  *source.Request
	Response record.Response // the candidate's, without its tokens and text

	KL        []float32 // per position; NaN where it could not be scored
	uncertain []bool    // per position: the teacher was not all but certain of its best token
	Possible  int       // positions that the teacher's response has
	Unaligned int       // positions left out because their context is unknown

	Prefix     int  // tokens before the first that differs
	Paired     bool // both responses are of the same run
	Identical  bool // every token and logprob is equal
	sameTokens bool

	MassSum     float64   // over positions, the teacher's probability on the tokens in both lists
	SameBest    int       // positions where both rank the same token first
	ShortLists  []int32   // for each position where a side listed fewer alternatives than were asked for, how many
	FlipMargins []float64 // at each flip, the larger of the sides' preferences for their own token
	GrossNats   float64   // the largest gross event; 0 if there is none
	Fit         ScaleFit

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

// SustainedKL is the highest KL that half of the positions in some span reach. One sensitive position cannot raise it.
func (a *Alignment) SustainedKL() (highest float64) {
	const span = threshold.StretchSpan
	for start := 0; start+span <= len(a.KL); start++ {
		window, over := [span]float32(a.KL[start:]), 0
		for _, kl := range window {
			if float64(kl) > highest {
				over++
			}
		}
		if over >= span/2 {
			slices.Sort(window[:]) // NaN sorts first
			highest = float64(window[span/2])
		}
	}
	return highest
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

// MeanKL is over the positions that were scored; 0 if none was.
func (a *Alignment) MeanKL() float64 {
	total := a.Total()
	return total.Sum / float64(max(total.Count, 1))
}

// Prefilled reports whether the candidate's token at a position came out of a prefill and not a decode step.
func (a *Alignment) Prefilled(position int) bool {
	if len(a.Response.Decoded) > 0 {
		return a.Response.Decoded[position] == 0
	}
	return position == 0 || a.Response.View == record.Scored
}

// CacheHit reports whether the candidate reused a cached prefix. Where the server does not say, a request that
// allows reuse is taken to have had it.
func (a *Alignment) CacheHit() bool {
	if cached := a.Response.CachedTokens; cached != nil {
		return *cached > 0
	}
	return a.Request.ReuseCache && a.Response.View != record.Scored
}
