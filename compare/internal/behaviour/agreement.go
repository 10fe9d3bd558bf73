package behaviour

import (
	"slices"
	"strings"
	"unicode"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// This file sets answers of the stage against others that should be the same, but for flips of near-ties. A base answer
// is a greedy one with logprobs, from whose request the stage derives others.

// checkAgainstOwn compares an answer with the one that the same server gave to the trial which it follows from.
func (r *stageReading) checkAgainstOwn(side *stageSide, answer *record.Response) {
	base := side.answers[answer.Trial.Of]
	if base == nil {
		return
	}
	switch answer.Trial.Kind {
	case record.TrialPlain:
		side.checkPlain(answer, base)
	case record.TrialStop:
		side.checkStop(answer, base)
	case record.TrialAfterCancel:
		r.measure(side, result.StageAfterCancel, answer, base, "the same request before the cancel")
	case record.TrialWarmTurn:
		cold := side.answers[base.Request+"/"+string(record.TrialColdTurn)]
		known := answer.CachedTokens != nil && base.PromptTokens != nil
		if cold != nil && (!known || *answer.CachedTokens > *base.PromptTokens) {
			r.UnknownCacheHits = r.UnknownCacheHits || !known && side == r.patched
			r.measure(side, result.StageSecondTurn, answer, cold, "the same turn without the cache")
		}
	case record.TrialSameSeed:
		if side.right(result.StageSeed, answer); answer.Text != base.Text {
			side.wrong(result.StageSeed, answer, base, "differs from the first answer with its seed")
		}
	default:
	}
}

func (s *stageSide) checkPlain(answer, base *record.Response) {
	// A server may take reasoning that has not ended for content, unless it streams it.
	if kind := otherField(base, answer); kind != "" && (!answer.Trial.Whole || answer.Finish != "length") {
		s.wrong(kind, answer, base, "has in another field what the same request with logprobs has as %s",
			fieldName(kind))
		return
	}
	if deliversOtherCalls(base, answer) {
		s.wrong(result.StageToolCalls, answer, base, "has other tool calls when it is streamed than when it is not").
			Certain = !hasNearTie(base)
		return
	}
	unlisted := *base
	unlisted.IDs = nil
	if otherFinish(&unlisted, answer) {
		s.wrong(result.StageFinishReason, answer, base, "has finish reason «%s», and another with logprobs", answer.Finish).
			Certain = true
	}
	if len(base.IDs) == 0 && s.Workload.TopLogprobs > 0 {
		return // this route has no logprobs to tell a near-tie by
	}
	if s.right(result.StageWithoutLogprobs, answer); s.leaves(base, answer) {
		s.wrong(result.StageWithoutLogprobs, answer, base, "leaves the answer with logprobs where that had no near-tie")
	}
}

// plainAgrees says that a base answer is the same without logprobs. If not, no other setting is to blame.
func (s *stageSide) plainAgrees(base *record.Response) bool {
	plain := s.answers[base.Request+"/"+string(record.TrialPlain)]
	return plain != nil && strings.TrimSpace(plain.Text) == strings.TrimSpace(base.Text)
}

// leaves says that an answer parts from a base answer's text where no flip can explain it. Without logprobs, none can.
func (s *stageSide) leaves(base, answer *record.Response) bool {
	same := 0
	for same < min(len(base.Text), len(answer.Text)) && base.Text[same] == answer.Text[same] {
		same++
	}
	// A parser may hold back or trim the end of an answer, in a stream otherwise than in a whole one.
	parsed := base.Parts != nil || record.Constrains(base.Trial.Sent.Extra)
	cutShort := parsed && base.Finish == "length" && same == min(len(base.Text), len(answer.Text))
	if cutShort || strings.TrimSpace(base.Text) == strings.TrimSpace(answer.Text) {
		return false
	}
	at := 0
	for _, entry := range source.Entries(&base.Tokens, base.Aligned) {
		word, known := s.Vocabulary[entry.ID]
		if !known {
			return false // a part of a character, after which the text cannot be matched to the tokens
		}
		if at == 0 && !strings.HasPrefix(base.Text, word) {
			word = strings.TrimLeftFunc(word, unicode.IsSpace)
		}
		if !strings.HasPrefix(base.Text[at:], word) {
			word = "" // a control token, or markup that a parser took out
		}
		// Another token may spell the same for a while, so the flip can lie before the first byte that differs.
		if s.hasRival(entry, answer.Text[at:], same-at, at == 0, parsed) {
			return false
		}
		if at += len(word); at > same {
			return true
		}
	}
	// The base answer's entries end before the texts part. If they were all of its tokens, the answer has gone on.
	return len(base.IDs) == 0 || base.Aligned == len(base.IDs) && base.OutputTokens != nil &&
		*base.OutputTokens == len(base.IDs)
}

// hasRival says that a token in a near-tie with the chosen one could have led to the rest of a text, of which so many
// bytes are as expected.
func (s *stageSide) hasRival(entry source.Entry, rest string, expected int, first, parsed bool) bool {
	partsHere := expected < len(s.Vocabulary[entry.ID]) || expected == 0
	for i, id := range entry.TopIDs {
		if id == entry.ID || float64(entry.Logprob-entry.TopLogprobs[i]) > threshold.GrossFlip {
			continue
		}
		word, known := s.Vocabulary[id]
		if first {
			word, rest = strings.TrimLeftFunc(word, unicode.IsSpace), strings.TrimLeftFunc(rest, unicode.IsSpace)
		}
		// A control token is most likely the end. White space at the start may have been dropped.
		unprinted := !known || parsed || record.IsSpecialToken(word) && strings.TrimSpace(rest) == "" ||
			first && word == ""
		if unprinted && partsHere || word != "" && strings.HasPrefix(rest, word) {
			return true
		}
	}
	return partsHere && mayHaveUnlistedRival(entry)
}

// mayHaveUnlistedRival holds under a grammar, or in a flat distribution.
func mayHaveUnlistedRival(entry source.Entry) bool {
	last := len(entry.TopLogprobs) - 1
	return last < 0 || float64(entry.Logprob-entry.TopLogprobs[last]) <= threshold.GrossFlip
}

var routes = map[record.API]string{record.Chat: result.StageChatRoute, record.Completions: result.StageCompletionsRoute}

// checkAgainstStock compares the sides' answers to one trial.
func (r *stageReading) checkAgainstStock(stock, patched *record.Response) {
	trial := patched.Trial
	// The other kinds were made from each side's own answers, and so may be other questions.
	if trial.Kind != record.TrialBase && trial.Kind != record.TrialDraw || trial.API != stock.Trial.API {
		return
	}
	route := routes[trial.API]
	if trial.Kind == record.TrialBase && !r.samePrompt(route, stock, patched) {
		return
	}
	for side, answer := range map[*stageSide]*record.Response{r.stock: stock, r.patched: patched} {
		if flaw := side.flaw(answer); flaw != "" {
			side.wrong(route, answer, nil, "has %s", flaw).Certain = true
		}
	}
	request, agreed := &source.Request{Request: trial.Sent}, source.AgreedTokens(stock, patched)
	if agreed > 0 {
		r.stock.right(result.StageText, stock)
		r.patched.right(result.StageText, patched)
	}
	switch kind, certain := otherFieldWithin(r.stock.Source, r.sameKind, stock, patched, agreed); {
	case kind != "":
		r.patched.wrong(kind, patched, stock, "has in another field what stock has as %s", fieldName(kind)).
			Certain = certain
	case spellsOtherwise(r.stock.Source, r.patched.Source, request, stock, patched, agreed) &&
		(r.sameKind || trial.Kind == record.TrialBase && endsFreely(patched)):
		r.patched.wrong(result.StageText, patched, stock, "spells the tokens that it shares with stock differently").
			Certain = true
	}
	if r.sameKind && trial.Kind == record.TrialBase && otherGrammar(r.patched.Source, &trial.Sent, stock, patched) {
		kind := result.StageToolCalls
		if schemaOf(trial.Sent.Extra) != nil {
			kind = result.StageSchema
		}
		r.patched.wrong(kind, patched, stock, "is held to another grammar than on stock")
	}
	if r.sameKind && otherFinish(stock, patched) {
		r.patched.wrong(result.StageFinishReason, patched, stock,
			"has stock's answer with finish reason «%s»", patched.Finish).Certain = true
	}
	if trial.Kind == record.TrialBase {
		r.checkRoute(route, stock, patched)
	}
}

// samePrompt says whether the sides made the same tokens of a prompt. Builds differ in how they lay out tools.
func (r *stageReading) samePrompt(route string, stock, patched *record.Response) bool {
	switch {
	case samePromptTokens(stock, patched):
		return true
	case !r.sameKind || stock.Trial.Dated || !endsFreely(patched):
		r.OtherPrompts++
	default:
		r.stock.right(route, stock)
		r.patched.wrong(route, patched, stock, "became another prompt than on stock").Certain = true
	}
	return false
}

func samePromptTokens(a, b *record.Response) bool {
	counted, listed := a.PromptTokens != nil && b.PromptTokens != nil, len(a.PromptIDs) > 0 && len(b.PromptIDs) > 0
	return (!counted || *a.PromptTokens == *b.PromptTokens) && (!listed || slices.Equal(a.PromptIDs, b.PromptIDs))
}

func (r *stageReading) checkRoute(route string, stock, patched *record.Response) {
	r.stock.right(route, stock)
	r.measure(r.patched, route, patched, stock, "stock's answer")
	if endsFreely(patched) {
		r.checkHiddenEnd(stock, patched)
	}
}

// flaw says what is wrong with an answer's logprobs on their own, or is empty.
func (s *stageSide) flaw(answer *record.Response) string {
	if answer.Trial.Logprobs && len(answer.IDs) == 0 && answer.Text != "" && !beginsWide(answer.Text) {
		return "none of the logprobs that it asked for"
	}
	for _, entry := range source.Entries(&answer.Tokens, answer.Aligned) {
		if flaw := invalidity(entry, true); flaw != "" {
			return flaw
		} else if answer.Trial.Sent.Sampling == nil && endsFreely(answer) && passedOver(entry, s.Vocabulary) > 0 {
			return "a greedy token that was not the best"
		}
	}
	return ""
}
