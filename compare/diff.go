package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// suspect is a pair of responses that may be among a cell's worst.
type suspect struct {
	*alignment
	stock, patched *record.Response
}

// consider keeps the few most divergent prompts.
func consider(worst []suspect, candidate suspect) []suspect {
	const kept = 4
	if candidate.identical || candidate.notableScore == 0 {
		return worst
	}
	worst = append(worst, candidate)
	slices.SortStableFunc(worst, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(b.notableScore, a.notableScore), a.request.index-b.request.index)
	})
	seen := promptSet{}
	worst = slices.DeleteFunc(worst, func(s suspect) bool {
		again := seen[s.request.prompt]
		seen[s.request.prompt] = true
		return again
	})
	return worst[:min(len(worst), kept)]
}

func (p *pair) tokenDiff(s suspect) TokenDiff {
	const before, after, promptEnd = 32, 16, 400
	position := s.notable
	diff := TokenDiff{
		Request: s.request.ID, View: s.patched.View, Run: s.patched.Run, MeanKL: s.meanKL(), Position: position,
		Prompt: s.request.Prompt + string(s.request.Messages), Before: p.words(s.stock.IDs[max(position-before, 0):position]),
	}
	if ids := s.request.PromptIDs; len(ids) > 0 {
		diff.Prompt = fmt.Sprintf("(%d token ids)", len(ids))
	}
	if runes := []rune(diff.Prompt); len(runes) > promptEnd {
		diff.Prompt = "…" + string(runes[len(runes)-promptEnd:])
	}
	if position < len(s.kl) && !math.IsNaN(float64(s.kl[position])) {
		diff.KL = float64(s.kl[position])
	}
	patchedAfter := after
	if diff.View == record.Followed || diff.View == record.Scored {
		patchedAfter = 1 // what comes next was chosen in stock's context, so it does not continue this token
	}
	diff.Stock, diff.Patched = p.continuation(s.stock, position, after), p.continuation(s.patched, position, patchedAfter)
	diff.Flip = position >= min(len(s.stock.IDs), len(s.patched.IDs)) || s.stock.IDs[position] != s.patched.IDs[position]
	return diff
}

func (p *pair) continuation(response *record.Response, position, length int) (c Continuation) {
	if position >= response.Aligned {
		return Continuation{Tokens: p.words([]int32{record.HiddenID})}
	}
	c.Tokens = p.words(response.IDs[position:min(position+length, response.Aligned)])
	e := entryAt(&response.Tokens, position)
	for i, text := range p.words(e.topIDs) {
		c.Alternatives = append(c.Alternatives, Alternative{ID: e.topIDs[i], Text: text, Logprob: float64(e.topLogprobs[i])})
	}
	return c
}

func (p *pair) words(ids []int32) (words []string) {
	for _, id := range ids {
		text := p.scorer.vocabulary[id]
		if id == record.HiddenID {
			text = "⟨not shown⟩"
		} else if text == "" {
			text = fmt.Sprintf("⟨%d⟩", id)
		}
		words = append(words, text)
	}
	return words
}
