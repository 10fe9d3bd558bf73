package result

import "github.com/inferpair/inferpair/capture/record"

// Status is the outcome of a check, or of all of them.
type Status string

// The outcomes. Fail outranks inconclusive, which outranks pass.
const (
	Pass         Status = "pass"
	Inconclusive Status = "inconclusive"
	Fail         Status = "fail"
)

// Numerics says how a level's results relate to stock's.
type Numerics string

// The labels, from best to worst.
const (
	Identical         Numerics = "identical"
	SameText          Numerics = "same_text" // text only: no logprob was compared
	WithinNoise       Numerics = "within_noise"
	WithinTolerance   Numerics = "within_tolerance"
	NumericsUndecided Numerics = "inconclusive"
	Different         Numerics = "different"
)

// Passes is false for the labels that hold back a pass.
func (n Numerics) Passes() bool { return n != Different && n != NumericsUndecided }

// Speed says what a level's throughput interval shows.
type Speed string

// The labels.
const (
	Faster             Speed = "faster"
	Slower             Speed = "slower"
	NoMeasurableChange Speed = "no_measurable_change" // the interval holds 0, and lies within 5% of it
	Unclear            Speed = "unclear"              // it holds 0, and is wider
	Unproven           Speed = "unproven"             // the machine may have changed between the sides
	NoInterval         Speed = "no_interval"          // as from a file without runs
	KeptUp             Speed = "kept_up"              // both servers took an open loop's requests as they came
	NotJudged          Speed = "not_judged"
)

// Verdict is the judgement of one comparison.
type Verdict struct {
	Status   Status   `json:"status"`
	Numerics Numerics `json:"numerics"` // the worst level's
	// Behaviour is the outcome of the behaviour stage; empty if the sides do not both have it.
	Behaviour       Status            `json:"behaviour,omitempty"`
	BehaviourChecks []BehaviourResult `json:"behaviour_checks,omitempty"`
	// Reasons are plain sentences, the decisive ones first.
	// They quote request ids and servers' errors, never prompts or outputs.
	Reasons []string `json:"reasons"`
	// Caveat limits a passing Numerics so much that it belongs beside it, as in "identical, but only over ...".
	Caveat    string `json:"caveat,omitempty"`
	Tolerance string `json:"tolerance"`
	// SpeedEstablished is false while a loss of throughput is neither proven nor excluded.
	SpeedEstablished bool `json:"speed_established"`
	// SpeedDoubt is the sentence of a pass that says where such a loss is not ruled out, and what would settle it.
	SpeedDoubt string `json:"speed_doubt,omitempty"`
	// Rises are large proven rises in first-token time, tail latency or peak VRAM, as in "peak VRAM rose by 100%".
	// Those that a patch passes with belong in the headline, as an overloaded patched server does.
	Rises      []string `json:"rises,omitempty"`
	Checks     []Check  `json:"checks"`
	NotCovered []string `json:"not_covered"` // sentences: what was not tested, and the detection limit

	Levels   map[string]*Level `json:"-"` // by Cell.Key; every cell has one
	Findings []Finding         `json:"-"`
	// WantsRuns says that a speed check is undecided and more runs could settle it.
	WantsRuns bool `json:"-"`
	// Doubts are what the numerics hang on that further requests could settle.
	Doubts   []record.Doubt `json:"-"`
	Warnings []string       `json:"-"` // beyond those of the result
}

// Check is one gate at one level.
type Check struct {
	Gate   string `json:"gate"`            // such as "numerics", "behaviour" or "throughput", or a flag's name
	Level  string `json:"level,omitempty"` // Cell.Key; empty for the comparison as a whole
	Status Status `json:"status"`
	// Advisory marks an undecided check that does not hold back a pass: the default speed check.
	Advisory bool   `json:"advisory,omitempty"`
	Reason   string `json:"reason"`
	// WantsRuns marks an undecided check that more runs could settle, and NeedsRuns one that holds back a pass until then,
	// or a failure that other starts of the servers might overturn.
	WantsRuns, NeedsRuns bool `json:"-"`
}

// Level holds the labels of one cell.
type Level struct {
	Numerics Numerics `json:"numerics"`
	Speed    Speed    `json:"speed"`
	// Margin is in nats, for the view with most positions; nil where no KL was measured.
	Margin *float64 `json:"margin"`
	// SystematicLimit is how much of the KL may repeat in twins for it to be only rounding; nil without twins.
	SystematicLimit *float64      `json:"systematic_limit,omitempty"`
	Slices          []SliceResult `json:"slice_verdicts,omitempty"`
}

// SliceResult is the judgement of one slice of one view.
type SliceResult struct {
	View     string   `json:"view"`
	Slice    string   `json:"slice"` // Slice.Name
	Margin   float64  `json:"margin"`
	Numerics Numerics `json:"numerics,omitempty"` // empty where too few prompts reached the slice
}

// BehaviourResult is the judgement of one check of the behaviour stage.
type BehaviourResult struct {
	Kind   string `json:"kind"`
	Status Status `json:"status,omitempty"` // empty where the check had nothing to go on
	// Stock and Patched list the requests that count as off under the policy. The sampler has none.
	Stock   []string `json:"stock_off,omitempty"`
	Patched []string `json:"patched_off,omitempty"`
}
