// Package compare turns captures into measurements. It uses no network and no clock, and
// passes no judgement: that is package gate's. A nil value is one that was not measured.
package compare

import (
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Distribution summarises a sample.
type Distribution = stat.Distribution

// Result holds every measurement of one server, or of two side by side. Encoded as JSON it keeps all that
// gate.Judge reads, but not what only charts show. Fields tagged report:"-" are left out of the JSON report.
type Result struct {
	Stock   *Side
	Patched *Side   // nil when one server is shown
	Cells   []*Cell // by phase, then by rising concurrency
	// Behaviour is nil unless both sides have the same behaviour stage.
	Behaviour *Behaviour
	Reference *Side // the more precise server, if one was used

	TextOnly    bool         // there are no logprobs
	Design      Design       // how speed was sampled
	SLO         SLO          // that goodput and attainment are measured by
	Differences []Difference // between the two servers and their machines
	Warnings    []string
	// Sameness says why the sides are known to be the same server, as in "are one running process". It is empty if
	// they may differ, and in a self-check.
	Sameness string
	// UnsharedPhases are supplements that were not compared, because the captures do not both have the same.
	UnsharedPhases []string
}

// Side describes one server's capture or result file. Its label differs from the other side's.
type Side struct {
	Label      string           `json:"label"`
	Source     string           `json:"source"` // "inferpair", or the tool that wrote the file
	Server     *record.Server   `json:"server,omitempty"`
	Hardware   *record.Hardware `json:"hardware,omitempty"`
	Workload   *record.Workload `json:"workload,omitempty"`
	Schedule   *record.Schedule `json:"schedule,omitempty"`
	Invocation []string         `json:"invocation,omitempty"`
	Complete   bool             `json:"complete"`
	Stopped    bool             `json:"stopped,omitempty"` // it is incomplete because the patch had already failed
	Crashes    []string         `json:"crashes,omitempty"` // each ends with lines of the server's log
	LoadS      *Distribution    `json:"load_s"`
	Memory     Memory           `json:"memory"`
	// ScalingFlattensAt is, per phase, the last concurrency that still raised throughput by a tenth.
	ScalingFlattensAt map[string]int `json:"scaling_flattens_at,omitempty"`
	Notes             []string       `json:"notes,omitempty"`
	Origin
}

// Difference is one fact on which the two sides disagree. An empty value is unknown.
type Difference struct {
	Name    string `json:"name"`
	Stock   string `json:"stock"`
	Patched string `json:"patched"`
}

// Design says what the speed intervals rest on.
type Design struct {
	Paired    bool   `json:"paired"`               // the sides were interleaved
	Unit      string `json:"unit,omitempty"`       // "run" or "start"
	Looks     int    `json:"looks,omitempty"`      // intervals are widened for this many looks
	NotJudged string `json:"not_judged,omitempty"` // why speed cannot be judged at all
	// Allowance says that a side has too few units to show how they vary, so the intervals allow a set amount for it.
	Allowance bool `json:"allowance,omitempty"`
	// UnitS is the seconds that one unit took on both sides, with its server starts, and UntimedS those that the
	// passes for the numerics took. Advice on a larger design is priced by them. They are 0 for another tool's files.
	UnitS    float64 `json:"unit_s,omitempty" report:"-"`
	UntimedS float64 `json:"untimed_s,omitempty" report:"-"`
}

// Cell is one phase at one concurrency, or one level of open-loop traffic.
type Cell struct {
	Phase string // empty when the workload has only one, apart from its supplements
	Level int
	// Supplement marks a phase that only adds to what is tested. It needs no set amount of evidence, and its speed
	// is not judged.
	Supplement bool
	// OpenLoop marks traffic, whose phase is its key. Its Level is only the concurrency of the passes that were not
	// sent at set times. Rate is in requests a second, and 0 for a trace.
	OpenLoop   bool
	Rate       float64
	Stock      *Setting    // nil if that side lacks the cell
	Patched    *Setting    // likewise
	Comparison *Comparison // nil unless both sides have it
}

// Key names the cell in reports: "4", "4-code" among several phases, "rate-2" or "trace".
func (c *Cell) Key() string {
	if c.OpenLoop {
		return c.Phase
	}
	if c.Phase == "" {
		return strconv.Itoa(c.Level)
	}
	return strconv.Itoa(c.Level) + "-" + c.Phase
}

// Name is the cell in a sentence.
func (c *Cell) Name() string {
	switch {
	case c.OpenLoop && c.Rate == 0:
		return "the trace's load"
	case c.OpenLoop:
		return strconv.FormatFloat(c.Rate, 'f', -1, 64) + " requests/s"
	case c.Phase == "":
		return "concurrency " + strconv.Itoa(c.Level)
	}
	return "concurrency " + strconv.Itoa(c.Level) + " (" + c.Phase + ")"
}

// Setting is one side's speed and resource use in one cell. Failed requests are left out of the latencies.
type Setting struct {
	RunOutputTokensS       []float64 `json:"run_output_tokens_s"`
	AggregateOutputTokensS *float64  `json:"aggregate_output_tokens_s"`
	CompletedRequestsS     *float64  `json:"completed_requests_s"`
	// SummedDecodeTokensS is the mean rate of a stream times the concurrency. It overstates the aggregate.
	SummedDecodeTokensS *float64 `json:"summed_decode_tokens_s"`
	PrefillTokensS      *float64 `json:"prefill_tokens_s"` // prompt tokens / time to first token
	WallS               *float64 `json:"wall_s"`

	PrefillByLength []Prefill `json:"prefill_by_length,omitempty"`
	Traffic         *Traffic  `json:"traffic,omitempty"` // nil unless the cell is an open loop
	// GoodputRequestsS counts only the requests that met the service level. Both are nil if there is none.
	GoodputRequestsS *float64    `json:"goodput_requests_s,omitempty"`
	Attainment       *Attainment `json:"slo_attainment,omitempty"`

	Requests     *int         `json:"requests"` // failed ones included
	Errors       *int         `json:"errors"`
	ErrorRate    *float64     `json:"error_rate"` // 0 to 1
	Failures     []FailureRow `json:"failures,omitempty"`
	InputTokens  *int         `json:"input_tokens"`
	OutputTokens *int         `json:"output_tokens"`
	CachedTokens *int         `json:"cached_tokens"`
	// ReasoningTokens and AnswerTokens divide the output tokens. They are nil unless some answer had reasoning.
	ReasoningTokens *int     `json:"reasoning_tokens,omitempty"`
	AnswerTokens    *int     `json:"answer_tokens,omitempty"`
	DraftAcceptance *float64 `json:"draft_acceptance,omitempty"` // accepted / drafted tokens; nil without speculation
	PeakConcurrency *int     `json:"peak_concurrency"`           // most requests generating at once

	E2ES  *Distribution `json:"e2e_s"`
	TTFTS *Distribution `json:"ttft_s"` // the prefill phase
	// VisibleS is the time to the first token of content or of a tool call. It is nil unless some answer had reasoning.
	VisibleS *Distribution `json:"first_visible_token_s,omitempty"`
	DecodeS  *Distribution `json:"decode_s"`
	TPOTS    *Distribution `json:"tpot_s"`
	ITLS     *Distribution `json:"itl_s"`
	// LongestGapS is over answers: the longest that each paused between two tokens.
	LongestGapS   *Distribution `json:"longest_gap_s,omitempty"`
	OutputTokensS *Distribution `json:"output_tokens_s"`
	DecodeTokensS *Distribution `json:"decode_tokens_s"`
	// TimeToTokenS maps N to the time from sending to the Nth token.
	TimeToTokenS map[string]*Distribution `json:"time_to_token_s,omitempty"`
	// DistinctOutputs is over prompts: the different texts that each gave across the runs.
	DistinctOutputs *Distribution      `json:"distinct_outputs"`
	Waves           []Wave             `json:"waves,omitempty"`
	WaveTokensS     *Distribution      `json:"wave_tokens_s,omitempty"`
	Counters        map[string]float64 `json:"server_counters,omitempty"`
	PerRequest      []RequestRow       `json:"per_request,omitempty"` // only when one server is shown

	Resources

	// Latencies maps "e2e", "ttft" and "tpot" to their percentiles 0 to 100, for charts.
	Latencies map[string][]float64 `json:"-"`
	// PerRun maps a Metric name to its value in each run, in the metric's own unit.
	PerRun map[string][]float64 `json:"-"`
	// Percentiles maps a name such as "ttft_p95" to its estimate in seconds, with the run or start as the unit.
	Percentiles map[string]*Estimate `json:"percentiles,omitempty" report:"-"`
}

// FailureRow counts the requests that failed in one way.
type FailureRow struct {
	Kind    record.FailureKind `json:"kind"`
	Count   int                `json:"count"`
	Request string             `json:"request_id"` // the first of them
	Message string             `json:"message"`    // and its error
}

// Wave is a group of requests that were released at once.
type Wave struct {
	WallS               float64   `json:"wall_s"`
	OutputTokens        int       `json:"output_tokens"`
	OutputTokensS       float64   `json:"output_tokens_s"`
	StreamDecodeTokensS []float64 `json:"stream_decode_tokens_s"`
	Errors              int       `json:"errors"`
}

// RequestRow is one request of one run.
type RequestRow struct {
	Request       string             `json:"request_id"`
	Run           int                `json:"run"`
	PromptTokens  *int               `json:"prompt_tokens"`
	OutputTokens  *int               `json:"output_tokens"`
	E2ES          *float64           `json:"e2e_s"`
	TTFTS         *float64           `json:"ttft_s"`
	DecodeTokensS *float64           `json:"decode_tokens_s"`
	TimeToTokenS  map[string]float64 `json:"time_to_token_s,omitempty"`
	Error         string             `json:"error,omitempty"`
}

// Comparison sets the two sides of a cell against each other.
type Comparison struct {
	ThroughputGainPercent     *float64  `json:"throughput_gain_percent"`
	ThroughputGainPercentCI95 *Interval `json:"throughput_gain_percent_ci95"`
	MeanLatencyChangePercent  *float64  `json:"mean_latency_change_percent"`
	// FreshGainPercent is the gain in throughput over the first run of each server start alone. It is nil unless
	// inferpair started the servers, and one side has a larger share of such runs than the other.
	FreshGainPercent *float64 `json:"fresh_gain_percent,omitempty" report:"-"`
	// Changes is keyed by the Metric names, by percentile names such as "ttft_p95", and by each Prefill.Metric.
	Changes map[string]*Change `json:"changes"`

	CommonPrefixTokens        *Distribution `json:"common_generated_prefix_tokens"`
	CommonPrefixLogprobAbsDif *Distribution `json:"common_prefix_logprob_abs_difference"`
	IdenticalRequests         *int          `json:"identical_tokens_and_logprobs_requests"`
	ObservedKL                *ObservedKL   `json:"observed_kl"` // of the view with most positions
	// SystematicKL is the part of the KL that repeats in twins, where it is largest; nil without them. It can be negative.
	SystematicKL *Signed `json:"systematic_kl"`
	Scope        string  `json:"scope"`
	// RoundingNoise is stock's mean KL from itself in the rounding probe; nil if that did not run or changed no bit.
	RoundingNoise *float64   `json:"rounding_noise"`
	Reference     *Reference `json:"reference,omitempty"`
	Tasks         *Tasks     `json:"tasks,omitempty"`

	Evidence *Evidence `json:"evidence"` // nil for other tools' files
}

// Keys of Comparison.Changes.
const (
	MetricThroughput  = "throughput"
	MetricRequestRate = "request_rate" // completed requests a second
	MetricE2E         = "e2e"
	MetricTTFT        = "ttft"
	MetricTTFTAt      = "ttft_at_" // and then a prompt length
	MetricTPOT        = "tpot"
	MetricGap         = "gap"     // the longest of an answer
	MetricGoodput     = "goodput" // requests a second that met the service level
	MetricEnergy      = "energy_per_output_token"
	MetricVRAM        = "peak_vram"
	MetricHostMemory  = "peak_host_memory"
)
