package numerics

import (
	"fmt"
	"math"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

func (s *scorer) tokenDiff(pair Suspect) result.TokenDiff {
	const before, after, promptEnd = 32, 16, 400
	position := pair.Notable
	diff := result.TokenDiff{
		Request: pair.Request.ID, View: pair.Candidate.View, Run: pair.Candidate.Run, MeanKL: pair.Total().Mean(), Position: position,
		Prompt: pair.Request.Prompt + string(pair.Request.Messages),
		Before: s.words(pair.Teacher, max(position-before, 0), position),
	}
	if ids := pair.Request.PromptIDs; len(ids) > 0 {
		diff.Prompt = fmt.Sprintf("(%d token ids)", len(ids))
	}
	if runes := []rune(diff.Prompt); len(runes) > promptEnd {
		diff.Prompt = "…" + string(runes[len(runes)-promptEnd:])
	}
	if position < len(pair.KL) && !math.IsNaN(float64(pair.KL[position])) {
		diff.KL = float64(pair.KL[position])
	}
	patchedAfter := after
	if diff.View == record.Followed || diff.View == record.Scored {
		patchedAfter = 1 // what comes next was chosen in stock's context, so it does not continue this token
	}
	diff.Stock = s.continuation(pair.Teacher, position, min(position+after, pair.TeacherShown))
	diff.Patched = s.continuation(pair.Candidate, position, min(position+patchedAfter, pair.CandidateShown))
	diff.Flip = position >= min(len(pair.Teacher.IDs), len(pair.Candidate.IDs)) ||
		pair.Teacher.IDs[position] != pair.Candidate.IDs[position]
	if ours, theirs := diff.Stock.Alternatives, diff.Patched.Alternatives; pair.Candidate.Forced &&
		len(ours)*len(theirs) > 0 {
		// The patched side was made to say stock's token, so its favourite is shown in its place.
		diff.Patched.Tokens[0], diff.Flip = theirs[0].Text, ours[0].ID != theirs[0].ID
	}
	if pair.Teacher.View == record.Rescored {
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
