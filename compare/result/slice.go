package result

import "github.com/inferpair/inferpair/compare/internal/threshold"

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
	Run         int         `json:"run,omitempty" report:"-"`
	All         Divergence  `json:"all"`
	Uncertain   *Divergence `json:"uncertain"` // where stock's best token has probability under 0.99
}

// SameAs says that two slices, of any views, were cut in the same way.
func (s *Slice) SameAs(other *Slice) bool {
	return s.Kind == other.Kind && s.FromContext == other.FromContext && s.FromDepth == other.FromDepth &&
		s.Period == other.Period && s.Remainder == other.Remainder && s.Run == other.Run
}

// Divergences lists a slice's estimates: over all its positions, and over the uncertain ones if those are fewer.
func (s *Slice) Divergences() []*Divergence {
	if s.Uncertain == nil || s.Uncertain.ObservedKL.Positions == s.All.ObservedKL.Positions {
		return []*Divergence{&s.All}
	}
	return []*Divergence{&s.All, s.Uncertain}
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

// Covered says that an estimate rests on enough prompts for its interval to be trusted.
func (d *Divergence) Covered() bool {
	return d.ObservedKL.Units >= threshold.SlicePrompts
}

// ObservedKL is a mean of the observed KL in nats, with the prompt as the sampling unit.
type ObservedKL struct {
	Estimate
	Positions int `json:"positions"` // over all runs
	// DistinctPositions counts only each prompt's longest answer, since a repeat shows the same contexts again.
	DistinctPositions int `json:"distinct_positions"`
}
