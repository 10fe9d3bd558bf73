package behaviour

import (
	"math"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// SGLang, and vLLM on request, give logprobs after the temperature. A wrong temperature is then in the logprobs too,
// and the draws agree with them. It shows against the greedy answer to the same prompt, whose logprobs are raw.

// temperaturesLeft gives, by setting, the temperature that a right sampler would still apply to the logprobs shown: the
// request's own if they are raw, and 1 if they are rightly scaled. A value within rounding of 1 becomes 1.
func (s *stageSide) temperaturesLeft() map[drawSetting]float64 {
	measured, left := map[drawSetting][]float64{}, map[drawSetting]float64{}
	for _, answer := range s.inOrder() {
		if scale, ok := s.scaleOf(answer); ok {
			setting := settingOf(answer.Trial)
			measured[setting] = append(measured[setting], scale*answer.Trial.Sent.Sampling.Temperature)
		}
	}
	for setting, values := range measured {
		left[setting], _ = stats.Median(values) // there is at least one
		if math.Abs(math.Log(left[setting])) < threshold.ScaleSlack {
			left[setting] = 1
		}
	}
	return left
}

// scaleOf is the factor from a base answer's first logprobs to those of a draw with its prompt.
func (s *stageSide) scaleOf(answer *record.Response) (scale float64, ok bool) {
	trial := answer.Trial
	base := s.answers[trial.Of]
	if !isDraw(trial) || base == nil || min(base.Aligned, answer.Aligned) == 0 {
		return 0, false
	}
	raw, shown := source.EntryAt(&base.Tokens, 0), source.EntryAt(&answer.Tokens, 0)
	var from, to []float64
	for i, id := range shown.TopIDs {
		if j := slices.Index(raw.TopIDs, id); j >= 0 && shown.TopLogprobs[i] > threshold.LeastLogprob {
			from, to = append(from, float64(raw.TopLogprobs[j])), append(to, float64(shown.TopLogprobs[i]))
		}
	}
	if len(from) < 3 {
		return 0, false
	}
	covariance, _ := stats.Covariance(from, to) // neither fails on three pairs
	variance, _ := stats.SampleVariance(from)
	scale = covariance / variance
	return scale, scale > 0 && !math.IsInf(scale, 0)
}

// scalesLogprobs is decided by the draws whose temperature is not 1.
func (s *stageSide) scalesLogprobs() bool {
	votes := 0.0
	for _, answer := range s.inOrder() {
		if scale, ok := s.scaleOf(answer); ok && answer.Trial.Sent.Sampling.Temperature != 1 {
			nearer := math.Abs(math.Log(scale*answer.Trial.Sent.Sampling.Temperature)) < math.Abs(math.Log(scale))
			votes += 2*indicator(nearer) - 1
		}
	}
	return votes > 0
}
