package result

import "github.com/inferpair/inferpair/capture/record"

// Evidence is everything that a cell shows about what the two sides computed.
type Evidence struct {
	Sampled       bool       `json:"sampled,omitempty"`        // its requests are not greedy
	MayEnd        bool       `json:"may_end,omitempty"`        // all its requests end by themselves, as tasks do
	Media         int        `json:"media_requests,omitempty"` // that have a picture or the like
	Adapters      []string   `json:"adapters,omitempty"`       // that its requests name
	Prompts       int        `json:"prompts"`                  // distinct ones
	Pairs         int        `json:"pairs"`                    // planned: requests x runs
	UsablePairs   int        `json:"usable_pairs"`             // both sides answered
	SameTextPairs int        `json:"same_text_pairs"`
	Views         []*View    `json:"views"`
	Faults        []Fault    `json:"faults,omitempty"`
	TimedText     *TimedText `json:"timed_text,omitempty"` // set when the timed runs carry no logprobs

	RoundingProbe *RoundingProbe `json:"rounding_probe,omitempty"` // nil if it did not run

	// HiddenLogprobs is set when some answers have logprobs for only some of their tokens.
	HiddenLogprobs *HiddenLogprobs `json:"hidden_logprobs,omitempty"`
	// TokensAsked and TokensGenerated are sums over the usable pairs that were not meant to end by themselves, the
	// latter of each pair's longer answer.
	TokensAsked     int `json:"tokens_asked"`
	TokensGenerated int `json:"tokens_generated"`
	LongestAnswer   int `json:"longest_answer_tokens"` // of stock's
	// StockUnsteady and PatchedUnsteady count the prompts whose answers differ between that side's own runs,
	// in any token or logprob. They are nil for a side with one run.
	StockUnsteady   *int `json:"stock_unsteady_prompts"`
	PatchedUnsteady *int `json:"patched_unsteady_prompts"`
	// Parting sets the patched side against its own previous run, at the first position where an answer differs in any
	// bit. It is nil unless some answer does so in the middle of decoding.
	Parting  *Divergence `json:"patched_parting,omitempty"`
	Partings []Parting   `json:"partings,omitempty" report:"-"` // the same by prompt

	// StillIdentical has, per generated position, the share of pairs whose tokens agree up to and including it.
	StillIdentical      []float64   `json:"-"`
	StockStillIdentical []float64   `json:"-"` // stock against itself; nil with one run
	Worst               []TokenDiff `json:"-"` // a few requests, the most divergent first
}

// Parting has sums over the positions at which one prompt's patched answers first differ from each other.
type Parting struct {
	Request      string
	KL, Impurity float64
}

// RoundingProbe counts the answers that stock scored again with prefill in place of decode for their first tokens.
type RoundingProbe struct {
	Answers int `json:"answers"`
	Changed int `json:"changed_answers"` // in any bit; only these count towards the noise
}

// HiddenLogprobs counts the prompts that got tokens without logprobs, as under llama.cpp's speculative decoding.
type HiddenLogprobs struct {
	Stock   int `json:"stock_prompts"`
	Patched int `json:"patched_prompts"`
	// OtherText lists the prompts whose answers part at such a token.
	OtherText []string `json:"other_text"`
}

// TimedText counts prompts by what their answers without logprobs show.
type TimedText struct {
	// Novel have a patched answer that is neither stock's nor one that the patched side gave with logprobs.
	Novel int `json:"novel_prompts"`
	// Varying have answers that vary anyway: stock's with and without logprobs, or the patched side's between runs.
	Varying int `json:"varying_prompts"`
}

// FaultKind is a way in which a response is wrong on its own.
type FaultKind string

// The kinds of fault.
const (
	FaultError     FaultKind = "request_error"
	FaultShort     FaultKind = "ended_short"
	FaultInvalid   FaultKind = "invalid_logprobs"
	FaultConstant  FaultKind = "constant_logprobs"
	FaultNotGreedy FaultKind = "not_greedy"
	FaultText      FaultKind = "wrong_text"       // stock's tokens with another text
	FaultUnparsed  FaultKind = "unparsed_output"  // the server tripped over what the model wrote
	FaultField     FaultKind = "other_field"      // content, reasoning and tool calls are divided otherwise
	FaultFinish    FaultKind = "finish_reason"    // stock's answer with another finish reason
	FaultStop      FaultKind = "stop_strings"     // the text holds a stop string
	FaultMalformed FaultKind = "malformed_output" // it does not parse, or does not fit its schema
	FaultGrammar   FaultKind = "other_grammar"    // one side allows a token that the other rules out
	FaultPrompt    FaultKind = "other_prompt"     // the server counts other prompt tokens than stock
)

// Fault counts the prompts whose responses are wrong in one way.
type Fault struct {
	Kind        FaultKind `json:"kind"`
	PatchedOnly []string  `json:"patched_only"`  // prompts where stock has it in fewer runs, or never
	Stock       int       `json:"stock_prompts"` // prompts where stock has it
	Patched     int       `json:"patched_prompts"`
	Example     string    `json:"example,omitempty"`
}

// TokenDiff shows one request where the sides are furthest apart.
type TokenDiff struct {
	Request  string
	View     record.View
	Run      int
	Prompt   string // its end, if long
	MeanKL   float64
	Position int // of the worst gross event, or else of the largest KL
	KL       float64
	Flip     bool
	Before   []string // tokens that both sides share before it; the last few dozen
	Stock    Continuation
	Patched  Continuation
}

// Continuation is what one side did at and after a TokenDiff's position.
type Continuation struct {
	Tokens       []string // the first is the token at the position
	Alternatives []Alternative
}

// Alternative is one candidate token.
type Alternative struct {
	ID      int32
	Text    string
	Logprob float64 // may be NaN or infinite
}
