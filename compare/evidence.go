package compare

import (
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/behaviour"
)

// Evidence is everything that a cell shows about what the two sides computed.
type Evidence struct {
	Sampled       bool       `json:"sampled,omitempty"` // its requests are not greedy
	MayEnd        bool       `json:"may_end,omitempty"` // all its requests end by themselves, as tasks do
	Prompts       int        `json:"prompts"`           // distinct ones
	Pairs         int        `json:"pairs"`             // planned: requests x runs
	UsablePairs   int        `json:"usable_pairs"`      // both sides answered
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

// RoundingProbe counts the answers that stock scored again with the border between prefill and decode moved.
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

// ObservedKL is a mean of the observed KL in nats, with the prompt as the sampling unit.
type ObservedKL struct {
	Estimate
	Positions int `json:"positions"` // over all runs
	// DistinctPositions counts only each prompt's longest answer, since a repeat shows the same contexts again.
	DistinctPositions int `json:"distinct_positions"`
}

// View is the comparison of the positions that were obtained in one way.
type View struct {
	Name      record.View `json:"name"`
	Identical bool        `json:"identical"`        // every token and logprob is equal
	Forced    bool        `json:"forced,omitempty"` // the server was made to say stock's tokens, and needed no restarts
	Coverage  float64     `json:"coverage"`         // positions scored / positions that stock generated
	// Unaligned counts the positions left out because their context could not be established.
	Unaligned      int      `json:"unaligned_positions"`
	LongestContext int      `json:"longest_context_tokens"`
	LongestDecode  int      `json:"longest_decode_tokens"` // the most tokens of one request, the first included
	Alternatives   int      `json:"alternatives"`          // the k that both sides gave at 95% of positions
	MassCovered    *float64 `json:"mass_covered"`          // mean of stock's probability on tokens in both lists
	Top1Agreement  *float64 `json:"top1_agreement"`
	// FlipMarginNats has, at each flip, the larger of the sides' preferences for their own token.
	FlipMarginNats  *Distribution `json:"flip_margin_nats"`
	DominantRequest string        `json:"dominant_request,omitempty"` // the prompt with the largest KL sum
	DominantShare   float64       `json:"dominant_share,omitempty"`   // of all KL
	DominantMeanKL  float64       `json:"dominant_mean_kl,omitempty"`
	Gross           Gross         `json:"gross_events"`
	Slices          []*Slice      `json:"slices"`           // the first is the whole view; empty if nothing was scored
	Spikes          *Spikes       `json:"spikes,omitempty"` // nil if there are none, or stock was not repeated
	TokenBand       *TokenBand    `json:"token_band,omitempty"`

	ByPosition []Bin   `json:"-"` // over generated position
	Traces     []Trace `json:"traces,omitempty" report:"-"`
	// StockTotalKL is the largest Trace.TotalKL of stock against itself in this phase; nil with no repeat.
	StockTotalKL *float64 `json:"stock_total_kl,omitempty" report:"-"`
	// LogitScale is the factor on stock's logits that best fits the patched ones.
	// LogitScaleFit is the share of the difference that it explains.
	LogitScale    float64 `json:"logit_scale,omitempty" report:"-"`
	LogitScaleFit float64 `json:"logit_scale_fit,omitempty" report:"-"`
}

// Spikes counts the prompts with a position whose KL is above 0.05, over equal numbers of comparisons.
type Spikes struct {
	Patched int `json:"patched_prompts"`
	Stock   int `json:"stock_prompts"` // against itself, from 0.025, since a patch may be noisier by that much
	// StockAnswers is the number of answers out of which Stock is counted. Stock against itself may differ at fewer
	// positions than the patched side, which gives it fewer chances of a spike, so this is those positions in answers'
	// lengths. It is left out if stock comes nowhere near a spike, and Stock is then out of all prompts.
	StockAnswers int `json:"stock_answers,omitempty"`
}

// TokenBand is the range of token ids in which stock's tokens are most often off: the patched side does not list them
// within 1 nat of stock's logprob. Each token counts once, and as off by the share of its sightings that were.
type TokenBand struct {
	FromID        int `json:"from_id"`
	ToID          int `json:"to_id"` // inclusive
	Listed        int `json:"listed_tokens"`
	Off           int `json:"off_tokens"`
	Prompts       int `json:"prompts"` // on which they were off, counting up to 3 a token
	ListedOutside int `json:"listed_tokens_outside"`
	OffOutside    int `json:"off_tokens_outside"`
}

// SliceKind says how a slice was cut from a view.
type SliceKind string

// The kinds of slice.
const (
	SliceAll          SliceKind = "all"
	SliceFirstToken   SliceKind = "first_token" // the token that a prefill produced
	SliceDecode       SliceKind = "decode"
	SliceContext      SliceKind = "context"
	SliceDepth        SliceKind = "decode_depth"   // by the tokens decoded since the last prefill
	SlicePeriodic     SliceKind = "context_period" // the worst remainder of the context length
	SliceCacheHit     SliceKind = "cache_hit"
	SliceSharedPrefix SliceKind = "shared_prefix"
	SliceLate         SliceKind = "late" // the last run
	SliceRun          SliceKind = "run"  // an earlier one
)

// Slice is a part of a view that is judged apart, so that a fault confined to it is not averaged away.
type Slice struct {
	Kind        SliceKind   `json:"kind"`
	Name        string      `json:"name"` // fit for a sentence, such as "contexts of 128 to 255 tokens"
	FromContext int         `json:"from_context_tokens,omitempty"`
	ToContext   int         `json:"to_context_tokens,omitempty"` // inclusive
	FromDepth   int         `json:"from_decoded_tokens,omitempty"`
	ToDepth     int         `json:"to_decoded_tokens,omitempty"` // inclusive
	Period      int         `json:"context_period,omitempty"`
	Remainder   int         `json:"context_remainder,omitempty"`
	All         Divergence  `json:"all"`
	Uncertain   *Divergence `json:"uncertain"` // where stock's best token has probability under 0.99
}

// Divergence is patched against stock, beside each side against itself.
type Divergence struct {
	ObservedKL ObservedKL `json:"observed_kl"`
	// Judged is ObservedKL with its spikes cut down. It is nil unless there are some, and stock has some against itself.
	Judged *ObservedKL `json:"judged_kl,omitempty"`
	// Systematic is the part that repeats. It is nil outside the twins' views.
	Systematic *Signed `json:"systematic_kl,omitempty"`
	// Excess is KL(reference || patched) - KL(reference || stock); nil without a reference.
	Excess *Signed `json:"excess,omitempty"`

	// Impurity is the mean chance that two draws from stock's distribution differ. Any error's KL grows with it.
	Impurity float64 `json:"impurity,omitempty" report:"-"`

	Noise        *float64 `json:"noise"`         // stock against itself: the largest of the three below
	PatchedNoise *float64 `json:"patched_noise"` // reported only
	// RepeatNoise is between stock's runs and levels. RoundingNoise is what the rounding probe gives positions
	// that are as uncertain as these, and the twins put it between TwinNoise and MostTwinNoise.
	RepeatNoise   *float64 `json:"repeat_noise,omitempty" report:"-"`
	RoundingNoise *float64 `json:"rounding_noise,omitempty" report:"-"`
	TwinNoise     *float64 `json:"twin_noise,omitempty" report:"-"`
	MostTwinNoise float64  `json:"most_twin_noise,omitempty" report:"-"`
	// These are the first two with every spike cut down, as the patched side's may be.
	SmoothRepeatNoise   float64 `json:"smooth_repeat_noise,omitempty" report:"-"`
	SmoothRoundingNoise float64 `json:"smooth_rounding_noise,omitempty" report:"-"`
}

// Gross describes rare, large events: KL above 0.5, or a flip that a side prefers by over 1 nat.
type Gross struct {
	Requests  []string `json:"request_ids"` // distinct prompts with one
	Recurring []string `json:"recurring"`   // those that have one in another run, level or view too
	WorstNats float64  `json:"worst_nats"`
	// MatchedPrompts and StockPrompts count prompts with an event over equal numbers of comparisons, for Fisher's test.
	MatchedPrompts int  `json:"matched_prompts"`
	StockPrompts   *int `json:"stock_prompts"`           // stock against itself; nil with no repeat
	StockAnswers   int  `json:"stock_answers,omitempty"` // as in Spikes
	// StockWorstNats is stock's largest against itself in any view or level of this phase; 0 if it has none.
	StockWorstNats float64 `json:"stock_worst_nats"`
	// StockWorstKL is likewise its largest KL at one position, gross or not.
	StockWorstKL float64 `json:"stock_worst_kl,omitempty" report:"-"`
}

// FaultKind is a way in which a response is wrong on its own.
type FaultKind string

// The kinds of fault.
const (
	FaultError     FaultKind = behaviour.Error
	FaultShort     FaultKind = behaviour.Short
	FaultInvalid   FaultKind = behaviour.Invalid
	FaultConstant  FaultKind = behaviour.Constant
	FaultNotGreedy FaultKind = behaviour.NotGreedy
	FaultText      FaultKind = behaviour.WrongText    // stock's tokens with another text
	FaultUnparsed  FaultKind = behaviour.Unparsed     // the server tripped over what the model wrote
	FaultField     FaultKind = behaviour.OtherField   // content, reasoning and tool calls are divided otherwise
	FaultFinish    FaultKind = behaviour.FinishReason // stock's answer with another finish reason
	FaultStop      FaultKind = behaviour.StopStrings  // the text holds a stop string
	FaultMalformed FaultKind = behaviour.Malformed    // it does not parse, or does not fit its schema
	FaultGrammar   FaultKind = behaviour.OtherGrammar // one side allows a token that the other rules out
	FaultPrompt    FaultKind = behaviour.OtherPrompt  // the server counts other prompt tokens than stock
)

// Fault counts the prompts whose responses are wrong in one way.
type Fault struct {
	Kind        FaultKind `json:"kind"`
	PatchedOnly []string  `json:"patched_only"`  // prompts where stock has it in fewer runs, or never
	Stock       int       `json:"stock_prompts"` // prompts where stock has it
	Patched     int       `json:"patched_prompts"`
	Example     string    `json:"example,omitempty"`
}

// Bin is the mean observed KL over a range of generated positions.
type Bin struct {
	From, To int // inclusive, counted from 0
	Mean     float64
	Noise    *float64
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
