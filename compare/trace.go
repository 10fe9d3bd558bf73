package compare

import "github.com/inferpair/inferpair/capture/record"

// Trace is one patched response, reduced to what judging it alone and locating a fault need.
type Trace struct {
	Request      string // the first with this prompt
	Sent         string // the one that was sent
	Run, Start   int
	Sequence     int // requests that the server had been sent before
	PromptTokens int
	CacheHit     bool
	SharedPrefix bool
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
