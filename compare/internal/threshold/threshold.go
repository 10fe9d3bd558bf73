// Package threshold holds every number that decides a label, a warning or a finding. docs/numerics.md explains the
// rules that use them. After changing one, run the calibration. KL and logprobs are in nats.
package threshold

// Margins: how much mean KL a tolerance accepts.
const (
	NoiseFloor    = 1e-6  // --tolerance noise, against a stock that repeats itself exactly
	StandardFloor = 0.002 // --tolerance standard: about three times what a whole model in bfloat16 costs
	QuantFloor    = 0.05  // --tolerance quant: above a good 4-bit quantisation
	NoiseFactor   = 3     // a margin is at least this many times what stock shows against itself
	// RoundingFactor is the same for the rounding probe. It can be lower, because that estimate is carried over to
	// each slice from all the probe's positions, and so hardly varies.
	RoundingFactor = 2
	// Rounding noise is everywhere, so a difference can pass for it only if nearly all answers reach EverywhereKL at
	// the share EverywherePositions of their positions. Those under EverywhereImpurity are too certain to show any.
	EverywhereKL, EverywherePositions, EverywhereImpurity = StandardFloor / 20, 0.2, 0.02
	// MarginCeiling is the most that passes under the tolerances that go by noise, unless twins bear out that stock's
	// rounding is so large. A stock whose prefill and decode disagree, or that has a race, must not excuse everything.
	MarginCeiling = 0.01
	// RealOverNoise is the multiple of stock's noise from which a tolerated difference draws a warning.
	RealOverNoise = 10
)

// Twins: the part of a difference that repeats.
const (
	// SystematicShare is the share of the margin that may repeat: 1e-4 on a quiet model, and a tenth of the rounding noise
	// on a noisy one. About 4% of a harmless change's rounding repeats, where it falls before the lead has had an effect.
	SystematicShare = 1.0 / 20
	// More than that fails if it is over MostlySystematic of the whole difference, or over StandardFloor. Otherwise it
	// may be a deliberate change of number format.
	MostlySystematic = 0.5
	// TwinLooks divides the error rate of its interval, since twins that leave a doubt are sent again.
	TwinLooks = 2
	// JumpTwins is the fewest twins that must all have a jump. A near-tie between two experts can outlast one lead.
	JumpTwins = 3
	// Twins see a sample of the positions, after other prompts. They have missed something where another view has
	// UntestedFactor times their KL.
	UntestedFactor = 2
	// A probe can understate stock's rounding, but not by ProbeShortfall times. Twins that claim so much have taken a
	// patch which heeds the lead less for a stock that is noisy.
	ProbeShortfall = 30
)

// The evidence that a level needs before it can pass.
const (
	UsableShare  = 0.95 // of the planned pairs of answers
	ReachedShare = 0.9  // of the concurrency; staggered prefills keep a busy server a little under it
	// ScoredShare is of the generated positions. It is low because harmless flips end most comparisons early
	// on a server that cannot follow.
	ScoredShare  = 0.2
	Alternatives = 5 // logprobs a token
	Prompts      = 16
	// UncertainPositions counts only the distinct positions where stock's best token has a logprob under Certain.
	// A token that is all but certain stays so under most errors, so it shows little.
	UncertainPositions = 256
	Certain            = -0.01005033585350145 // ln 0.99
)

// ShortAnswerShare is the share of the tokens asked for under which the headline says that both sides stopped early.
const ShortAnswerShare = 0.5

// Slices: the parts of a view that are judged apart.
const (
	SlicePrompts = 8 // the fewest prompts on which a slice's interval is trusted
	// A slice with fewer prompts holds back a pass if its mean is over ThinSliceMargins margins, on at least
	// ThinSlicePositions positions.
	ThinSliceMargins   = 3
	ThinSlicePositions = 8
	// A slice is small if it has under SmallSliceShare of the positions of its cell's largest view. It then holds back
	// a pass by its mean and not by its upper bound, since even a harmless patch has some slice that is too wide.
	SmallSliceShare = 0.5
	// EarlierRuns is how many runs before the last are judged alone, the most divergent first.
	EarlierRuns = 3
	// The worst remainder of the context length is sought modulo each power of two in this range.
	ShortestPeriod, LongestPeriod = 16, 256
	// Remainders is how many there are over all those periods. Each is a chance of a false alarm.
	Remainders = 2*LongestPeriod - ShortestPeriod
)

// Gross events: single positions where the sides disagree by far more than rounding could explain.
const (
	GrossKL   = 0.5
	GrossFlip = 1.0 // how strongly a side must prefer its own token for a flip to be gross
	// GrossBeyondDoubt is the size at which one sighting fails a patch, if stock has no gross event.
	GrossBeyondDoubt = 5
	// Gross events count only if the worst is over GrossPerFloor times the tolerance's floor. A model that may be 0.05
	// off on average is expected to be some nats off somewhere.
	GrossPerFloor = 100
	// Chance is the p of Fisher's test under which the patched side has an event more often than stock.
	Chance = 0.01
)

// Spikes: single positions far above the mean, as where rounding sends a token to another expert.
const (
	// SpikeKL is also what a spike counts for in a mean, where stock has spikes too. It is SpikeMargins times the floor.
	SpikeKL, SpikeMargins = 0.05, 25
	// SpikeOverStock is how many times stock's worst position a harmless spike may reach, since their sizes have a long
	// tail. Under it, a gross event does not fail a patch merely by recurring: a deterministic server repeats a flip.
	SpikeOverStock = 10
	// SpikeDoubt and GrossDoubt are the p of Fisher's test under which such events are frequent enough to hold back a
	// pass. Gross events are too rare to reach a lower p: three prompts against none give just under 0.13.
	SpikeDoubt, GrossDoubt = 0.05, 0.13
)

// Races: runs of the patched side that agree to the bit, and then jump apart.
const (
	// RacePrompts is the fewest prompts on which that holds back a pass. To fail takes SlicePrompts.
	RacePrompts = 3
	// PartingOverByChance is how often rounding may take a first difference over the margin. It is about how often a
	// position of rounding noise is over its mean, where the margin is twice that mean.
	PartingOverByChance = 1.0 / 3
	// LeastImpurityShare keeps the margin of an all but certain position above what 32 bits can resolve.
	LeastImpurityShare = 0.01
)

// FurthestReference is the KL of stock from a reference beyond which that is taken for another model. Two-bit
// quantisations stay under it.
const FurthestReference = 0.5

// A difference is a scaling of the logits, which brings any noisy model nearer to a reference, if one factor explains
// ScaledShare of it. It is stock that had the wrong factor if the patch keeps under KeptDistance of stock's distance.
const KeptDistance, ScaledShare = 1.0 / 3, 1.0 / 3

// ReferencedShare is the share of a slice's positions that a reference must have scored for it to excuse the slice.
const ReferencedShare = 0.5

// Bands of token ids. A token is off where stock lists it and the patched side does not, within TokenShift.
const (
	TokenShift = 1.0
	// Rare tokens stand low in their lists and drop out of them more often. So by chance, a band's share of tokens that
	// are off may be RareTokenFactor times the whole vocabulary's, up to MostOffByChance.
	RareTokenFactor, MostOffByChance = 1.5, 0.6
	// These are the log likelihood ratios at which a band fails a patch, and holds back a pass. Rounding in a quantised
	// model leaves one token in twenty off. Against that, ten lost tokens in a row fail and five are a doubt.
	TokenBandFails, TokenBandDoubt = 26, 13
	// TokenBandPrompts is the fewest prompts that must show it, since one list can hold a run of ids, such as digits.
	TokenBandPrompts = 3
)

// Single answers, whose faults every mean dilutes. These limits are in margins. They cannot be lower, because rounding
// noise is uneven: docs/numerics.md shows what it reaches in a real quantised model that is just under the margin.
const (
	// A patch fails by its worst OddPrompts prompts of a phase. Each has its answer's total measured in limits, and
	// what is over one limit is added up; a sum over OddExcess fails. So one prompt must reach 3 limits, or three 1.7.
	OddPrompts, OddExcess = 3, 2
	// An answer of n positions may have a total KL of n + AnswerAllowance margins: room for one sensitive token.
	AnswerAllowance = 32
	// AnswerLimitsUpTo is the size of workload, in generated tokens, beyond which all these limits grow.
	AnswerLimitsUpTo = 4096
)

// Answers that are wrong on their own.
const (
	HighestLogprob = 0.01 // rounding can leave a certain token a little over 0
	HighestMass    = 1.05 // of the listed probabilities; rounding to 16 bits stays well under it
	Tie            = 1e-3 // a greedy token may lie this far under the best
	// Logprobs are called constant over at least so many tokens, and only if stock's vary by more than this.
	ConstantTokens = 4
	ConstantSpread = 0.05
)

// LeastLogprob stands in for minus infinity, so that sums stay finite.
const LeastLogprob = -100

// The behaviour stage.
const (
	// WrongAnswers is how many questions must be off to fail a patch, where a flip could explain any one of them.
	WrongAnswers = 2
	// Two answers that should be the same are off if their total KL is over WrongAnswerMargins times the total that
	// AnswerAllowance permits. A mixture of experts does that now and then, so a check fails only if at least
	// WrongAnswerShare of its questions are off.
	WrongAnswerMargins, WrongAnswerShare = 2, 1.0 / 3
	// UnseededShare is how many of the repeats with one seed must differ. Rounding changes a few of them.
	UnseededShare = 0.5
	// SamplerEvidence is the log likelihood ratio from which a sampler is wrong. Each test reaches it by chance at most
	// once in 8,000 times. SamplersApart is the same for a difference between two sides that are both off.
	SamplerEvidence, SamplersApart = 9, 12
	// A sampler's logits may differ by DrawSlack nats from the logprobs of its own answer. An answer without logprobs
	// is judged by those of another request, from which they may differ by UnshownDrawSlack.
	DrawSlack, UnshownDrawSlack = 0.02, 0.25
	// ScaleSlack is how far, as a logarithm, rounding may take the factor between two answers' logprobs.
	ScaleSlack = 0.1
	// StrayDraws is the share of draws that may be of tokens which the filters rule out.
	StrayDraws = 0.002
)

// TaskTests divides the error rate of a task score's interval, before a drop fails a patch without a limit. Half of
// what is left goes to the whole and half to the categories, so a harmless patch fails once in 200 times at most.
const TaskTests = 10

// LeastScorePercent is the task score up to which stock has nothing to lose, so that no drop could show.
const LeastScorePercent = 5

// Speed.
const (
	// ToleratedLossPercent is the loss of throughput that fails a patch, once proven, when no flag says otherwise.
	// A change is called none only if its interval lies within this on both sides.
	ToleratedLossPercent = 5
	// A loss that is measured but not proven is inconclusive if it is SuspectLossPoints beyond the tolerated one.
	SuspectLossPoints = 5
	// NotableRisePercent is the rise in first-token time, tail latency or peak VRAM that goes into the headline. In the
	// usual first-token time, or in the server's own VRAM, it fails.
	NotableRisePercent = 25
	// A rise in first-token time that is not proven to be over that is inconclusive if it is SuspectRisePoints beyond it.
	SuspectRisePoints = 75
	// NoticedDelayS is the least delay of a first token that counts. Scheduling alone moves a small model's by less.
	NoticedDelayS = 0.005
	// PromptsOfALength is the fewest timed requests from which the first token of one prompt length is judged.
	PromptsOfALength = 4
	// LeastStarts is the fewest starts a side from which their own spread gives the interval. With two, the t factor
	// is 12.7, and no change is large enough to be called.
	LeastStarts = 3
	// Below that, and with a single run, these standard deviations are allowed for, on the log scale. First-token
	// times and percentiles are unsteady: they rest on a few moments of each run.
	StartAllowance, RunAllowance, UnsteadyRunAllowance = 0.03, 0.03, 0.1
	// ProcessAllowance is the same between two processes of one build that are timed in rounds, where the machine's
	// drift cancels. docs/calibration.md has what was measured.
	ProcessAllowance = 0.0075
	// LeastRounds is how many a level is taken to before a change in its speed is let stand.
	LeastRounds = 4
	// UnevenPatch is how many times the runs' standard error that of their rounds must be, for the patch to be taken to
	// act on some requests more than on others. Rounds then differ by more than chance, and the runs give the interval.
	UnevenPatch = 2
	// ScalingGain is the factor by which a level must raise throughput for the server to be still scaling.
	ScalingGain = 1.1
	// MeasurableDecodeS is the median decode time from which it can be seen which answers were generated at once.
	MeasurableDecodeS = 0.02
)

// Open-loop traffic.
const (
	// A server is overloaded if the wait for a first token grows through every quarter of the runs, by QueueGrowth
	// seconds a second, and to QueueFactor times what it was. The growth is about the share by which the rate exceeds
	// the server's capacity.
	QueueGrowth, QueueFactor = 0.05, 2
	// It is also overloaded if the requests in flight grow that fast, by BatchFactor and by at least LeastBacklog,
	// while answers slow by BatchFactor too.
	BatchFactor, LeastBacklog = 1.5, 3
	// The client fell behind if its p99 lateness is over LateS seconds, and over LateShare of the p99 first-token time.
	LateS, LateShare = 0.01, 0.1
	// SteadyAnswers is how many times a typical answer's length a rate must last for the load to have built up.
	SteadyAnswers = 3
	// NearMiss is the share of a service level's limit under which a request is not near missing it.
	NearMiss = 0.5
	// KeptAlternatives is the share of stock's alternatives that a patched answer must list.
	KeptAlternatives = 0.95
	// KeptLength is the share of stock's longest context or prompt that a patched server must take. Servers fit those to
	// the memory that is free, which varies a little.
	KeptLength = 0.9
	// ComfortableWait is the share of --patience within which a server that gives up no request clearly keeps up.
	ComfortableWait = 0.5
	// MoreShed is the multiple of stock's share of lost requests from which a patch is charged with losing more. Near
	// a server's limit, a percent of speed moves that share by less.
	MoreShed = 1.5
)

// Conditions that make a comparison of speed unfair.
const (
	CacheShareGapPoints = 5    // between the sides' percentages of prompt tokens served from the cache
	LengthGap           = 0.02 // between the sides' mean lengths, as a share; draws a warning
	UnfairLengthGap     = 0.10 // the same in another tool's files, from which speed is not judged
	ClientLoad          = 0.8  // share of its cores from which inferpair itself may be the limit

	// A machine is quiet if other processes use at most QuietCores, or QuietShare of its cores.
	QuietCores, QuietShare = 0.15, 0.03

	ClockGap          = 0.02 // between the sides' medians, as a share, and at least:
	CoreClockGapMHz   = 30
	MemoryClockGapMHz = 20
	PowerCapGap       = 0.01 // likewise, and at least:
	PowerCapGapW      = 1
	TemperatureGapC   = 8
	SensorSamples     = 4 // the fewest a side from which a median or a share is judged
	// Running into the power limit is normal under load, so only a gap between the sides' shares of samples counts.
	// Heat and hardware slowdowns are not normal on either side.
	ThrottleShareGap = 0.3
	SlowdownShare    = 0.1
	// OtherVRAMBytes is above what a process takes by merely opening the GPU.
	OtherVRAMBytes = 64 << 20
)

// The server's cache.
const (
	// LostSaving is the share of what stock's prefix cache saves, in tokens or in time, whose loss fails a patch.
	LostSaving = 0.5
	// Time counts only where the hits also take SlowerHits times as long as stock's, and HitDelayS more.
	SlowerHits, HitDelayS = 2, 0.02
	// A patch fails if it preempts PreemptedShare of the requests, at least LeastPreemptions, and MorePreemptions times
	// what stock does. A cache that is a few percent smaller does less, even at the edge of its capacity.
	PreemptedShare, LeastPreemptions, MorePreemptions = 0.1, 8, 4
)

// Memory and energy.
const (
	// NoticedVRAMBytes is the least VRAM, or rise in it, that counts. A desktop's own use moves by about this much.
	NoticedVRAMBytes = 256 << 20
	// A patched server has left the GPU if it uses under IdleShare of what stock did, on a card that was BusyPercent busy.
	IdleShare, BusyPercent = 0.1, 10
	// Growth from one run to the next may be a leak from these sizes on. Garbage collectors make host memory vary more.
	VRAMGrowthBytes = 16 << 20
	HostGrowthBytes = 32 << 20
	// A run's energy is left out if power went unread for over half of the run and for over PowerGapS.
	PowerGapS = 2.0
	// CounterCoverage is the share of a run that an energy counter must span. It is low enough that any two usable
	// readings of an exporter that renews at even intervals reach it.
	CounterCoverage = 0.2
	// MostWatts is more than any card draws, so an energy counter that grows faster has jumped.
	MostWatts = 20_000
	// PromptRenewalS is the longest that an exporter may repeat itself if its VRAM at a server's start is to count.
	PromptRenewalS = 1.0
)

// Findings. These say where a failed patch goes wrong, and never change a verdict.
const (
	// A position is divergent from 1/Contrast of the worst slice's mean, or from DivergentKL if that is less, but
	// never under DivergentOverNoise times the noise of such a position. Noise alone makes the share DivergentByNoise
	// divergent.
	Contrast           = 10
	DivergentKL        = 0.05
	DivergentOverNoise = 5
	DivergentByNoise   = 0.04
	// A part is clean if it diverges Contrast times less than another. Only what is over this multiple of stock's
	// noise counts, since a faulty kernel also rounds differently where its fault does not act.
	CleanOverNoise = 1.5
	// TwinContrast is Contrast for what repeats in twins. It is lower, since there the clean part's upper bound is taken.
	TwinContrast = 4
	// LeastDepth is the first decode step that is named as an onset. An earlier one is a fault of decoding as such.
	LeastDepth = 8
	// A fault is rare under RareShare of the answers, and everywhere above EverywhereShare.
	RareShare       = 0.2
	EverywhereShare = 0.8
	// LogitScaleFit is the share of the difference that one factor on all logits must explain.
	LogitScaleFit = 0.9
	// The chance that a condition fits by luck must be under ConditionChance. That it adds something to another
	// condition is tested on fewer answers, so RefinementChance is looser.
	ConditionChance  = 1e-3
	RefinementChance = 0.01
	// TellingPositions is the fewest divergent positions, seen or expected, from which a part says anything.
	TellingPositions = 4
	// RecoveryPositions is the fewest positions on which a level counts as clean late in a server's life.
	RecoveryPositions = 64
)
