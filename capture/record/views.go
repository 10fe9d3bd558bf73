package record

import "slices"

// View is one way of getting a server to the positions that are compared. Its name is stored with each pass.
type View string

// The views. The table below says what each is.
const (
	Timed      View = "timed"
	Untimed    View = "untimed"
	Scripted   View = "scripted"
	Behaviour  View = "behaviour"
	Twin       View = "twin"
	TwinScored View = "twin-scored"
	Followed   View = "followed"
	Scored     View = "prompt-scored"
	Rescored   View = "rescored"
	Probe      View = "rounding-probe"
)

// Ask is one of the three things that a server can be asked.
type Ask int

// A script is an answer that a server has given, as token ids.
const (
	Generate Ask = iota // answer freely
	Follow              // say a script, so that decoding scores its tokens
	Score               // take a script as part of the prompt, so that prefill scores them
)

// Part says which requests a view sends, and which tokens of their answers it is after.
type Part int

// The parts.
const (
	// Whole is all of every answer.
	Whole Part = iota
	// Ends are the last tokens of long answers. The others go into the prompt.
	Ends
	// UnreachedEnds are those ends, where following used up its requests before it got there.
	UnreachedEnds
	// Twins are a few tokens from all along some answers, after a lead. Each run has a lead of its own.
	Twins
	// AfterPrefill is a sample of the answers, with enough of each in the prompt for prefill kernels to round it.
	AfterPrefill
	// TooShort are the answers of that sample that have to be longer for it.
	TooShort
	// Trials are the requests of the behaviour stage. They belong to no phase.
	Trials
)

// When is a view's place in the order of a capture.
type When int

// The places.
const (
	// EachRun is every run, and TwoRuns the first two, which are enough to measure noise.
	EachRun When = iota
	TwoRuns
	// First is in a side's first start, and Last in its last, when the scripts that it is to be given exist.
	First
	Last
	// EachLook is once with the last start, and again while the verdict is in doubt.
	EachLook
)

// Row describes a view, or one of its runs where they differ. Scheduling, sending, pricing and reading all go by it.
type Row struct {
	View View
	Run  int    // 0 if the row is of all the view's runs
	How  string // what reports say after "compared"
	Ask  Ask
	Part Part
	When When
	// Own says that the view sets a server against itself, so its scripts are the server's own and not stock's.
	Own bool
	// Filled says that copies keep the batch full while the last requests finish.
	Filled bool
	// InDoubt says that the view is taken only where the verdict hangs on it.
	InDoubt bool
	// Taken says whether a side takes the view at all.
	Taken func(Taker) bool
}

// Taker is what decides which views a side takes.
type Taker struct {
	// These are what the user asked for.
	Follow, PromptScoring, RoundingProbe, Behaviour bool

	Logprobs       bool // the workload asks for them
	TimingLogprobs bool // and so do its timed runs

	// Can and StockCan are what the side's server and stock's support, as far as that is known yet.
	Can, StockCan Capabilities

	IsStock bool // its own answers are the scripts
	IsFirst bool // it is stock, or is taken alone against a baseline
	IsAlone bool // it is taken without another side or a baseline, and so may become a baseline itself
	// HasScored says that it has scored its answers as text, so those scores would not match new answers.
	HasScored bool
	// StockFollowed says that stock is a baseline whose own twins had the tokens of yet another capture.
	StockFollowed bool
	// StockLacksSettings says that stock is a baseline which was finished without the SettingsRun.
	StockLacksSettings bool
}

// Views has a row for every pass that a capture can hold. Rows of one place are taken in this order.
var Views = []Row{
	{View: Timed, How: "in free answers", When: EachRun, Taken: func(Taker) bool { return true }},

	// Where the timed runs carry no logprobs, further runs do.
	{View: Untimed, How: "in free answers", When: TwoRuns, Taken: func(t Taker) bool { return !t.TimingLogprobs }},

	// Where the timed route does not name tokens by id, another route gives the scripts.
	{View: Scripted, Run: 1, How: "in free answers", When: First, Filled: true,
		Taken: func(t Taker) bool { return (t.Follow || t.RoundingProbe) && t.Can.NativeTokenIDs && !t.HasScored }},

	// Some trials compare answers from before and after a cancelled request. Following cancels many, so it comes later.
	// Run 1 has the greedy trials, one at a time, and the others the sampled ones.
	{View: Behaviour, Run: 1, Part: Trials, When: First, Taken: func(t Taker) bool { return t.Behaviour }},
	{View: Behaviour, Run: 2, Part: Trials, When: First, Taken: func(t Taker) bool { return t.Behaviour }},
	{View: Behaviour, Run: SettingsRun, Part: Trials, When: First,
		Taken: func(t Taker) bool { return t.Behaviour && t.Logprobs && !t.StockLacksSettings }},

	{View: Twin, How: "in twin prompts", Ask: Follow, Part: Twins, When: EachLook, Filled: true, InDoubt: true,
		Taken: Taker.takesTwins},
	{View: TwinScored, How: "in the prefill of twin prompts", Ask: Score, Part: Twins, When: EachLook, InDoubt: true,
		Taken: func(t Taker) bool { return t.takesTwins() && t.scores() && t.Can.PromptScoring }},

	{View: Followed, Run: 1, How: "on stock's tokens", Ask: Follow, When: Last, Filled: true,
		Taken: func(t Taker) bool { return t.Logprobs && t.Follow }},

	// Stock's second run is this view's noise.
	{View: Scored, Run: 1, How: "in prefill", Ask: Score, When: Last, Taken: Taker.scores},
	{View: Scored, Run: 2, How: "in prefill", Ask: Score, When: Last,
		Taken: func(t Taker) bool { return t.scores() && t.IsStock }},

	// Nothing else sees the end of a free answer that has left stock's tokens, and a forced request may run other code
	// in the server than a free one. Run 2 completes the followed view, whose longest contexts could go uncompared.
	{View: Rescored, Run: 1, How: "at the ends of long answers", Ask: Follow, Part: Ends, When: Last, Own: true,
		Filled: true, Taken: func(t Taker) bool { return t.speaksIDs() && t.Follow }},
	{View: Rescored, Run: 2, How: "on stock's tokens", Ask: Follow, Part: UnreachedEnds, When: Last, Filled: true,
		Taken: func(t Taker) bool { return t.speaksIDs() && t.Follow && !t.IsStock && !t.Can.ForcedDecoding }},

	// With quantised activations or routed experts, a change in one bit grows into a difference of the same size,
	// whatever the change. A server that gives the same bits at any batch size shows none of that between its runs.
	// The probe brings it out, by having other kernels round the same answers.
	{View: Probe, Run: 1, Part: TooShort, When: Last, Own: true, InDoubt: true, Taken: Taker.probes},
	{View: Probe, Run: 2, Ask: Follow, Part: AfterPrefill, When: Last, Own: true, InDoubt: true, Taken: Taker.probes},
}

func (t Taker) speaksIDs() bool { return t.Logprobs && t.Can.NamesIDs() && t.Can.TokenIDPrompts }

func (t Taker) scores() bool { return t.Logprobs && t.PromptScoring && t.StockCan.PromptScoring }

func (t Taker) probes() bool { return t.speaksIDs() && t.RoundingProbe && t.IsFirst }

// takesTwins holds for a capture that may become a baseline too, since it cannot be asked anything then.
func (t Taker) takesTwins() bool {
	return (t.Follow || t.RoundingProbe && t.IsAlone) && t.speaksIDs() && t.Can.Tokenize && !t.StockFollowed
}

// Row describes the pass. It is zero for a view that only earlier releases took.
func (k PassKey) Row() Row {
	at := slices.IndexFunc(Views, func(row Row) bool { return row.View == k.View && (row.Run == 0 || row.Run == k.Run) })
	if at < 0 {
		return Row{}
	}
	return Views[at]
}

// Row describes the view's first run.
func (v View) Row() Row { return PassKey{View: v, Run: 1}.Row() }

// How puts the view into words that follow "compared".
func (v View) How() string { return v.Row().How }

// IsTwin reports whether the view's runs are leads, counted from 1.
func (v View) IsTwin() bool { return v.Row().Part == Twins }

// ScoresPrompt reports whether the view gets its positions from a prefill alone.
func (v View) ScoresPrompt() bool { return v.Row().Ask == Score }
