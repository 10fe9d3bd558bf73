package result

import "github.com/inferpair/inferpair/capture/record"

// Behaviour holds what the behaviour stage showed.
type Behaviour struct {
	Checks  []BehaviourTally `json:"checks"`
	Sampler []SamplerFit     `json:"sampler"`
	// OtherPrompts counts the chats that the sides' templates rendered differently for a reason that is no fault,
	// such as the date. Their answers are not compared between the sides.
	OtherPrompts int `json:"other_prompts,omitempty"`
	// IgnoredFilters names those that stock ignores, which the check of the filters leaves out.
	IgnoredFilters []string `json:"ignored_filters,omitempty" report:"-"`
	// UnknownCacheHits says that the patched server did not tell whether second turns came from its cache.
	UnknownCacheHits bool `json:"unknown_cache_hits,omitempty"`
}

// BehaviourTally is what one check of the stage saw on each side.
type BehaviourTally struct {
	Kind    string `json:"kind"`
	Stock   Trials `json:"stock"`
	Patched Trials `json:"patched"`
}

// Trials counts the questions that a check could be applied to, and lists those whose answers were off.
type Trials struct {
	Count int           `json:"trials"`
	Off   []WrongAnswer `json:"off,omitempty"`
}

// WrongAnswer is one answer that was not what it should have been.
type WrongAnswer struct {
	Request string `json:"request_id"`
	Account string `json:"account"` // follows the request's id in a sentence, and quotes no prompt or answer
	// Certain says that no flip of a near-tie could have caused it.
	Certain bool `json:"certain,omitempty"`
	// OwnDraw says that the answer was sampled and has other tokens than stock's, so stock might have done the same
	// with these.
	OwnDraw bool `json:"own_draw,omitempty" report:"-"`
	// KL is set where two answers' logprobs were compared, and is their sum over so many positions. Whether that is
	// a wrong answer depends on the margin.
	KL        *float64 `json:"kl,omitempty"`
	Positions int      `json:"positions,omitempty"`

	Prompt   string `json:"prompt,omitempty"`
	Expected string `json:"expected,omitempty"` // empty if there is no other answer to set beside it
	Got      string `json:"got,omitempty"`
}

// The checks of the behaviour stage. Each is also the kind of its finding.
const (
	StageErrors           = "request_error"
	StageText             = "wrong_text"
	StageRunsPastEnd      = "runs_past_end"
	StageStopsEarly       = "stops_early"
	StageStopStrings      = "stop_strings"
	StageFinishReason     = "finish_reason"
	StageToolCalls        = "tool_calls"
	StageReasoning        = "reasoning"
	StageSchema           = "json_schema"
	StageSeed             = "seed"
	StageFilters          = "sampler_filters"
	StageWithoutLogprobs  = "without_logprobs"
	StageChatRoute        = "chat_route"
	StageCompletionsRoute = "completions_route"
	StageSecondTurn       = "second_turn"
	StageAfterCancel      = "after_cancel"
	StageSampler          = "sampler" // it has fits instead of a tally
)

// A BehaviourCheck is a check of the behaviour stage in words.
type BehaviourCheck struct {
	Name    string // what it tests
	Failure string // what a server that fails it does
	Untried string // why it may have had nothing to go on; empty if that is no gap
}

// SettingChecks are those of the sampler's other paths. Each is named after its setting.
var SettingChecks = []string{
	record.FrequencyPenalty, record.PresencePenalty, record.RepetitionPenalty, record.LogitBias, record.SeveralChoices,
}

// BehaviourChecks are by the kind of their tally, which is also that of their finding.
var BehaviourChecks = map[string]BehaviourCheck{
	StageErrors:       {"failed requests", "fails requests that stock answers", ""},
	StageRunsPastEnd:  {"answers that should end", "does not stop at end-of-sequence", "stock ended no answer"},
	StageStopsEarly:   {"answers that should go on", "ends answers without end-of-sequence", ""},
	StageStopStrings:  {"stop strings", "does not stop rightly at a stop string", "no answer was long enough"},
	StageToolCalls:    {"tool calls", "delivers tool calls differently", "stock made none"},
	StageReasoning:    {"reasoning", "delivers reasoning differently", "stock showed none"},
	StageSchema:       {"JSON schemas", "does not keep to a JSON schema", "stock took none"},
	StageFinishReason: {"finish reasons", "gives a wrong finish reason", ""},
	StageText:         {"the text of tokens", "gives another text for the same tokens", ""},
	StageSeed:         {"seeds", "does not repeat an answer for its seed", "stock took none"},
	StageFilters: {
		"the sampler's filters", "draws tokens that top_k, top_p or min_p rule out, when no logprobs are asked for",
		"none had logprobs to go by",
	},
	StageChatRoute: {"the chat route", "differs from stock on the chat route", "nothing there was comparable"},
	StageCompletionsRoute: {
		"the completions route", "differs from stock on the completions route", "nothing there was comparable",
	},
	StageWithoutLogprobs: {
		"answers without logprobs", "answers differently when no logprobs are asked for", "none had logprobs to go by",
	},
	StageSecondTurn: {
		"second turns", "scores a second turn differently when its own answer comes from the cache",
		"none was seen both with and without the cache",
	},
	StageAfterCancel: {
		"answers after a cancel", "answers differently after a stream was dropped", "none had logprobs to go by",
	},
	record.FrequencyPenalty:  {"the frequency penalty", "answers differently under a frequency penalty", ""},
	record.PresencePenalty:   {"the presence penalty", "answers differently under a presence penalty", ""},
	record.RepetitionPenalty: {"the repetition penalty", "answers differently under a repetition penalty", ""},
	record.LogitBias:         {"logit_bias", "answers differently under a logit_bias", ""},
	record.SeveralChoices:    {"several choices", "answers differently when n is above 1", ""},
}

// SamplerFit is what the draws under one setting show. All settings together have an empty Setting.
type SamplerFit struct {
	Setting      string `json:"setting"`
	StockDraws   int    `json:"stock_draws"`
	PatchedDraws int    `json:"patched_draws"`
	Leans        []Lean `json:"leans,omitempty"` // only those that some side's draws favour
	// Filters names those of the setting, such as top_k.
	Filters []string `json:"filters,omitempty" report:"-"`
}

// Lean is the evidence for one way of being wrong, as log likelihood ratios against a right sampler.
type Lean struct {
	Kind    string  `json:"kind"`
	Stock   float64 `json:"stock_evidence"`
	Patched float64 `json:"patched_evidence"`
	// Size fits the patched draws best. It is the log of a factor on the temperature, or on the odds of the tokens.
	Size float64 `json:"size"`
	// StockAtSize is the evidence that stock's draws have that very size too.
	StockAtSize float64 `json:"stock_evidence_at_size"`
	// Apart is the evidence that the sides have different sizes, against one and the same.
	Apart float64 `json:"evidence_apart"`
}

// The ways in which a sampler can be wrong.
const (
	LeanTemperature = "temperature"
	LeanOther       = "other_tokens" // those that the filters drop, or that are too unlikely to be listed
	LeanBest        = "best_token"
	LeanLast        = "last_token" // of those that are kept
	LeanID          = "token_id"   // as when a sum over the vocabulary is cut short
	LeanStreak      = "streak"     // as when one random number serves a whole answer
	LeanOtherSeed   = "other_seed" // as when all requests share one seed
	// LeanSameSeed is of answers that leave stock's with the same seed. Its size is about the mean of the gaps between
	// their logprobs over their mean square, and is positive if stock's are higher.
	LeanSameSeed = "same_seed"
)
