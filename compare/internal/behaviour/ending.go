package behaviour

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// This file checks where answers of the stage end, and what the server says of that.

// endsFreely says that nothing but the model and the length can end an answer.
func endsFreely(answer *record.Response) bool {
	return len(answer.Trial.Sent.Stop) == 0 && !record.Constrains(answer.Trial.Sent.Extra)
}

// lastToken is that of an answer whose every token has an entry.
func lastToken(answer *record.Response) (id int32, shown bool) {
	if n := len(answer.IDs); n > 0 && answer.Aligned == n && answer.OutputTokens != nil && *answer.OutputTokens == n {
		return answer.IDs[n-1], true
	}
	return 0, false
}

func (s *stageSide) isSpecial(id int32) bool {
	text, known := s.Vocabulary[id]
	return known && record.IsSpecialToken(text)
}

// endTokens are the control tokens at which stock was seen to end an answer.
func endTokens(stock, patched *stageSide) (ends []int32) {
	for _, answer := range stock.inOrder() {
		// Tokens without an id or a text all look alike.
		if id, shown := lastToken(answer); shown && answer.Finish == "stop" && len(answer.Trial.Sent.Stop) == 0 &&
			stock.isSpecial(id) && (id >= 0 || patched.Vocabulary[id] != "") {
			ends = append(ends, id)
		}
	}
	return ends
}

func (s *stageSide) checkEnding(answer *record.Response, ends []int32) {
	s.checkFinish(answer)
	if !endsFreely(answer) {
		return
	}
	for i, entry := range source.Entries(&answer.Tokens, answer.Aligned) {
		passesOver := answer.Trial.Sent.Sampling == nil && len(entry.TopIDs) > 0 &&
			slices.Contains(ends, entry.TopIDs[0]) && float64(entry.TopLogprobs[0]-entry.Logprob) > threshold.Tie
		switch {
		case slices.Contains(ends, entry.ID) && i < len(answer.IDs)-1:
			s.wrong(result.StageRunsPastEnd, answer, nil, "goes on after end-of-sequence, its token %d", i+1).Certain = true
		case passesOver:
			s.wrong(result.StageRunsPastEnd, answer, nil,
				"passes over end-of-sequence at token %d, where that is its best", i+1).Certain = true
		}
	}
	id, shown := lastToken(answer)
	if answer.Finish != "stop" {
		return
	} else if answer.Trial.Sent.Sampling == nil {
		s.right(result.StageRunsPastEnd, answer)
	}
	switch _, known := s.Vocabulary[id]; {
	case !shown || !known:
	case s.isSpecial(id):
		s.right(result.StageStopsEarly, answer)
	case len(answer.IDs) < answer.Trial.Sent.MaxTokens:
		s.wrong(result.StageStopsEarly, answer, nil, "ends at token %d, which is not end-of-sequence", len(answer.IDs)).
			Certain = true
	default:
		s.wrong(result.StageFinishReason, answer, nil, "is cut at its length and has finish reason \"stop\"").Certain = true
	}
}

// checkFinish sets the finish reason against the answer itself.
func (s *stageSide) checkFinish(answer *record.Response) {
	tokens, asked := answer.OutputTokens, answer.Trial.Sent.MaxTokens
	switch {
	case answer.Finish == "length" && tokens != nil && *tokens < asked:
		s.wrong(result.StageFinishReason, answer, nil, "has finish reason \"length\" after %d of %d tokens", *tokens, asked).
			Certain = true
	case tokens != nil && *tokens > asked && answer.Trial.Sent.Sampling == nil:
		s.wrong(result.StageFinishReason, answer, nil, "has %d tokens, though at most %d were asked for", *tokens, asked)
	case !slices.Contains([]string{"stop", "length", "tool_calls"}, answer.Finish):
		s.wrong(result.StageFinishReason, answer, nil, "has finish reason «%s»", answer.Finish).Certain = true
	default:
		s.right(result.StageFinishReason, answer)
	}
}

// otherFinish says that two equal answers are said to have ended for different reasons. A last token that has no
// entry may have been end-of-sequence in one and not in the other.
func otherFinish(a, b *record.Response) bool {
	return a.Finish != b.Finish && a.Text == b.Text && slices.Equal(a.IDs, b.IDs) &&
		a.OutputTokens != nil && b.OutputTokens != nil && *a.OutputTokens == *b.OutputTokens &&
		(a.Finish != "length" && b.Finish != "length" || len(a.IDs) == *a.OutputTokens && len(a.IDs) > 0)
}

// checkStop judges an answer that has a stop string which was cut from its base answer's.
func (s *stageSide) checkStop(answer, base *record.Response) {
	stops := answer.Trial.Sent.Stop
	reached := slices.IndexFunc(stops, func(stop string) bool { return strings.Contains(base.Text, stop) })
	if reached < 0 {
		return
	}
	stop, wanted := stops[reached], *base
	wanted.Text, _, _ = strings.Cut(base.Text, stop)
	// Some servers trim the white space before a stop string.
	asWanted := strings.TrimSpace(answer.Text) == strings.TrimSpace(wanted.Text)
	switch _, after, passed := strings.Cut(answer.Text, stop); {
	case passed:
		// llama.cpp misses a stop string that ends in a token with a part of a character, which a flip can lead to.
		s.wrong(result.StageStopStrings, answer, &wanted, "has its stop string in its text").
			Certain = after == "" || after[0] < utf8.RuneSelf
	case asWanted && answer.Finish != "stop":
		s.wrong(result.StageStopStrings, answer, &wanted,
			"reaches its stop string and has finish reason «%s»", answer.Finish).Certain = true
	case asWanted:
		s.right(result.StageStopStrings, answer)
	case s.leaves(base, answer) && s.plainAgrees(base):
		s.wrong(result.StageStopStrings, answer, &wanted, "is not its answer up to the stop string")
	}
}

// checkHiddenEnd is for a patched answer that ends where stock's goes on, without showing the token that it ended at.
func (r *stageReading) checkHiddenEnd(stock, patched *record.Response) {
	if _, shown := lastToken(patched); shown || patched.Finish != "stop" || patched.Parts != nil || stock.Parts != nil {
		return
	}
	r.stock.right(result.StageStopsEarly, stock)
	if len(patched.Text) < len(stock.Text) && strings.HasPrefix(stock.Text, patched.Text) &&
		r.stock.leaves(stock, patched) {
		r.patched.wrong(result.StageStopsEarly, patched, stock, "ends where stock is sure to go on")
	} else {
		r.patched.right(result.StageStopsEarly, patched)
	}
}

// checkEverEnds is for servers that do not show end-of-sequence. A flip can make any one answer longer, but not all.
func (r *stageReading) checkEverEnds() {
	greedy := func(answer *record.Response) bool { return answer.Trial.Sent.Sampling == nil && endsFreely(answer) }
	ended := func(answer *record.Response) bool { return greedy(answer) && answer.Finish == "stop" }
	if slices.ContainsFunc(r.patched.inOrder(), ended) {
		return
	}
	for _, stocks := range r.stock.inOrder() {
		answer := r.patched.answers[stocks.Request]
		if answer != nil && ended(stocks) && len(answer.Text) > 2*len(stocks.Text) {
			r.patched.wrong(result.StageRunsPastEnd, answer, stocks, "goes on where stock ends, and so does every other")
		}
	}
}
