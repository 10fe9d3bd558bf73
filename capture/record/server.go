package record

import (
	"cmp"
	"math"
)

// Server is what probing learnt about a server.
type Server struct {
	URL          string            `json:"url"`                    // credentials removed
	Command      string            `json:"command,omitempty"`      // credentials removed
	StopCommand  string            `json:"stop_command,omitempty"` // likewise
	ExtraBody    string            `json:"extra_body,omitempty"`   // likewise
	Dialect      string            `json:"dialect"`
	Version      string            `json:"version,omitempty"`
	Model        string            `json:"model"`
	ContextLimit int               `json:"context_limit,omitempty"` // tokens per request; absent if unknown
	PromptLimit  int               `json:"prompt_limit,omitempty"`  // tokens in a prompt, where that has its own limit
	Slots        int               `json:"slots,omitempty"`         // requests it serves at once; absent if unknown
	CacheTokens  int               `json:"cache_tokens,omitempty"`  // its KV cache's capacity; absent if unknown
	Adapters     []string          `json:"adapters,omitempty"`      // that a request can choose by name
	Settings     map[string]string `json:"settings,omitempty"`
	Supports     Capabilities      `json:"supports"`
	// Logprobs is LogprobsSteady, LogprobsRestored or LogprobsMoving. It is absent if the server gave none, and in the
	// captures of releases that did not probe for it.
	Logprobs string `json:"logprobs,omitempty"`

	Source *Source `json:"source,omitempty"` // nil unless inferpair built it

	// These are known only of a server whose processes inferpair could inspect.
	FoundCommand  string  `json:"found_command,omitempty"` // of one that was already running; credentials removed
	ProgramDigest *Digest `json:"program_digest,omitempty"`
	ModelDigest   *Digest `json:"model_digest,omitempty"`
}

// LongestPrompt is the most tokens that the server takes as the prompt of a one-token answer, as far as it has said.
func (s *Server) LongestPrompt() int {
	return min(cmp.Or(s.PromptLimit, math.MaxInt), cmp.Or(s.ContextLimit, math.MaxInt)-1)
}

// Capabilities are what a server was seen to do.
type Capabilities struct {
	Completions         bool `json:"completions"`
	Chat                bool `json:"chat"`
	CompletionsLogprobs int  `json:"completions_logprobs"` // the most alternatives given of those asked for, or 0
	ChatLogprobs        int  `json:"chat_logprobs"`
	TokenIDs            bool `json:"token_ids"`        // logprobs name tokens by id
	NativeTokenIDs      bool `json:"native_token_ids"` // they do not, but those of another route do
	TokenIDPrompts      bool `json:"token_id_prompts"` // a prompt may be token ids
	Tokenize            bool `json:"tokenize"`
	PromptScoring       bool `json:"prompt_scoring"`
	ForcedDecoding      bool `json:"forced_decoding"` // it decodes given tokens in one request, with raw logprobs
	IgnoreEOS           bool `json:"ignore_eos"`
	CacheControl        bool `json:"cache_control"` // the prefix cache can be bypassed per request
	Metrics             bool `json:"metrics"`
	Images              bool `json:"images,omitempty"` // a chat may hold pictures
	// IDsOnOwnRoute says that token-id prompts go to a route of the server's own, since its OpenAI one refuses them.
	IDsOnOwnRoute bool `json:"ids_on_own_route,omitempty"`
	// ChatCacheControl says that the prefix cache can be bypassed on the chat API alone.
	ChatCacheControl bool `json:"chat_cache_control,omitempty"`
	// NoToolLogprobs says that a request with tools is refused if it asks for logprobs.
	NoToolLogprobs bool `json:"no_tool_logprobs,omitempty"`
	// IgnoreEOSEditsLogits says that under ignore_eos the logprobs are of a vocabulary without end-of-sequence.
	IgnoreEOSEditsLogits bool `json:"ignore_eos_edits_logits,omitempty"`
}

// NamesIDs reports whether some route names tokens by id.
func (c Capabilities) NamesIDs() bool { return c.TokenIDs || c.NativeTokenIDs }

// Alternatives is the most that a route gives for a token, or -1 if the server lacks the route.
func (c Capabilities) Alternatives(api API) int {
	switch {
	case api == Chat && c.Chat:
		return c.ChatLogprobs
	case api == Completions && c.Completions:
		return c.CompletionsLogprobs
	}
	return -1
}

// BypassesCache reports whether a request on a route can be kept from the prefix cache.
func (c Capabilities) BypassesCache(api API) bool {
	return c.CacheControl || c.ChatCacheControl && api == Chat
}

// HoldsLength reports whether the server can generate a fixed length and still give the model's own logprobs.
func (c Capabilities) HoldsLength() bool { return c.IgnoreEOS && !c.IgnoreEOSEditsLogits }

// What a server's logprobs do when more or fewer alternatives are asked for.
const (
	LogprobsSteady   = "steady"   // they stay the same
	LogprobsRestored = "restored" // they move in a known way, which was undone before they were stored
	LogprobsMoving   = "moving"   // they move in another way, and are stored as they came
)

// Names of the server counters in Pass.Counters, whatever each server calls them.
const (
	CounterPreemptions   = "preemptions"
	CounterCacheHits     = "prefix_cache_hit_tokens"
	CounterCacheQueries  = "prefix_cache_query_tokens"
	CounterDraftTokens   = "draft_tokens"
	CounterDraftAccepted = "draft_accepted_tokens"
)
