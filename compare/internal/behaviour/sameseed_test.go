package behaviour

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// longTailed draws from 2,000 tokens whose odds fall as a power of their rank, with a top-p of 0.9.
type longTailed struct {
	warmth      float64 // a factor on the temperature
	ignoresTopP bool
	stream      uint64 // samplers with the same one spend their random numbers alike
}

func (s longTailed) side(seed uint64) *stageSide {
	raw := make([]float64, 2000)
	for rank := range raw {
		raw[rank] = math.Pow(float64(rank+1), -1.4)
	}
	var kept []float64
	var logprobs []float32
	whole, before := stat.Sum(raw), 0.0
	for _, odds := range raw {
		if logprobs = append(logprobs, float32(math.Log(odds/whole))); s.ignoresTopP || before < 0.9*whole {
			kept, before = append(kept, math.Pow(odds, 1/s.warmth)), before+odds
		}
	}
	side := &stageSide{Source: &source.Source{}, answers: map[string]*record.Response{}}
	trial := &record.Trial{Kind: record.TrialDraw, Sent: record.Request{Sampling: &record.Sampling{Temperature: 1, TopP: 0.9}}}
	for i := range uint64(60) {
		answer, random := &record.Response{Request: fmt.Sprint(i), Trial: trial, Aligned: 16}, rand.New(rand.NewPCG(seed<<8+i, s.stream))
		for range answer.Aligned {
			chosen, left := 0, random.Float64()*stat.Sum(kept)
			for left -= kept[0]; left > 0 && chosen < len(kept)-1; left -= kept[chosen] {
				chosen++
			}
			answer.Append(int32(chosen), logprobs[chosen], []int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, logprobs[:10])
		}
		side.answers[answer.Request] = answer
	}
	return side
}

func TestSeedBySeedAWrongSamplerShowsHoweverItSpendsItsNumbers(t *testing.T) {
	for patched, wrong := range map[longTailed]bool{
		{warmth: 1}: false, {warmth: 1, stream: 1}: false,
		{warmth: 1.1}: true, {warmth: 1, ignoresTopP: true}: true, {warmth: 1, ignoresTopP: true, stream: 1}: true,
	} {
		for seed := range uint64(5) {
			r := stageReading{stock: longTailed{warmth: 1}.side(seed), patched: patched.side(seed), sameKind: true}
			r.Sampler = []result.SamplerFit{{}}
			r.compareDraws()
			leans := r.Sampler[0].Leans
			if caught := len(leans) > 0 && leans[0].Patched >= threshold.SamplerEvidence && leans[0].Size > 0; caught != wrong {
				t.Errorf("%+v, seed %d: %+v", patched, seed, leans)
			}
		}
	}
}
