package gate_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

func TestFindings(t *testing.T) {
	where := func(holds func(position) bool) spec { return diverging(0.02, holds) }
	context := func(at position) int { return synthetic.PromptTokens(at.Prompt) + at.Index }
	cached := where(func(at position) bool { return at.Prompt%3 == 0 })
	cached.Edit = func(prompt int, r *record.Response) { r.CachedTokens = new(8 * (1 - min(prompt%3, 1))) }
	scaled := spec{Probabilities: func(position) []float64 {
		probabilities := synthetic.Usual()
		for i, p := range probabilities {
			probabilities[i] = math.Pow(p, 1.2) / 0.77
		}
		return probabilities
	}}
	for name, test := range map[string]struct {
		runs    int
		patched spec
		kinds   []string
		summary string
	}{
		"batched":       {2, where(func(at position) bool { return at.Level >= 3 }), []string{"concurrency"}, "Only at concurrency 3 and above, not at 1"},
		"odd batch":     {2, where(func(at position) bool { return at.Level == 3 }), []string{"batch_shape"}, "Only at concurrency 3, not at 1 and 8"},
		"long context":  {2, where(func(at position) bool { return context(at) >= 77 }), []string{"context_length"}, "from a context of 77 tokens"},
		"long prompt":   {2, where(func(at position) bool { return at.Prompt >= 16 }), []string{"prompt_length"}, "prompts of 74 tokens or more"},
		"decode":        {2, where(func(at position) bool { return at.Index > 0 }), []string{"decode_only"}, ""},
		"prefill":       {2, where(func(at position) bool { return at.Index == 0 }), []string{"prefill_only"}, ""},
		"cache":         {2, cached, []string{"cache_hit"}, ""},
		"age":           {2, where(func(at position) bool { return at.Run == 2 || at.Level == 8 }), []string{"after_requests"}, "about 64 requests"},
		"age or batch":  {1, where(func(at position) bool { return at.Level == 8 }), []string{"ambiguous"}, "cannot tell"},
		"both at once":  {2, where(func(at position) bool { return at.Level >= 3 && context(at) >= 60 }), []string{"concurrency", "context_length"}, ""},
		"scaled logits": {2, scaled, []string{"logit_scale"}, "by 1.2 "},
		"everywhere":    {2, where(nil), []string{"everywhere"}, ""},
		"rare": {2, replacing([]float64{0.002, 0.99, 0.001, 0.001, 0.001}, func(at position) bool { return at.Prompt == 20 && at.Index == 5 }),
			[]string{"rare_requests"}, "one request in 32"},
		"no pattern": {2, where(func(at position) bool { return (at.Prompt+at.Run+at.Level)%2 == 0 }), []string{"no_pattern"}, "96 of 192"},
		"NaN in large batches": {2, editing(3, func(r *record.Response) {
			if r.Level == 8 {
				r.Logprobs[3] = float32(math.NaN())
			}
		}), []string{"invalid_logprobs"}, "at concurrency 8, and none did at 1 and 3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			findings := judged(t, spec{Levels: []int{1, 3, 8}, Runs: test.runs}, test.patched).Findings
			var kinds []string
			for _, finding := range findings {
				kinds = append(kinds, finding.Kind)
			}
			if !slices.Equal(kinds, test.kinds) || !strings.Contains(findings[0].Summary, test.summary) || len(findings[0].RequestIDs) == 0 {
				t.Errorf("got %+v, want %v with %q", findings, test.kinds, test.summary)
			}
		})
	}
}

// A patch can fail by how often it has a spike, while each answer that holds one is still close to stock's.
func TestAFindingCountsOnlyAnswersThatDiverge(t *testing.T) {
	stock := replacing(spike, func(at position) bool { return lastOf(252, 255)(at) && at.Run == 2 })
	stock.Prompts, stock.Tokens, stock.Probed, stock.Rounding = 256, 64, 32, 0.0015
	patched := spec{Probabilities: func(at position) []float64 {
		switch {
		case at.Index != at.Prompt%61 || at.Prompt%2 != 0:
			return usual(at)
		case at.Prompt == 60:
			return grossFlip
		}
		return spike
	}}
	findings := judged(t, stock, patched).Findings
	if len(findings) != 1 || findings[0].Kind != "no_pattern" ||
		!strings.HasPrefix(findings[0].Summary, "No answer diverges") {
		t.Errorf("findings %+v", findings)
	}
}
