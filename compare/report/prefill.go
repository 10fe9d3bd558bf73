package report

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/result"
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
	byLength := section{Title: "Prefill by prompt length", rank: detail, Notes: []string{
		"Prompt tokens a second, and the mean time to first token. That includes any wait for " +
			"other requests, so only concurrency 1 shows prefill alone.",
	}}
	if slices.Max(lengths) >= longPrompt {
		byLength.rank = background
	}
	return byLength.byLevel("prompts of about", v.Result.Cells, each(lengths, v.prefillRow))
}

func (v Variant) prefillRow(length int) measure {
	figures := func(setting *result.Setting) (rate, time *float64) {
		for _, prefill := range setting.PrefillByLength {
			if prefill.PromptTokens == length {
				return &prefill.TokensS, &prefill.TTFTS
			}
		}
		return nil, nil
	}
	return measure{name: fmt.Sprintf("%d tokens", length), value: func(level *result.Cell) cell {
		stockRate, stockTime := figures(orZero(level.Stock))
		if v.alone() {
			return lines(tokenRate.of(stockRate), seconds.of(stockTime))
		}
		patchedRate, patchedTime := figures(orZero(level.Patched))
		change := v.changeCell(level, result.Prefill{PromptTokens: length}.Metric())
		return change.after(tokenRate.pair(stockRate, patchedRate), seconds.pair(stockTime, patchedTime))
	}}
}
