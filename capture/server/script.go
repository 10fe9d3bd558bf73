package server

import (
	"context"
	"maps"
	"regexp"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
)

// Script is an answer that a server has given, as far as its ids can be trusted.
type Script struct {
	IDs          []int32
	PromptTokens int
	Text         string

	// forceable is the first index from which this server can be forced through the tokens, perhaps but for the last.
	forceable int
	// endsFree says that it cannot be made to say the last one, which is then usually end-of-sequence.
	endsFree bool
}

// NewScript prepares some tokens for this server to follow. Words has their texts.
func (s *Server) NewScript(ids []int32, promptTokens int, words map[int32]string) Script {
	script := Script{IDs: ids, PromptTokens: promptTokens}
	for i, id := range ids {
		switch {
		case s.Forceable(words[id]):
		case i == len(ids)-1:
			script.endsFree = true
		default:
			script.forceable = i + 1
		}
	}
	return script
}

// UpTo is the start of a script.
func (s Script) UpTo(tokens int) Script {
	if tokens < len(s.IDs) {
		s.IDs, s.endsFree = s.IDs[:tokens], false
	}
	return s
}

// forcedFrom is what the server can be made to say after so many tokens; nil unless that reaches the script's end.
func (s Script) forcedFrom(done int) []int32 {
	switch {
	case done < s.forceable:
		return nil
	case s.endsFree:
		return s.IDs[done : len(s.IDs)-1]
	}
	return s.IDs[done:]
}

// ContextOf is a request's prompt as ids, or nil if those are not surely what the script's author saw.
func (s *Server) ContextOf(ctx context.Context, request *record.Request, script Script) []int32 {
	if prompt := s.PromptIDs(ctx, request); len(prompt) > 0 && len(prompt) == script.PromptTokens {
		return prompt
	}
	return nil
}

// TakesIDs reports whether a prompt of token ids gets the logprobs that the workload asks for.
func (s *Server) TakesIDs() bool {
	can := s.Info.Supports
	return can.TokenIDPrompts && can.CompletionsLogprobs >= s.Workload.TopLogprobs
}

// statefulField finds body fields whose effect depends on where the prompt ends and the answer begins.
var statefulField = regexp.MustCompile(
	`"\w*(?:grammar|guided|structured|response_format|json_schema|tools|penalty|stop|min_tokens)\w*"\s*:`)

// Resumable says that a request's answer gets the same logprobs when it goes on from token ids.
func (s *Server) Resumable(request *record.Request) bool {
	return !statefulField.Match(request.Extra) || request.MayEnd && s.ForcesPastConstraints()
}

// Resumed is a greedy request that goes on from a context, in place of the given one's prompt.
func Resumed(request *record.Request, context []int32, tokens int) *record.Request {
	return &record.Request{
		ID: request.ID, Phase: request.Phase, PromptIDs: context, MaxTokens: tokens,
		Extra: withoutState(request.Extra), MayEnd: request.MayEnd, Model: request.Model,
		CacheGroup: request.CacheGroup, ReuseCache: request.ReuseCache,
	}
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
