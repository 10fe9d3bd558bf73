package report

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare"
)

// longPrompt is the length from which prefill is a large part of the time to first token.
const longPrompt = 512

// prefill gives the speed of prefill by prompt length, if there are several. It is for one server or two.
func (v Variant) prefill() section {
	var lengths []int
	for _, level := range v.Result.Cells {
		for _, prefill := range orZero(level.Stock).PrefillByLength {
			lengths = append(lengths, prefill.PromptTokens)
		}
	}
	if lengths = slices.Compact(slices.Sorted(slices.Values(lengths))); len(lengths) < 2 {
		return section{}
	}
	var measures []measure
	for _, length := range lengths {
		measures = append(measures, measure{
			name:  fmt.Sprintf("%d tokens", length),
			value: func(level *compare.Cell) cell { return v.prefillCell(level, length) },
		})
	}
	byLength := levelSection("Prefill by prompt length", "prompts of about", v.Result.Cells, measures)
	byLength.Notes = []string{"Prompt tokens a second, and the mean time to first token. That includes any wait for " +
		"other requests, so only concurrency 1 shows prefill alone."}
	if byLength.Rank = detail; lengths[len(lengths)-1] >= longPrompt {
		byLength.Rank = background
	}
	return byLength
}

func (v Variant) prefillCell(level *compare.Cell, length int) cell {
	figures := func(setting *compare.Setting) (rate, time *float64) {
		for _, prefill := range orZero(setting).PrefillByLength {
			if prefill.PromptTokens == length {
				return &prefill.TokensS, &prefill.TTFTS
			}
		}
		return nil, nil
	}
	stockRate, stockTime := figures(level.Stock)
	if v.Result.Patched == nil {
		return lines(tokenRate.of(stockRate), seconds.of(stockTime))
	}
	patchedRate, patchedTime := figures(level.Patched)
	change := v.changeCell(level, compare.Prefill{PromptTokens: length}.Metric())
	values := []string{tokenRate.pair(stockRate, patchedRate), seconds.pair(stockTime, patchedTime)}
	return toned(change.Tone, append(values, change.Lines...)...)
}
