package record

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
	Settings     map[string]string `json:"settings,omitempty"`
	Supports     Capabilities      `json:"supports"`

	// These are known only of a server whose processes inferpair could inspect.
	FoundCommand  string  `json:"found_command,omitempty"` // of one that was already running; credentials removed
	ProgramDigest *Digest `json:"program_digest,omitempty"`
	ModelDigest   *Digest `json:"model_digest,omitempty"`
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
}

// Names of the server counters in Pass.Counters, whatever each server calls them.
const (
	CounterPreemptions   = "preemptions"
	CounterCacheHits     = "prefix_cache_hit_tokens"
	CounterCacheQueries  = "prefix_cache_query_tokens"
	CounterDraftTokens   = "draft_tokens"
	CounterDraftAccepted = "draft_accepted_tokens"
)
