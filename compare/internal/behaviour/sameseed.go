package behaviour

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// Where two right samplers first draw other tokens with one seed, either is as likely to have the less likely token.
// That holds however each spends its random numbers. If they spend them alike, they part only where they differ, and a
// wider or hotter sampler then has the less likely token nearly every time. A few dozen answers show that, even in a
// tail that no list of alternatives reaches.

// compareDraws adds what those partings show to the sampler's fits. Engines differ in what a setting means, so it takes
// two of one kind.
func (r *stageReading) compareDraws() {
	type partings struct{ lower, higher float64 }
	bySetting := map[string]partings{}
	for _, answer := range r.patched.inOrder() {
		stocks := r.stock.answers[answer.Request]
		// Speculation spends random numbers on tokens that it may not show.
		if !r.sameKind || stocks == nil || !isDraw(answer.Trial) || answer.Draft != nil || stocks.Draft != nil {
			continue
		}
		a, b, _, found := r.stock.parting(stocks, answer)
		// A smaller gap could come of the difference between the sides' logprobs, which is for the numerics to judge.
		if gap := float64(a.Logprob - b.Logprob); found && math.Abs(gap) > threshold.RoundingFactor*shift(a, b) {
			for _, setting := range []string{settingOf(answer.Trial).String(), ""} {
				sum := bySetting[setting]
				bySetting[setting] = partings{sum.lower + indicator(gap > 0), sum.higher + indicator(gap < 0)}
			}
		}
	}
	sizes := bothWays(0.75, 1.25, 2, 3, 5)
	for i, fit := range r.Sampler {
		seen, bySize := bySetting[fit.Setting], make([]float64, len(sizes))
		for j, size := range sizes {
			lower := 1 / (1 + math.Exp(-size))
			bySize[j] = seen.lower*math.Log(2*lower) + seen.higher*math.Log(2*(1-lower))
		}
		if evidence := floats.LogSumExp(bySize) - math.Log(float64(len(sizes))); evidence > 1 {
			r.Sampler[i].Leans = append(fit.Leans, result.Lean{
				Kind: result.LeanSameSeed, Patched: evidence, Size: sizes[floats.MaxIdx(bySize)], StockAtSize: -evidence,
			})
		}
	}
}
