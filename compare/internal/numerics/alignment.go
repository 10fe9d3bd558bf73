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

	KL []float32 // per position; NaN where it could not be scored
	// Judged is KL with the spikes cut down that the teacher's own noise explains.
	Judged []float32
	// Impurity is, per position, the chance that two draws from the teacher's distribution differ. The same error in
	// the logits gives a KL in proportion to it.
	Impurity   []float32
	uncertain  []bool // per position: the teacher was not all but certain of its best token
	spikes     []spike
	teacherIDs []int32 // kept while there are spikes to explain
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
	// Doubtful is the worst spike that the teacher's own noise does not explain; nil if there is none.
	Doubtful *Doubt

	// TeacherShown and CandidateShown count each response's leading entries whose context is known.
	TeacherShown, CandidateShown int

	Notable      int // the position to show: the worst gross event, or else the largest KL
	notableScore float64
}

func (a *Alignment) note(at place, kl, gross float64) {
	a.GrossNats = max(a.GrossNats, gross)
	if score := max(kl, gross); score > a.notableScore {
		a.Notable, a.notableScore = at.position, score
	}
	if max(kl, gross) > threshold.SpikeKL/threshold.NoiseFactor {
		a.spikes = append(a.spikes, spike{at, float32(kl), float32(gross)})
	}
}

// SustainedKL is the highest judged KL that half of the positions in some span reach.
// One sensitive position cannot raise it.
func (a *Alignment) SustainedKL() (highest float64) {
	const span = threshold.StretchSpan
	for start := 0; start+span <= len(a.Judged); start++ {
		window, over := [span]float32(a.Judged[start:]), 0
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

// Total is the judged KL of the positions that were scored.
func (a *Alignment) Total() (total stat.Cluster) {
	for _, kl := range a.Judged {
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

// Depth is how many tokens the candidate had decoded since its last prefill; 0 for a token that came out of one.
func (a *Alignment) Depth(position int) int {
	switch {
	case len(a.Response.Decoded) > 0:
		return int(a.Response.Decoded[position])
	case a.Response.View == record.Scored:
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
	return a.Request.ReuseCache && (a.Response.View != record.Scored || a.Response.Warm)
}
