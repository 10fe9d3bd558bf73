package compare

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/compare/internal/timing"
)

// Prefill is the speed of prefill on the prompts of about one length. Those that came from a cache are left out.
type Prefill struct {
	// PromptTokens is their length, or the power of two nearest to it where a cell's prompts have many lengths.
	PromptTokens int     `json:"prompt_tokens"`
	Requests     int     `json:"requests"`
	TTFTS        float64 `json:"ttft_s"`   // the mean
	TokensS      float64 `json:"tokens_s"` // prompt tokens / time to first token
}

// Metric is the key in Comparison.Changes of the time to first token at this length.
func (p Prefill) Metric() string { return MetricTTFTAt + strconv.Itoa(p.PromptTokens) }

// mostExactLengths is how many prompt lengths a cell may have for each to be reported apart.
const mostExactLengths = 8

// prefillByLength is in rising order of length.
func prefillByLength(prompts []timing.Prompt) (rows []Prefill) {
	lengths := map[int]bool{}
	for _, prompt := range prompts {
		lengths[prompt.Tokens] = true
	}
	groups := map[int][]timing.Prompt{}
	for _, prompt := range prompts {
		length := prompt.Tokens
		if len(lengths) > mostExactLengths {
			length = 1 << int(math.Round(math.Log2(float64(length))))
		}
		groups[length] = append(groups[length], prompt)
	}
	for _, length := range slices.Sorted(maps.Keys(groups)) {
		var tokens, seconds float64
		for _, prompt := range groups[length] {
			tokens, seconds = tokens+float64(prompt.Tokens), seconds+prompt.TTFTS
		}
		count := len(groups[length])
		rows = append(rows, Prefill{length, count, seconds / float64(count), tokens / seconds})
	}
	return rows
}
