package numerics

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/inferpair/inferpair/compare/internal/source"
)

// listOf shows the k likeliest tokens of a distribution.
func listOf(probabilities []float64, k int) *topList {
	e := source.Entry{}
	for id := range probabilities {
		e.TopIDs = append(e.TopIDs, int32(id))
	}
	slices.SortStableFunc(e.TopIDs, func(a, b int32) int { return cmp.Compare(probabilities[b], probabilities[a]) })
	e.TopIDs = e.TopIDs[:k]
	for _, id := range e.TopIDs {
		e.TopLogprobs = append(e.TopLogprobs, float32(math.Log(probabilities[id])))
	}
	e.ID, e.Logprob = e.TopIDs[0], e.TopLogprobs[0]
	list := &topList{}
	list.load(e, k, func(int32) bool { return false })
	return list
}

func TestObservedKLByHand(t *testing.T) {
	for name, test := range map[string]struct {
		p, q        []float64
		kl, covered float64
	}{
		"equal": {[]float64{0.5, 0.3, 0.2}, []float64{0.5, 0.3, 0.2}, 0, 0.8},
		"shared tokens and a rest": {[]float64{0.5, 0.3, 0.2}, []float64{0.6, 0.3, 0.1},
			0.5*math.Log(0.5/0.6) + 0.2*math.Log(2), 0.8},
		// No token is in both lists. Token 0 is capped on the patched side at 1 - 0.98, under its smallest listed 0.08.
		"confident flip": {[]float64{0.9, 0.08, 0.01, 0.01}, []float64{0.01, 0.01, 0.9, 0.08},
			0.9*math.Log(0.9/0.02) + 0.1*math.Log(0.1/0.98), 0},
	} {
		kl, covered := observedKL(listOf(test.p, 2), listOf(test.q, 2), &scaleFit{})
		if math.Abs(kl-test.kl) > 1e-5 || math.Abs(covered-test.covered) > 1e-6 {
			t.Errorf("%s: KL %v over mass %v, want %v over %v", name, kl, covered, test.kl, test.covered)
		}
	}
}

func softmax(logits []float64) (probabilities []float64) {
	sum := 0.0
	for _, logit := range logits {
		sum += math.Exp(logit)
	}
	for _, logit := range logits {
		probabilities = append(probabilities, math.Exp(logit)/sum)
	}
	return probabilities
}

func TestObservedKLNeverExceedsTheTrueKL(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		spread, noise := 1+5*random.Float64(), math.Pow(10, -3+3.7*random.Float64())
		var a, b []float64
		for i := range 50 {
			a = append(a, spread*random.NormFloat64())
			b = append(b, a[i]+noise*random.NormFloat64())
		}
		p, q, truth := softmax(a), softmax(b), 0.0
		for i := range p {
			truth += p[i] * math.Log(p[i]/q[i])
		}
		k := 1 + random.IntN(10)
		// The slack is float32's rounding of the logprobs.
		if kl, _ := observedKL(listOf(p, k), listOf(q, k), &scaleFit{}); kl > truth*1.01+2e-6 || kl < 0 {
			t.Fatalf("observed KL %v with k = %d, and the true KL is %v", kl, k, truth)
		}
	}
}

func TestSampledTokenOutsideTheTopDoesNotCapTheRest(t *testing.T) {
	// vLLM appends the drawn token, however unlikely. Token 2 just misses stock's list and just makes the patched one.
	stock := source.Entry{ID: 9, Logprob: -12, TopIDs: []int32{0, 1, 9}, TopLogprobs: []float32{-1, -1.5, -12}}
	patched := source.Entry{ID: 9, Logprob: -12, TopIDs: []int32{0, 2, 9}, TopLogprobs: []float32{-1, -1.5, -12}}
	var p, q topList
	p.load(stock, 2, nil)
	q.load(patched, 2, nil)
	if kl, _ := observedKL(&p, &q, &scaleFit{}); kl > 1e-9 {
		t.Errorf("a tie for the last place scored %v", kl)
	}
}
