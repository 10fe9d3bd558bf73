package behaviour

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// simulated is a sampler over 60 tokens, of which 10 are listed.
type simulated struct {
	filterFirst bool    // as llama.cpp does; vLLM applies the temperature first
	coarse      bool    // logits in steps of a quarter, which makes ties
	warmth      float64 // a factor on the temperature
	keepsMore   int     // tokens beyond what the filters allow
	hiddenTopK  int
}

var settings = []record.Sampling{
	{Temperature: 0.7, TopP: 1}, {Temperature: 1.4, TopP: 1, TopK: 5}, {Temperature: 1, TopP: 0.7},
	{Temperature: 0.6, TopP: 0.9}, {Temperature: 1, TopP: 1, MinP: 0.15}, {Temperature: 1, TopP: 1},
}

func (s simulated) draw(random *rand.Rand, sampling record.Sampling) draw {
	logits, gain := make([]float64, 60), 1+3*random.Float64()
	for i := range logits {
		if logits[i] = gain * random.NormFloat64(); s.coarse {
			logits[i] = math.Round(4*logits[i]) / 4
		}
	}
	slices.SortFunc(logits, func(a, b float64) int { return cmp.Compare(b, a) })
	at := func(temperature float64) (weights []float64) {
		for _, logit := range logits {
			weights = append(weights, math.Exp(logit/temperature))
		}
		return weights
	}
	raw, tempered := at(1), at(sampling.Temperature*cmp.Or(s.warmth, 1))
	filtered, keep := tempered, 0
	if s.filterFirst {
		filtered = raw
	}
	most, nucleus := cmp.Or(sampling.TopK, s.hiddenTopK, len(logits)), sampling.TopP*stat.Sum(filtered)
	for before := 0.0; keep < most && filtered[keep] >= sampling.MinP*filtered[0] && before < nucleus; keep++ {
		before += filtered[keep]
	}
	keep = min(max(keep+s.keepsMore, 1), len(logits))
	chosen, left := 0, random.Float64()*stat.Sum(tempered[:keep])
	for left -= tempered[0]; left > 0 && chosen < keep-1; left -= tempered[chosen] {
		chosen++
	}
	// The sampler need not break a tie for its last place as the list does.
	if chosen == keep-1 && keep < len(logits) && logits[keep] == logits[chosen] {
		chosen++
	}
	ids := random.Perm(len(logits))
	entry := source.Entry{ID: int32(ids[chosen])}
	for i := range 10 {
		entry.TopIDs = append(entry.TopIDs, int32(ids[i]))
		entry.TopLogprobs = append(entry.TopLogprobs, float32(math.Log(raw[i]/stat.Sum(raw))))
	}
	return newDraw(entry, sampling, threshold.DrawSlack)
}

// strongest is the kind of lean with most evidence against the sampler, and that evidence.
func (s simulated) strongest(seed uint64) (kind string, evidence float64) {
	random, draws := rand.New(rand.NewPCG(seed, 0)), map[drawSetting][]draw{}
	for _, sampling := range settings {
		setting := settingOf(&record.Trial{Sent: record.Request{Sampling: &sampling}})
		for range 400 {
			draws[setting] = append(draws[setting], s.draw(random, sampling))
		}
	}
	for _, fit := range fitDraws(draws, draws) {
		for _, lean := range fit.Leans {
			if lean.Patched > evidence {
				kind, evidence = lean.Kind, lean.Patched
			}
		}
	}
	return kind, evidence
}

func TestRightSamplersStayUnderTheThreshold(t *testing.T) {
	for seed := range uint64(12) {
		right := simulated{filterFirst: seed%2 == 0, coarse: seed%4 < 2}
		if kind, evidence := right.strongest(seed); evidence >= threshold.SamplerEvidence {
			t.Errorf("%+v, seed %d: evidence of %.1f for %s", right, seed, evidence, kind)
		}
	}
}

func TestWrongSamplersAreCaught(t *testing.T) {
	for wrong, want := range map[simulated]string{
		{warmth: 1.25, filterFirst: true}: result.LeanTemperature, {warmth: 0.8, filterFirst: true}: result.LeanTemperature,
		{keepsMore: 1}: result.LeanOther, {keepsMore: -1}: result.LeanLast, {hiddenTopK: 10}: result.LeanOther,
	} {
		if kind, evidence := wrong.strongest(1); kind != want || evidence < threshold.SamplerEvidence {
			t.Errorf("%+v: evidence of %.1f for %q, want %s", wrong, evidence, kind, want)
		}
	}
}

func TestOneFaultOnBothSidesDoesNotSetThemApart(t *testing.T) {
	// Odds that are raised by e⁴ lie between two of the sizes that are tested.
	strays := func(count int) map[drawSetting][]draw {
		draws := slices.Repeat([]draw{{ids: []int32{1}, mostOther: threshold.StrayDraws}}, 600)
		for i := range count {
			draws[i].chosen = -1
		}
		return map[drawSetting][]draw{{}: draws}
	}
	for _, test := range []struct {
		stock, patched int
		apart          bool
	}{{52, 76, false}, {76, 52, false}, {20, 110, true}} {
		lean := fitDraws(strays(test.stock), strays(test.patched))[0].Leans[0]
		if lean.Apart >= threshold.SamplersApart != test.apart || lean.Kind != result.LeanOther {
			t.Errorf("%+v: %+v", test, lean)
		}
	}
}
