package result

import (
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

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
	ReasoningTokens *int       `json:"reasoning_tokens,omitempty"`
	AnswerTokens    *int       `json:"answer_tokens,omitempty"`
	DraftAcceptance *float64   `json:"draft_acceptance,omitempty"` // accepted / drafted tokens; nil without speculation
	PeakConcurrency *int       `json:"peak_concurrency"`           // most requests generating at once
	Together        *Together  `json:"in_flight_together,omitempty"`
	CacheHits       *CacheHits `json:"lone_cache_hits,omitempty"`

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

// Figures are the numbers of a setting that are compared between sides.
func (s *Setting) Figures() map[string]*float64 {
	figures := map[string]*float64{
		MetricThroughput:  s.AggregateOutputTokensS,
		MetricRequestRate: s.CompletedRequestsS,
		MetricGoodput:     s.GoodputRequestsS,
		MetricEnergy:      s.EnergyJPerOutputToken,
		MetricVRAM:        s.PeakVRAMBytes,
		MetricHostMemory:  s.PeakHostMemoryBytes,
	}
	latencies := map[string]*Distribution{
		MetricE2E: s.E2ES, MetricTTFT: s.TTFTS, MetricTPOT: s.TPOTS, MetricGap: s.LongestGapS,
	}
	for metric, latency := range latencies {
		if latency == nil {
			continue
		}
		figures[metric] = latency.Mean
		figures[metric+"_p50"], figures[metric+"_p90"] = latency.P50, latency.P90
		figures[metric+"_p95"], figures[metric+"_p99"] = latency.P95, latency.P99
	}
	for _, prefill := range s.PrefillByLength {
		figures[prefill.Metric()] = &prefill.TTFTS
	}
	return figures
}

// FallsShortOf reports whether the server never generated for about so many requests at once.
func (s *Setting) FallsShortOf(level int) bool {
	return s.PeakConcurrency != nil && float64(*s.PeakConcurrency) < threshold.ReachedShare*float64(level)
}

// Together is how far the load went in other ways while the batch was at about its PeakConcurrency.
type Together struct {
	DecodedTokens    int `json:"decoded_tokens"`     // a power of two that all its answers were past
	PromptTokens     int `json:"prompt_tokens"`      // that all its prompts had
	ColdPromptTokens int `json:"cold_prompt_tokens"` // likewise, where none was cached
	// CachedTokens is the longest prefix that came from the cache, at any concurrency.
	CachedTokens int `json:"cached_tokens"`
}

// CacheHits are requests that were alone on the server, and whose prefix an earlier one had put into its cache.
type CacheHits struct {
	Requests     int `json:"requests"`
	PromptTokens int `json:"prompt_tokens"` // the mean
	// TTFTS is their lower quartile, which other load on the machine seldom reaches. ColdTTFTS is the median of the
	// earlier ones.
	TTFTS     float64 `json:"ttft_s"`
	ColdTTFTS float64 `json:"cold_ttft_s"`
	// CachedShare is of their prompt tokens, from 0 to 1. It is nil unless the server counted some.
	CachedShare *float64 `json:"cached_share"`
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

// Prefill is the speed of prefill on the prompts of about one length. Those that came from a cache are left out.
type Prefill struct {
	// PromptTokens is their length, or the power of two nearest to it where a cell's prompts have many lengths.
	PromptTokens int     `json:"prompt_tokens"`
	Requests     int     `json:"requests"`
	TTFTS        float64 `json:"ttft_s"`   // the mean
	TokensS      float64 `json:"tokens_s"` // prompt tokens / time to first token
}

// Metric is the key in Comparison.Changes of the time to first token at this length.
func (p Prefill) Metric() string { return MetricTTFTAt + strconv.Itoa(p.PromptTokens) }

// Traffic is how one side took the requests of an open-loop level.
type Traffic struct {
	DurationS float64 `json:"duration_s"` // for which requests kept arriving in a run
	PatienceS float64 `json:"patience_s"` // after which one without a token was given up
	// LatenessS is how long after they were due the requests were sent. Every latency includes it.
	LatenessS  *Distribution `json:"lateness_s"`
	FellBehind bool          `json:"client_fell_behind"` // that is enough to matter

	Shed      int   `json:"shed"` // requests that were given up or turned away
	ShedByRun []int `json:"shed_by_run,omitempty" report:"-"`
	// QueueGrowth is the seconds of work by which the backlog grew in each second at a rate, if it kept growing.
	QueueGrowth *float64 `json:"queue_growth,omitempty"`
	Overloaded  bool     `json:"overloaded"` // one of those two happened
}

// Resources is what the sensors showed during a setting's timed runs.
type Resources struct {
	PeakVRAMBytes         *float64 `json:"peak_sampled_vram_bytes"` // all GPUs together
	PeakGTTBytes          *float64 `json:"peak_sampled_gtt_bytes"`
	PeakProcessVRAMBytes  *float64 `json:"peak_process_vram_bytes"`
	PeakHostMemoryBytes   *float64 `json:"peak_host_memory_bytes"` // resident, the server's process tree
	HostCPUS              *float64 `json:"host_cpu_s"`
	EnergyJ               *float64 `json:"energy_j"`
	EnergyJPerOutputToken *float64 `json:"energy_j_per_output_token"`
	TelemetrySamples      int      `json:"telemetry_samples"`
	// Telemetry is keyed by amdgpu's file names, in its raw units, over all GPUs.
	Telemetry map[string]*Distribution `json:"telemetry"`
	GPUs      map[string]*GPUUse       `json:"gpus,omitempty"` // by address

	// Timeline has at most a few hundred points a series, with the runs laid end to end.
	Timeline []Series `json:"-"`
}

// GPUUse is one card's share of Resources.
type GPUUse struct {
	PeakVRAMBytes *float64                 `json:"peak_sampled_vram_bytes"`
	EnergyJ       *float64                 `json:"energy_j"`
	Telemetry     map[string]*Distribution `json:"telemetry"`
}

// Series is one quantity over time, in units fit to show.
type Series struct {
	Name   string // "VRAM", "Power", "Core clock", "Temperature" or "Host memory"
	Unit   string // "GiB", "W", "MHz" or "°C"
	AtS    []float64
	Values []float64
}

// Memory is a side's VRAM over the whole capture.
type Memory struct {
	IdleVRAMBytes   *float64 `json:"idle_vram_bytes"`
	LoadedVRAMBytes *float64 `json:"loaded_vram_bytes"`
	PeakVRAMBytes   *float64 `json:"peak_vram_bytes"`
}
