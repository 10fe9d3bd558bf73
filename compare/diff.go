package compare

import (
	"fmt"
	"math"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/numerics"
	"github.com/inferpair/inferpair/compare/internal/source"
)

func (p *pair) tokenDiff(s numerics.Suspect) TokenDiff {
	const before, after, promptEnd = 32, 16, 400
	position := s.Notable
	diff := TokenDiff{
		Request: s.Request.ID, View: s.Candidate.View, Run: s.Candidate.Run, MeanKL: s.MeanKL(), Position: position,
		Prompt: s.Request.Prompt + string(s.Request.Messages),
		Before: p.words(s.Teacher, max(position-before, 0), position),
	}
	if ids := s.Request.PromptIDs; len(ids) > 0 {
		diff.Prompt = fmt.Sprintf("(%d token ids)", len(ids))
	}
	if runes := []rune(diff.Prompt); len(runes) > promptEnd {
		diff.Prompt = "…" + string(runes[len(runes)-promptEnd:])
	}
	if position < len(s.KL) && !math.IsNaN(float64(s.KL[position])) {
		diff.KL = float64(s.KL[position])
	}
	patchedAfter := after
	if diff.View == record.Followed || diff.View == record.Scored {
		patchedAfter = 1 // what comes next was chosen in stock's context, so it does not continue this token
	}
	diff.Stock = p.continuation(s.Teacher, position, min(position+after, s.TeacherShown))
	diff.Patched = p.continuation(s.Candidate, position, min(position+patchedAfter, s.CandidateShown))
	diff.Flip = position >= min(len(s.Teacher.IDs), len(s.Candidate.IDs)) ||
		s.Teacher.IDs[position] != s.Candidate.IDs[position]
	if ours, theirs := diff.Stock.Alternatives, diff.Patched.Alternatives; s.Candidate.Forced &&
		len(ours)*len(theirs) > 0 {
		// The patched side was made to say stock's token, so its favourite is shown in its place.
		diff.Patched.Tokens[0], diff.Flip = theirs[0].Text, ours[0].ID != theirs[0].ID
	}
	if s.Teacher.View == record.Rescored {
		diff.View, diff.Stock.Tokens = record.Rescored, diff.Stock.Tokens[:1]
	}
	return diff
}

func (p *pair) continuation(response *record.Response, position, end int) (c Continuation) {
	if position >= end {
		return Continuation{Tokens: []string{shownToken(record.HiddenID, "")}}
	}
	c.Tokens = p.words(response, position, end)
	e := source.EntryAt(&response.Tokens, position)
	for i, id := range e.TopIDs {
		text := shownToken(id, p.numerics.TokenText(id))
		c.Alternatives = append(c.Alternatives, Alternative{id, text, float64(e.TopLogprobs[i])})
	}
	return c
}

func (p *pair) words(response *record.Response, from, to int) (words []string) {
	for i, text := range p.numerics.EntryTexts(response)[from:to] {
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
