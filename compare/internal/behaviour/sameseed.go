package behaviour

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// Where two right samplers first draw other tokens with one seed, the gap between those tokens' logprobs is 0 on average.
// That holds however each spends its random numbers, though the gap's sign need not be even: one that redraws what top-p
// rules out has many small steps down and a few large ones up. If they spend them alike, they part only where they
// differ, and a wider or hotter sampler then steps down nearly every time. A few dozen answers show that, even in a tail
// that no list of alternatives reaches.

// compareDraws adds what those partings show to the sampler's fits. Engines differ in what a setting means, so it takes
// two of one kind.
func (r *stageReading) compareDraws() {
	type partings struct{ sum, squares float64 } // of the gaps
	bySetting := map[string]partings{}
	for _, answer := range r.patched.inOrder() {
		stocks := r.stock.answers[answer.Request]
		// Speculation spends random numbers on tokens that it may not show.
		if !r.sameKind || stocks == nil || !isDraw(answer.Trial) || answer.Draft != nil || stocks.Draft != nil {
			continue
		}
		a, b, _, found := parting(stocks, answer)
		// A smaller gap could come of the difference between the sides' logprobs, which is for the numerics to judge.
		if gap := float64(a.Logprob - b.Logprob); found && math.Abs(gap) > threshold.RoundingFactor*shift(a, b) {
			for _, setting := range []string{settingOf(answer.Trial).String(), ""} {
				seen := bySetting[setting]
				bySetting[setting] = partings{seen.sum + gap, seen.squares + gap*gap}
			}
		}
	}
	sizes := bothWays(0.1, 0.2, 0.4, 0.8, 1.6)
	for i, fit := range r.Sampler {
		seen, bySize := bySetting[fit.Setting], make([]float64, len(sizes))
		for j, size := range sizes {
			bySize[j] = size*seen.sum - size*size*seen.squares/2
		}
		if evidence := floats.LogSumExp(bySize) - math.Log(float64(len(sizes))); evidence > 1 {
			r.Sampler[i].Leans = append(fit.Leans, result.Lean{
				Kind: result.LeanSameSeed, Patched: evidence, Size: sizes[floats.MaxIdx(bySize)], StockAtSize: -evidence,
			})
		}
	}
}
