package capture

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// script is what stock generated for one request, as far as its ids can be trusted.
type script struct {
	ids          []int32
	promptTokens int
	text         string
	// forceable is the first index from which this server can be forced through the tokens, perhaps but for the last.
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
		key.Level = s.session.levelsOf(key.Phase)[0]
	}
	key.View, key.Run = author.ScriptView(), 1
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
	return namesIDs(s.server) && scriptsHaveIDs(author) && s.takesIDs()
}

func namesIDs(server *record.Server) bool {
	return server.Supports.TokenIDs || server.Supports.NativeTokenIDs
}

func scriptsHaveIDs(author *record.Capture) bool {
	return author.Server.Supports.TokenIDs || author.ScriptView() == record.Scripted
}

// generate gets a greedy answer whose tokens are named by id. It is nil if the prompt's ids are needed and unknown.
func (s *side) generate(ctx context.Context, request *record.Request, nonce string) *record.Response {
	if !s.server.Supports.TokenIDs {
		prompt := s.promptIDs(ctx, request)
		if len(prompt) == 0 || !s.resumable(request) {
			return nil
		}
		stop := request.Stop
		request = new(resumed(request, prompt, request.MaxTokens))
		request.Stop = stop
	}
	call := s.call(request, s.session.workload.TopLogprobs, nonce)
	call.ByIDs = true
	response, _ := s.client.Stream(ctx, call, nil)
	return &response
}

// scripter prepares the scripted pass. It returns nil for a server that has no need of one, or cannot give it.
func (s *side) scripter() answerFunc {
	if !s.server.Supports.NativeTokenIDs || !s.takesIDs() {
		return nil
	}
	nonce := rand.Text()
	return func(ctx context.Context, request *record.Request) (*record.Response, time.Time) {
		sent := time.Now()
		return s.generate(ctx, request, nonce), sent
	}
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
