package behaviour

import (
	"testing"

	"github.com/inferpair/inferpair/compare/internal/source"
)

func TestOnlyANearTieAfterWholePenaltiesIsAFlip(t *testing.T) {
	// Stock chose token 1, which it prefers to token 2 by its gap. The patched side chose token 2.
	lists := func(chosen int32, gap float32) source.Entry {
		logprobs := []float32{-3, -3 - gap}
		return source.Entry{ID: chosen, Logprob: logprobs[chosen-1], TopIDs: []int32{1, 2}, TopLogprobs: logprobs}
	}
	for name, c := range map[string]struct {
		stockGap, patchedGap float32
		penalty              float64
		want                 bool
	}{
		"neither was penalised":         {0.05, -0.05, 1.37, true},
		"stock's was, twice":            {2.8, 2.7, 1.37, true},
		"the patched side's was":        {-1.3, -1.4, 1.37, true},
		"between two penalties":         {2, 1.9, 1.37, false},
		"each chose against its own":    {1.1, 1.6, 1.37, false},
		"a tie where tokens are banned": {0.1, -0.1, 0, true},
		"no tie there":                  {0.6, 0.5, 0, false},
	} {
		if got := tieBetween(lists(1, c.stockGap), lists(2, c.patchedGap), c.penalty); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
