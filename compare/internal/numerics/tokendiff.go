package numerics

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

func (s *scorer) tokenDiff(pair divergentPair) result.TokenDiff {
	const before, after, promptEnd = 32, 16, 400
	position := pair.notable
	diff := result.TokenDiff{
		Request: pair.request.ID, View: pair.patched.View, Run: pair.patched.Run, MeanKL: pair.total().Mean(),
		Prompt: pair.request.Text(), Position: position,
		Before: s.words(pair.stock, max(position-before, 0), position),
	}
	if ids := pair.request.PromptIDs; len(ids) > 0 {
		diff.Prompt = fmt.Sprintf("(%d token ids)", len(ids))
	}
	if runes := []rune(diff.Prompt); len(runes) > promptEnd {
		diff.Prompt = "…" + string(runes[len(runes)-promptEnd:])
	}
	if position < len(pair.kl) && !math.IsNaN(float64(pair.kl[position])) {
		diff.KL = float64(pair.kl[position])
	}
	patchedAfter := after
	if diff.View == record.Followed || diff.View == record.Scored {
		patchedAfter = 1 // what comes next was chosen in stock's context, so it does not continue this token
	}
	diff.Stock = s.continuation(pair.stock, position, min(position+after, pair.stockShown))
	diff.Patched = s.continuation(pair.patched, position, min(position+patchedAfter, pair.patchedShown))
	diff.Flip = position >= min(len(pair.stock.IDs), len(pair.patched.IDs)) ||
		pair.stock.IDs[position] != pair.patched.IDs[position]
	if ours, theirs := diff.Stock.Alternatives, diff.Patched.Alternatives; pair.patched.Forced &&
		len(ours)*len(theirs) > 0 {
		// The patched side was made to say stock's token, so its favourite is shown in its place.
		diff.Patched.Tokens[0], diff.Flip = theirs[0].Text, ours[0].ID != theirs[0].ID
	}
	if pair.stock.View == record.Rescored {
		diff.View, diff.Stock.Tokens = record.Rescored, diff.Stock.Tokens[:1]
	}
	return diff
}

func (s *scorer) continuation(response *record.Response, position, end int) (c result.Continuation) {
	if position >= end {
		return result.Continuation{Tokens: []string{shownToken(record.HiddenID, "")}}
	}
	c.Tokens = s.words(response, position, end)
	e := source.EntryAt(&response.Tokens, position)
	for i, id := range e.TopIDs {
		text := shownToken(id, s.vocabulary[id])
		c.Alternatives = append(c.Alternatives, result.Alternative{ID: id, Text: text, Logprob: float64(e.TopLogprobs[i])})
	}
	return c
}

func (s *scorer) words(response *record.Response, from, to int) (words []string) {
	for i, text := range s.entryTexts(response)[from:to] {
		words = append(words, shownToken(response.IDs[from+i], text))
	}
	return words
}

func shownToken(id int32, text string) string {
	switch {
	case id == record.HiddenID:
		return "⟨not shown⟩"
	case text == "":
		return fmt.Sprintf("⟨%d⟩", id)
	}
	return text
}

// divergentPair is a pair of responses that is among a cell's most divergent.
type divergentPair struct {
	*alignment
	stock, patched *record.Response
}

func (c *cellReading) consider(pair divergentPair) { c.worst = mostDivergent(c.worst, pair) }

// mostDivergent adds a pair to a list of the few most divergent prompts, each with its worst pair of responses.
func mostDivergent(worst []divergentPair, pair divergentPair) []divergentPair {
	const kept = 4
	if pair.identical || pair.notableScore == 0 {
		return worst
	}
	worst = append(worst, pair)
	slices.SortStableFunc(worst, func(a, b divergentPair) int {
		return cmp.Or(cmp.Compare(b.notableScore, a.notableScore), a.request.Index-b.request.Index)
	})
	seen := source.PromptSet{}
	worst = slices.DeleteFunc(worst, func(s divergentPair) bool {
		again := seen[s.request.PromptIndex]
		seen[s.request.PromptIndex] = true
		return again
	})
	return worst[:min(len(worst), kept)]
}
