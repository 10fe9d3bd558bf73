package compare

import (
	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/numerics"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// SustainedSpan is the number of positions in a row over which Trace.SustainedKL is taken.
const SustainedSpan = threshold.StretchSpan

// Trace is one patched response, reduced to what judging it alone and locating a fault need.
type Trace struct {
	Request      string // the first with this prompt
	Sent         string // the one that was sent
	Added        bool   // its prompt is not of the workload
	Parent       string // of an added prompt, the one that it was grown from
	Run, Start   int
	Sequence     int // requests that the server had been sent before
	PromptTokens int
	CacheHit     bool
	SharedPrefix bool
	// KL is per generated position, with the spikes cut down that stock has too; NaN where it was not scored.
	KL []float32 `json:"-"`
	// Impurity is, per position, the chance that two draws from stock's distribution differ. Noise grows with it.
	Impurity    []float32
	SustainedKL float64 // the highest KL that half of some 8 positions in a row reach
	TotalKL     float64 // over the positions that were scored
	Prefilled   []bool  // per position: it came out of a prefill
	Spike       *Spike  `json:",omitempty"`
}

// Spike is the largest single position of an answer that stock's own noise does not explain.
type Spike struct {
	Position      int
	KL, GrossNats float64
	Outcome       Outcome
	Answer        []int32 // stock's tokens up to and including it; nil if they are not known
}

// Outcome is what became of a spike when both sides scored its position again.
type Outcome string

// The outcomes.
const (
	NotRescored = Outcome(numerics.NotRescored)
	Moved       = Outcome(numerics.Moved)    // at least once, the patched side gave what stock gives
	Stayed      = Outcome(numerics.Stayed)   // it never did, although each side was rounded differently each time
	Repeated    = Outcome(numerics.Repeated) // it never did, but the rounding did not change
)

// traceFields is Trace without its methods.
type traceFields Trace

// encodedTrace stores the KL in a type that can write NaN, which JSON has no number for.
type encodedTrace struct {
	Fields traceFields     `json:"trace"`
	KL     record.Logprobs `json:"kl"`
}

// MarshalJSON keeps the positions that were not scored.
func (t Trace) MarshalJSON() ([]byte, error) { return json.Marshal(encodedTrace{traceFields(t), t.KL}) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (t *Trace) UnmarshalJSON(data []byte) error {
	var encoded encodedTrace
	err := json.Unmarshal(data, &encoded)
	*t = Trace(encoded.Fields)
	t.KL = encoded.KL
	return err
}
