package capture

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/internal/wire"
	"github.com/inferpair/inferpair/capture/record"
)

// statefulField finds body fields whose effect depends on where the prompt ends and the answer begins.
var statefulField = regexp.MustCompile(
	`"\w*(?:grammar|guided|structured|response_format|json_schema|tools|penalty|stop|min_tokens)\w*"\s*:`)

// resumable says that a request's answer gets the same logprobs when it goes on from token ids.
func (s *side) resumable(request *record.Request) bool {
	return !statefulField.Match(request.Extra) || request.MayEnd && s.client.ForcesPastConstraints()
}

// withoutState drops the stateful fields, which would begin anew in the middle of an answer.
func withoutState(extra json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if !statefulField.Match(extra) || json.Unmarshal(extra, &fields) != nil {
		return extra
	}
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
		return statefulField.MatchString(`"`+name+`":`) || name == "tool_choice"
	})
	kept, _ := json.Marshal(fields) // each value was valid
	return kept
}

// teacherForcer prepares a followed or prompt-scored pass. It returns nil if the server cannot give the view.
func (s *side) teacherForcer(ctx context.Context, key record.PassKey) (answerFunc, error) {
	teacher := s.session.teacher
	if key.View == record.Scored && !s.server.Supports.PromptScoring {
		return nil, nil
	}
	if key.View == record.Followed && !s.canFollow(teacher) || !s.takesIDs() {
		s.note(fmt.Sprintf("the %s view did not run: it needs token ids in both servers' logprobs, "+
			"and token-id prompts", key.View))
		return nil, nil
	}
	scripts, err := s.readScripts(teacher, s.firstAnswers(teacher, key))
	if err != nil {
		return nil, err
	}
	if !s.takesIDsVerbatim(ctx, flatten(stagesOf(s.session.requests, key)), scripts) {
		s.note("teacher forcing did not run: the server's token ids do not rebuild the contexts that stock saw")
		return nil, nil
	}
	if !slices.Contains(s.writer.Schedule.Forced, key.View) {
		s.writer.Schedule.Forced = append(s.writer.Schedule.Forced, key.View)
	}
	nonce := rand.Text()
	return func(ctx context.Context, request *record.Request) (*record.Response, time.Time) {
		sent, script := time.Now(), scripts.of(request)
		// A reference that cannot be forced scores the tokens as a prompt, which is sure to reach their end. Its
		// kernels are not under test, so it does not matter that this skips decoding.
		if can := s.server.Supports; key.View == record.Scored ||
			s.isReference() && can.PromptScoring && !can.ForcedDecoding {
			return s.score(ctx, request, script, nonce), sent
		}
		response := s.follow(ctx, request, script, 0, nonce)
		if response != nil && key.Level == s.lowestLevel(key.Phase) {
			response.PromptIDs = s.alignedPrompt(ctx, request, script)
		}
		return response, sent
	}, nil
}

// score has the server score stock's tokens as a prompt. It is nil if there are none, or their context is unknown.
func (s *side) score(ctx context.Context, request *record.Request, script script, nonce string) *record.Response {
	prompt := s.alignedPrompt(ctx, request, script)
	if !scriptsHaveIDs(s.session.teacher) {
		// Any tokens will do for scoring as long as both sides get the same, which compare checks.
		script.ids, _ = s.client.Tokenize(ctx, s.call(&record.Request{Prompt: script.text}, 0, ""))
	}
	// Stock's limit counts too, so that both sides score the same tokens wherever they can.
	room := min(longestPrompt(s.server), longestPrompt(&s.session.teacher.Server)) - len(prompt)
	if prompt != nil && len(script.ids) > room {
		script.ids = script.ids[:max(room, 0)]
		s.note(unscoredEnds)
	}
	if len(script.ids) == 0 || prompt == nil {
		return nil
	}
	supplement := s.session.workload.Supplement(request.Phase)
	call := wire.Call{
		Request:     resumed(request, slices.Concat(prompt, script.ids), 0),
		TopLogprobs: s.session.workload.TopLogprobs, CacheSalt: rand.Text(),
	}
	warm := request.ReuseCache && supplement != nil && supplement.ScoresCached
	if warm {
		s.prime(ctx, request, nonce)
		call.CacheSalt = s.call(request, 0, nonce).CacheSalt
	}
	response := s.client.Score(ctx, call, len(prompt))
	response.PromptTokens, response.OutputTokens, response.Warm = &script.promptTokens, nil, warm
	return &response
}

// follow scores stock's tokens through the decode path, after putting the first few of them, up to the border, in
// the prompt. A server that can be made to say them does so in one request. Any other generates freely: at the first
// token that differs, that position is kept, and it is asked again with stock's tokens so far in the prompt.
// The result is nil if there is nothing that can be scored in that way.
func (s *side) follow(
	ctx context.Context, request *record.Request, script script, border int, nonce string,
) *record.Response {
	began, prompt := time.Now(), s.alignedPrompt(ctx, request, script)
	budget, resumable := max(s.session.plan.FollowBudget, 1), prompt != nil && s.resumable(request)
	switch {
	case border >= len(script.ids), !resumable && (border > 0 || !s.server.Supports.TokenIDs):
		return nil
	case request.Sampling != nil && (!resumable || len(script.forcedFrom(border)) == 0):
		return nil // a sampled answer leaves stock's at most positions by design, which would only spend the budget
	case !resumable:
		budget = 1
	}
	followed := &record.Response{PromptTokens: &script.promptTokens, Border: border}
	for attempt := range budget {
		done, segment := border+len(followed.IDs), *request
		var force []int32
		if resumable {
			force = script.forcedFrom(done)
		}
		if done > 0 || len(force) > 0 || !s.server.Supports.TokenIDs {
			segment = resumed(request, slices.Concat(prompt, script.ids[:done]), len(script.ids)-done)
		}
		if len(segment.PromptIDs) > longestPrompt(s.server) {
			s.note(unscoredEnds)
			break
		}
		if attempt > 0 {
			if s.nextSequence(); !request.ReuseCache {
				nonce = rand.Text()
			}
		}
		part := s.streamWhileAgreed(ctx, &segment, script.ids[done:], force, nonce)
		if done > 0 && refusedForLength(part.Error) {
			s.note(unscoredEnds) // it is no fault: only the side whose tokens flip is asked for such a prompt
			break
		}
		if part.PromptTokens != nil && *part.PromptTokens != script.promptTokens+done {
			break // it saw another context
		}
		if attempt == 0 {
			followed.CachedTokens = part.CachedTokens
		}
		appendSegment(followed, &part, script.ids[done:])
		followed.Error, followed.Forced = part.Error, followed.Forced || len(force) > 0
		if reached := border + len(followed.IDs); part.Error != nil || reached == done || reached == len(script.ids) {
			break
		}
	}
	followed.Aligned, followed.E2ES = len(followed.IDs), time.Since(began).Seconds()
	return followed
}

// prime puts a prompt in the prefix cache if its request is meant to find it there. In the workload's own passes,
// earlier requests have done that.
func (s *side) prime(ctx context.Context, request *record.Request, nonce string) {
	if request.ReuseCache {
		primer := *request
		primer.MaxTokens = 1
		s.nextSequence()
		s.client.Stream(ctx, s.call(&primer, 0, nonce), nil) // if it fails, so will the request
	}
}

// resumed is a greedy request that goes on from a context in place of the given one's prompt.
func resumed(request *record.Request, context []int32, tokens int) record.Request {
	return record.Request{
		ID: request.ID, Phase: request.Phase, PromptIDs: context, MaxTokens: tokens,
		Extra: withoutState(request.Extra), MayEnd: request.MayEnd,
		CacheGroup: request.CacheGroup, ReuseCache: request.ReuseCache,
	}
}

// streamWhileAgreed cancels a request at the first token that is not the wanted one.
func (s *side) streamWhileAgreed(
	ctx context.Context, request *record.Request, wanted, force []int32, nonce string,
) record.Response {
	call, agreed := s.call(request, s.session.workload.TopLogprobs, nonce), 0
	call.Force, call.ByIDs = force, true
	part, _ := s.client.Stream(ctx, call, func(part *record.Response) bool {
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
