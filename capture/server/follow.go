package server

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// unscoredEnds is the note of a capture in which a prompt and its script were together too long to be a prompt.
const unscoredEnds = "the last tokens of the longest answers were not scored again, because the server takes no " +
	"prompt that is so long"

// Score has prefill score a script from one of its tokens on. The prompt and the script together are cut to so many
// tokens, which lets two servers with different limits score the same. It is nil if there is nothing to score, or the
// script's context is unknown.
func (s *Server) Score(
	ctx context.Context, request *record.Request, script Script, from, longest int, nonce string,
) *record.Response {
	prompt := s.ContextOf(ctx, request, script)
	if room := min(longest, s.Info.LongestPrompt()) - len(prompt); prompt != nil && len(script.IDs) > room {
		script.IDs = script.IDs[:max(room, 0)]
		s.Note(unscoredEnds)
	}
	if len(script.IDs) <= from || prompt == nil {
		return nil
	}
	call := Call{
		Request:     *Resumed(request, slices.Concat(prompt, script.IDs), 0),
		TopLogprobs: s.Workload.TopLogprobs, CacheSalt: rand.Text(),
	}
	supplement := s.Workload.Supplement(request.Phase)
	warm := request.ReuseCache && supplement != nil && supplement.ScoresCached
	if warm {
		s.Prime(ctx, *request, nonce)
		call.CacheSalt = s.Call(request, 0, nonce).CacheSalt
	}
	response := s.Client.Score(ctx, call, len(prompt)+from)
	response.PromptTokens, response.OutputTokens, response.Warm, response.Prefilled = &script.PromptTokens, nil, warm, from
	return &response
}

// Follow has decoding score a script from one of its tokens on. Those before it go into the prompt. A server that can
// be made to say the rest does so in one request. Any other generates freely: at the first token that differs, that
// position is kept, and it is asked again with the script so far in the prompt. The result is nil if there is nothing
// that can be scored in that way.
func (s *Server) Follow(
	ctx context.Context, request *record.Request, script Script, from int, nonce string,
) *record.Response {
	began, prompt := time.Now(), s.ContextOf(ctx, request, script)
	budget, resumable := max(s.options.FollowBudget, 1), prompt != nil && s.Resumable(request)
	// A prompt with a picture is sent as it is, so it can be forced only from the start.
	inPlace := request.Media() > 0 && s.Info.ForcesAnyPrompt() && !statefulField.Match(request.Extra) &&
		len(request.Stop) == 0
	switch {
	case from >= len(script.IDs), !resumable && (from > 0 || !s.Info.Supports.TokenIDs):
		return nil
	case request.Sampling != nil && (!resumable && !inPlace || len(script.forcedFrom(from)) == 0):
		return nil // a sampled answer leaves the script at most positions by design, which would only spend the budget
	case !resumable:
		budget = 1
	}
	followed := &record.Response{PromptTokens: &script.PromptTokens, Prefilled: from}
	for attempt := range budget {
		done, segment := from+len(followed.IDs), request
		var force []int32
		if resumable || inPlace {
			force = script.forcedFrom(done)
		}
		if !inPlace && (done > 0 || len(force) > 0 || !s.Info.Supports.TokenIDs) {
			segment = Resumed(request, slices.Concat(prompt, script.IDs[:done]), len(script.IDs)-done)
		}
		if len(segment.PromptIDs) > s.Info.LongestPrompt() {
			s.Note(unscoredEnds)
			break
		}
		if attempt > 0 {
			if s.Count(); !request.ReuseCache {
				nonce = rand.Text()
			}
		}
		part := s.streamWhileAgreed(ctx, segment, script.IDs[done:], force, nonce)
		if done > 0 && part.Error.RefusedForLength() {
			s.Note(unscoredEnds) // it is no fault: only the side whose tokens flip is asked for such a prompt
			break
		}
		if part.PromptTokens != nil && *part.PromptTokens != script.PromptTokens+done {
			break // it saw another context
		}
		if attempt == 0 {
			followed.CachedTokens = part.CachedTokens
		}
		appendSegment(followed, &part, script.IDs[done:])
		followed.Error, followed.Forced = part.Error, followed.Forced || len(force) > 0
		if reached := from + len(followed.IDs); part.Error != nil || reached == done || reached == len(script.IDs) {
			break
		}
	}
	followed.Aligned, followed.E2ES = len(followed.IDs), time.Since(began).Seconds()
	return followed
}

// streamWhileAgreed cancels a request at the first token that is not the wanted one.
func (s *Server) streamWhileAgreed(
	ctx context.Context, request *record.Request, wanted, force []int32, nonce string,
) record.Response {
	call, agreed := s.Call(request, s.Workload.TopLogprobs, nonce), 0
	call.Force, call.ByIDs = force, true
	part, _ := s.Stream(ctx, call, func(part *record.Response) bool {
		for agreed < min(part.Aligned, len(wanted)) && part.IDs[agreed] == wanted[agreed] {
			agreed++
		}
		return agreed == len(part.IDs)
	})
	return part
}

// appendSegment keeps a stream's entries up to and including the first that leaves wanted.
func appendSegment(followed, part *record.Response, wanted []int32) {
	offset := 0
	for i := range min(len(part.IDs), len(wanted)) {
		if i == part.Aligned {
			if part.Merged {
				// It chose part of a character where stock chose a whole token. The entry describes a later context.
				followed.Append(record.HiddenID, record.Null(), nil, nil)
				followed.Decoded = append(followed.Decoded, int32(i))
			}
			return
		}
		end := offset + int(part.TopCounts[i])
		followed.Append(part.IDs[i], part.Logprobs[i], part.TopIDs[offset:end], part.TopLogprobs[offset:end])
		followed.Decoded = append(followed.Decoded, int32(i))
		if offset = end; part.IDs[i] != wanted[i] {
			return
		}
	}
}
