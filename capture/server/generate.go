package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server/internal/wire"
)

// Call is one request as it is to be sent.
type Call = wire.Call

// ErrCut says that the server shortened a prompt without an error, and ErrNoCount that it does not show whether it did.
var ErrCut, ErrNoCount = wire.ErrCut, wire.ErrNoCount

// Call prepares a request. Requests that are given one nonce share the server's prefix cache as the workload means
// them to, and a new nonce makes the cache cold.
func (s *Server) Call(request *record.Request, topLogprobs int, nonce string) Call {
	namespace := "request/" + request.ID
	if request.CacheGroup != "" {
		namespace = "group/" + request.CacheGroup
	} else if request.ReuseCache {
		namespace = "reuse"
	}
	// Servers limit a salt's length and characters, and request ids are the user's, so the salt is a hash.
	salt := sha256.Sum256([]byte(nonce + "/" + namespace))
	return Call{
		Request: *request, API: request.API(s.Workload.API), TopLogprobs: topLogprobs, Seed: s.Workload.Seed,
		FixedLength: s.Workload.FixedLength && !request.MayEnd, CacheSalt: hex.EncodeToString(salt[:16]),
	}
}

// Count counts a request that is about to be sent, and gives the number of those before it in this start.
func (s *Server) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent++
	return s.sent - 1
}

// SendAside sends and counts a request whose answer is not recorded. Without a nonce it meets a cold cache.
func (s *Server) SendAside(ctx context.Context, request record.Request, topLogprobs int, nonce string) record.Response {
	s.Count()
	response, _ := s.Stream(ctx, s.Call(&request, topLogprobs, cmp.Or(nonce, rand.Text())), nil)
	return response
}

// Prime puts a prompt in the prefix cache, if its request is meant to find it there. In a pass over the whole workload,
// earlier requests have done that.
func (s *Server) Prime(ctx context.Context, request record.Request, nonce string) {
	if request.MaxTokens = 1; request.ReuseCache {
		s.SendAside(ctx, request, 0, nonce) // if it fails, so will the request
	}
}

// Generate gets an answer that can serve as a script, since its tokens are named by id. It is nil if that needs the
// prompt's ids, and they are unknown.
func (s *Server) Generate(ctx context.Context, request *record.Request, nonce string) *record.Response {
	if !s.Info.Supports.TokenIDs {
		prompt := s.PromptIDs(ctx, request)
		if len(prompt) == 0 || !s.Resumable(request) {
			return nil
		}
		stop := request.Stop
		request = Resumed(request, prompt, request.MaxTokens)
		request.Stop = stop
	}
	call := s.Call(request, s.Workload.TopLogprobs, nonce)
	call.ByIDs = true
	response, _ := s.Stream(ctx, call, nil)
	return &response
}

// PromptIDs is the server's tokenisation of a request. It is nil if that cannot be had; the request's positions are
// then left out, and the report says so.
func (s *Server) PromptIDs(ctx context.Context, request *record.Request) []int32 {
	// The ids of a picture's placeholders would be a prompt without the picture.
	if len(request.PromptIDs) > 0 || !s.Info.Supports.Tokenize || request.Media() > 0 {
		return request.PromptIDs
	}
	s.mu.Lock()
	ids := s.tokenised[request.ID]
	s.mu.Unlock()
	if ids == nil {
		ids, _ = s.Tokenize(ctx, s.Call(request, 0, ""))
		s.mu.Lock()
		s.tokenised[request.ID] = ids
		s.mu.Unlock()
	}
	return ids
}

// TextIDs tokenises a text as the prompt of a completion.
func (s *Server) TextIDs(ctx context.Context, text string) ([]int32, error) {
	return s.Tokenize(ctx, Call{Request: record.Request{Prompt: text}, API: record.Completions})
}
