package result

import (
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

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

// Whole is over all the positions of the view; nil if nothing was scored.
func (v *View) Whole() *Divergence {
	if len(v.Slices) == 0 {
		return nil
	}
	return &v.Slices[0].All
}

// OnOwnTokens says that the view sets the ends of the patched side's answers against its own scoring of them. Those are
// not stock's tokens, so they have no twins.
func (v *View) OnOwnTokens() bool { return v.Name.Row().Own }

// DecodesStocksTokens says that a view compares the two sides' decode kernels on the workload's own prompts.
func (v *View) DecodesStocksTokens() bool {
	return !v.Name.ScoresPrompt() && !v.OnOwnTokens() && !v.Name.IsTwin()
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

// StockHasSpikes says that single positions of stock against itself stand far out, as where rounding sends a token to
// another expert.
func (g *Gross) StockHasSpikes() bool { return g.StockWorstKL > threshold.SpikeKL }

// Bin is the mean observed KL over a range of generated positions.
type Bin struct {
	From, To int // inclusive, counted from 0
	Mean     float64
	Noise    *float64
}

// Trace is one patched response, reduced to what judging it alone and locating a fault need.
type Trace struct {
	Request      string // the first with this prompt
	Sent         string // the one that was sent
	Sequence     int    // requests that the server had been sent before
	PromptTokens int
	CacheHit     bool
	SharedPrefix bool
	Alone        bool `json:",omitempty"` // its stage has no other request
	// KL is per generated position; NaN where it was not scored. Its type can write that in JSON.
	KL record.Logprobs
	// Repeats is the part of the KL that repeats in the request's twins. It is NaN, or ends, where there are none.
	Repeats record.Logprobs `json:",omitempty"`
	// Impurity is, per position, the chance that two draws from stock's distribution differ. Noise grows with it.
	Impurity  []float32
	TotalKL   float64     // over the positions that were scored
	Prefilled []bool      // per position: it came out of a prefill
	Gross     *GrossEvent `json:",omitempty"` // the largest
	// RepeatedJump is, in the twins' own views, the largest KL that every twin of one position has.
	RepeatedJump float64 `json:",omitempty"`
}

// GrossEvent is one position at which the sides disagree by far more than rounding does as a rule.
type GrossEvent struct {
	Position int
	Nats     float64
	KL       float64 // 0 at a flip whose KL is not known
}
