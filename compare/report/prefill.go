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
		return v.prefillAlone()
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

// prefillAlone compares the tests that generate nothing, such as llama-bench's pp512, and so have no throughput.
func (v Variant) prefillAlone() section {
	tests := slices.DeleteFunc(slices.Clone(v.Result.Cells), func(level *compare.Cell) bool {
		stock := orZero(level.Stock)
		return level.Patched == nil || stock.PrefillTokensS == nil || stock.WallS != nil ||
			stock.AggregateOutputTokensS != nil
	})
	if len(tests) == 0 {
		return section{}
	}
	rate := measure{name: "prompt tokens a second", value: func(level *compare.Cell) cell {
		change := v.changeCell(level, compare.MetricRequestRate) // every request has the same prompt
		rates := tokenRate.pair(level.Stock.PrefillTokensS, level.Patched.PrefillTokensS)
		return toned(change.Tone, append([]string{rates}, change.Lines...)...)
	}}
	return levelSection("Prompt processing", "", tests, []measure{rate})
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
