package capture

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// script is what stock generated for one request, as far as its ids can be trusted.
type script struct {
	ids          []int32
	promptTokens int
	text         string
	// forceable is the index from which the server in hand can be made to say every token but perhaps the last.
	forceable int
	// endsFree says that it cannot be made to say the last one, which is then usually end-of-sequence.
	endsFree bool
}

// scripts are by request id.
type scripts map[string]script

// of gives a copy that only fills a high level the script of its original, where it has none of its own.
func (s scripts) of(request *record.Request) script {
	if own, found := s[request.ID]; found || request.FromLevel == 0 {
		return own
	}
	return s[request.Repeats]
}

// firstAnswers is the pass whose tokens a teacher-forced pass of this side takes.
func (s *side) firstAnswers(author *record.Capture, key record.PassKey) record.PassKey {
	if s.writer.Schedule.OneScript {
		key.Level = author.Schedule.Levels[0]
	}
	key.View, key.Run = author.Schedule.FreeView(), 1
	return key
}

// readScripts reads freely generated passes. A later one replaces what an earlier one has for a request.
func (s *side) readScripts(author *record.Capture, keys ...record.PassKey) (scripts, error) {
	words, err := author.ReadVocabulary()
	all := scripts{}
	for _, key := range keys {
		pass := author.Pass(key)
		if err != nil {
			break
		} else if pass == nil {
			return nil, fmt.Errorf("%s lacks its %s, whose tokens are to be followed", author.Dir, key)
		}
		err = author.EachResponse(pass, func(response *record.Response) error {
			if response.Error == nil && response.PromptTokens != nil {
				script := s.newScript(response.IDs[:response.Aligned], *response.PromptTokens, words)
				script.text = response.Text
				all[response.Request] = script
			}
			return nil
		})
	}
	return all, err
}

func (s *side) newScript(ids []int32, promptTokens int, words map[int32]string) script {
	script := script{ids: ids, promptTokens: promptTokens}
	for i, id := range script.ids {
		switch {
		case s.client.Forceable(words[id]):
		case i == len(script.ids)-1:
			script.endsFree = true
		default:
			script.forceable = i + 1
		}
	}
	return script
}

// forcedFrom is what the server can be made to say after so many tokens; nil unless that reaches the script's end.
func (s script) forcedFrom(done int) []int32 {
	switch {
	case done < s.forceable:
		return nil
	case s.endsFree:
		return s.ids[done : len(s.ids)-1]
	}
	return s.ids[done:]
}

// canFollow says that the side and the author of the scripts both speak in token ids.
func (s *side) canFollow(author *record.Capture) bool {
	return s.server.Supports.TokenIDs && author.Server.Supports.TokenIDs && s.takesIDs()
}

func (s *side) takesIDs() bool {
	can := s.server.Supports
	return can.TokenIDPrompts && can.CompletionsLogprobs >= s.session.workload.TopLogprobs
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
func (s *side) takesIDsVerbatim(ctx context.Context, requests []*record.Request, scripts scripts) bool {
	for _, request := range requests {
		if prompt := s.alignedPrompt(ctx, request, scripts.of(request)); prompt != nil {
			s.nextSequence()
			trial := record.Request{ID: request.ID, PromptIDs: prompt, MaxTokens: 1}
			response, _ := s.client.Stream(ctx, s.call(&trial, 0, rand.Text()), nil)
			// A failure is the server's, and the pass will record it.
			return response.Error != nil || response.PromptTokens != nil && *response.PromptTokens == len(prompt)
		}
	}
	return false
}

func flatten(stages [][]*record.Request) []*record.Request { return slices.Concat(stages...) }
