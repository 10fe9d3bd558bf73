package timing

import (
	"maps"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// mostExactLengths is how many prompt lengths a cell may have for each to be reported apart.
const mostExactLengths = 8

// prefillByLength is in rising order of length.
func prefillByLength(answers []*timedAnswer) (rows []result.Prefill) {
	answers = slices.DeleteFunc(slices.Clone(answers), func(a *timedAnswer) bool { return !a.showsPrefill() })
	lengths := map[int]bool{}
	for _, a := range answers {
		lengths[*a.PromptTokens] = true
	}
	groups := map[int][]*timedAnswer{}
	for _, a := range answers {
		length := *a.PromptTokens
		if len(lengths) > mostExactLengths {
			length = 1 << int(math.Round(math.Log2(float64(length))))
		}
		groups[length] = append(groups[length], a)
	}
	for _, length := range slices.Sorted(maps.Keys(groups)) {
		var tokens, seconds float64
		for _, a := range groups[length] {
			tokens, seconds = tokens+float64(*a.PromptTokens), seconds+*a.TTFTS
		}
		count := len(groups[length])
		rows = append(rows, result.Prefill{
			PromptTokens: length, Requests: count, TTFTS: seconds / float64(count), TokensS: tokens / seconds,
		})
	}
	return rows
}

// showsPrefill says that the time to the first token went into computing the prompt. In an open loop it is as much the
// queue's. Under half of the prompt may be cached, since a server may reuse a chat template for any prompt.
func (a *timedAnswer) showsPrefill() bool {
	return a.lateS == nil && stat.OrZero(a.TTFTS) > 0 && 2*stat.OrZero(a.cachedTokens) < stat.OrZero(a.PromptTokens) &&
		stat.OrZero(a.PromptTokens) > 0
}
