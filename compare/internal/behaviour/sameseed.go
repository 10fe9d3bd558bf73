package behaviour

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// Two right samplers give equally likely answers, so with one seed any gap between theirs is 0 on average. That holds
// however each spends its random numbers, though the gap's sign need not be even: one that redraws what top-p rules out
// has many small steps down and a few large ones up. Two gaps are taken, and both reach the tail that no list shows.
//
// Samplers that spend their numbers alike part only where they differ, and there a hotter one has the less likely token
// nearly every time. The others part at once, and then a wider one shows in how deep its answers go.

// gaps are stock's figures less the patched side's.
type gaps struct{ sum, squares float64 }

func (g gaps) with(gap float64) gaps { return gaps{g.sum + gap, g.squares + gap*gap} }

// compareDraws adds what the gaps show to the sampler's fits. Engines differ in what a setting means, so it takes two
// of one kind.
func (r *stageReading) compareDraws() {
	atParting, inDepth := map[string]gaps{}, map[string]gaps{}
	for _, answer := range r.patched.inOrder() {
		stocks := r.stock.answers[answer.Request]
		// Speculation spends random numbers on tokens that it may not show.
		if !r.sameKind || stocks == nil || !isDraw(answer.Trial) || answer.Draft != nil || stocks.Draft != nil {
			continue
		}
		a, b, _, found := parting(stocks, answer)
		if !found {
			continue
		}
		for _, setting := range []string{settingOf(answer.Trial).String(), ""} {
			// A smaller gap could come of the difference between the sides' logprobs, which is for the numerics to judge.
			if gap := float64(a.Logprob - b.Logprob); math.Abs(gap) > threshold.RoundingFactor*shift(a, b) {
				atParting[setting] = atParting[setting].with(gap)
			}
			inDepth[setting] = inDepth[setting].with(deepestDraw(stocks) - deepestDraw(answer))
		}
	}
	sizes := bothWays(0.1, 0.2, 0.4, 0.8, 1.6)
	for i, fit := range r.Sampler {
		var each []float64
		for _, seen := range []gaps{atParting[fit.Setting], inDepth[fit.Setting]} {
			for _, size := range sizes {
				each = append(each, size*seen.sum-size*size*seen.squares/2)
			}
		}
		if evidence := floats.LogSumExp(each) - math.Log(float64(len(each))); evidence > 1 {
			r.Sampler[i].Leans = append(fit.Leans, result.Lean{
				Kind: result.LeanSameSeed, Patched: evidence, Size: sizes[floats.MaxIdx(each)%len(sizes)],
				StockAtSize: -evidence,
			})
		}
	}
}

// deepestDraw is the lowest logprob of an answer's tokens, from the last alternative that is listed beside each.
func deepestDraw(answer *record.Response) (deepest float64) {
	for _, entry := range source.Entries(&answer.Tokens, answer.Aligned) {
		if last := len(entry.TopLogprobs) - 1; last > 0 && entry.Logprob > threshold.LeastLogprob {
			// Some servers add the chosen token to the list, so the one before is the last that is sure to be its own.
			deepest = min(deepest, float64(entry.Logprob-entry.TopLogprobs[last-1]))
		}
	}
	return deepest
}
