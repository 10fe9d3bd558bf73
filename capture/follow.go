package capture

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// script is what stock generated for one request, as far as its ids can be trusted.
type script struct {
	ids          []int32
	promptTokens int
	text         string
}

// statefulField finds body fields whose effect depends on where the prompt ends and the answer begins.
var statefulField = regexp.MustCompile(
	`"\w*(?:grammar|guided|structured|response_format|json_schema|tools|penalty|stop|min_tokens)\w*"\s*:`)

// teacherForcer prepares a followed or prompt-scored pass. It returns nil if the server cannot give the view.
func (s *side) teacherForcer(ctx context.Context, key record.PassKey) (answerFunc, error) {
	can, teacher := s.server.Supports, s.session.teacher
	if key.View == record.Scored && !can.PromptScoring {
		return nil, nil
	}
	haveIDs := can.TokenIDs && teacher.Server.Supports.TokenIDs
	alternatives := s.session.workload.TopLogprobs
	if !haveIDs && key.View == record.Followed || !can.TokenIDPrompts || can.CompletionsLogprobs < alternatives {
		s.note(fmt.Sprintf("the %s view did not run: it needs token ids in both servers' logprobs, "+
			"and token-id prompts", key.View))
		return nil, nil
	}
	scripts, err := readScripts(teacher, key)
	if err != nil {
		return nil, err
	}
	if !s.takesIDsVerbatim(ctx, key, scripts) {
		s.note("teacher forcing did not run: the server's token ids do not rebuild the contexts that stock saw")
		return nil, nil
	}
	if !slices.Contains(s.writer.Schedule.Forced, key.View) {
		s.writer.Schedule.Forced = append(s.writer.Schedule.Forced, key.View)
	}
	nonce := rand.Text()
	return func(ctx context.Context, request *record.Request) (*record.Response, time.Time) {
		sent, script := time.Now(), scripts[request.ID]
		prompt := s.alignedPrompt(ctx, request, script)
		if !teacher.Server.Supports.TokenIDs {
			// Any tokens will do for scoring as long as both sides get the same, which compare checks.
			script.ids, _ = s.client.Tokenize(ctx, s.call(&record.Request{Prompt: script.text}, 0, ""))
		}
		switch {
		case len(script.ids) == 0, key.View == record.Scored && prompt == nil,
			key.View == record.Followed && request.Sampling != nil:
			return nil, sent
		case key.View == record.Scored:
			response := s.client.Score(ctx, slices.Concat(prompt, script.ids), len(prompt), alternatives, rand.Text())
			response.PromptTokens, response.OutputTokens = &script.promptTokens, nil
			return &response, sent
		}
		response := s.follow(ctx, request, prompt, script, nonce)
		response.E2ES = time.Since(sent).Seconds()
		if key.Level == s.session.schedule.Levels[0] {
			response.PromptIDs = prompt
		}
		return response, sent
	}, nil
}

func readScripts(teacher *record.Capture, key record.PassKey) (map[string]script, error) {
	key.View, key.Run = teacher.Schedule.FreeView(), 1
	pass := teacher.Pass(key)
	if pass == nil {
		return nil, fmt.Errorf("%s lacks its %s, whose tokens are to be followed", teacher.Dir, key)
	}
	scripts := map[string]script{}
	return scripts, teacher.EachResponse(pass, func(response *record.Response) error {
		if response.Error == nil && response.PromptTokens != nil {
			scripts[response.Request] = script{response.IDs[:response.Aligned], *response.PromptTokens, response.Text}
		}
		return nil
	})
}

// alignedPrompt is a request's prompt as ids, or nil if those are not surely the context that stock saw.
func (s *side) alignedPrompt(ctx context.Context, request *record.Request, script script) []int32 {
	if prompt := s.promptIDs(ctx, request); len(prompt) > 0 && len(prompt) == script.promptTokens {
		return prompt
	}
	return nil
}

// takesIDsVerbatim makes sure that the server adds nothing, such as a second BOS, to a token-id prompt.
// A cancelled stream carries no usage, so following itself could not tell.
func (s *side) takesIDsVerbatim(ctx context.Context, key record.PassKey, scripts map[string]script) bool {
	for _, request := range slices.Concat(stagesOf(s.session.requests, key)...) {
		if prompt := s.alignedPrompt(ctx, request, scripts[request.ID]); prompt != nil {
			s.nextSequence()
			trial := record.Request{ID: request.ID, PromptIDs: prompt, MaxTokens: 1}
			response, _ := s.client.Stream(ctx, s.call(&trial, 0, rand.Text()), nil)
			// A failure is the server's, and the pass will record it.
			return response.Error != nil || response.PromptTokens != nil && *response.PromptTokens == len(prompt)
		}
	}
	return false
}

// follow scores stock's tokens through the decode path. At the first token that differs it keeps
// that position, cancels, and asks again with stock's tokens so far in the prompt.
func (s *side) follow(
	ctx context.Context, request *record.Request, prompt []int32, script script, nonce string,
) *record.Response {
	followed := &record.Response{PromptTokens: &script.promptTokens}
	budget := s.session.plan.FollowBudget
	if prompt == nil || statefulField.Match(request.Extra) {
		budget = 1
	}
	segment := *request
	for attempt := range budget {
		done := len(followed.IDs)
		wanted := script.ids[done:]
		if attempt > 0 {
			segment = record.Request{
				ID: request.ID, PromptIDs: slices.Concat(prompt, script.ids[:done]), MaxTokens: len(wanted),
				CacheGroup: request.CacheGroup, ReuseCache: request.ReuseCache,
			}
			if !request.ReuseCache {
				nonce = rand.Text()
			}
			s.nextSequence()
		}
		agreed := 0
		call := s.call(&segment, s.session.workload.TopLogprobs, nonce)
		part, _ := s.client.Stream(ctx, call, func(part *record.Response) bool {
			for agreed < min(part.Aligned, len(wanted)) && part.IDs[agreed] == wanted[agreed] {
				agreed++
			}
			return agreed == len(part.IDs)
		})
		if part.PromptTokens != nil && *part.PromptTokens != script.promptTokens+done {
			break // it saw another context
		}
		if attempt == 0 {
			followed.CachedTokens = part.CachedTokens
		}
		appendSegment(followed, &part, wanted)
		followed.Error = part.Error
		if part.Error != nil || len(followed.IDs) == done || len(followed.IDs) == len(script.ids) {
			break
		}
	}
	followed.Aligned = len(followed.IDs)
	return followed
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
