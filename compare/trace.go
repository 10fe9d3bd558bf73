package compare

import (
	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// SustainedSpan is the number of positions in a row over which Trace.SustainedKL is taken.
const SustainedSpan = threshold.StretchSpan

// Trace is one patched response, reduced to what judging it alone and locating a fault need.
type Trace struct {
	Request      string
	Run, Start   int
	Sequence     int // requests that the server had been sent before
	PromptTokens int
	CacheHit     bool
	SharedPrefix bool
	KL           []float32 `json:"-"` // per generated position; NaN where it was not scored
	SustainedKL  float64   // the highest KL that half of some 8 positions in a row reach
	TotalKL      float64   // over the positions that were scored
	Prefilled    []bool    // per position: it came out of a prefill
}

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
