package foreign

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// aiperfSummary is profile_export_aiperf.json.
type aiperfSummary struct {
	Completed    aiperfMetric `json:"request_count"`
	Duration     aiperfMetric `json:"benchmark_duration"`
	InputTokens  aiperfMetric `json:"total_isl"`
	OutputTokens aiperfMetric `json:"total_osl"`
	CachedTokens aiperfMetric `json:"total_usage_prompt_cache_read_tokens"`
	Throughput   aiperfMetric `json:"output_token_throughput"`
	Open         aiperfMetric `json:"effective_concurrency"`
	E2E          aiperfMetric `json:"request_latency"`
	TTFT         aiperfMetric `json:"time_to_first_token"`
	Decode       aiperfMetric `json:"decode_duration"`
	TPOT         aiperfMetric `json:"inter_token_latency"`
	ITL          aiperfMetric `json:"inter_chunk_latency"`
	OutputRate   aiperfMetric `json:"e2e_output_token_throughput"`
	DecodeRate   aiperfMetric `json:"output_token_throughput_per_user"`
	Cancelled    bool         `json:"was_cancelled"`
	Complete     *bool        `json:"is_complete"`
	Errors       []struct {
		Details problem `json:"error_details"`
		Count   count
	} `json:"error_summary"`
	Config struct {
		Models struct{ Items []struct{ Name string } }
		Phases []aiperfPhase
		aiperfEarlyConfig
	} `json:"input_config"`
}

// aiperfEarlyConfig is the input_config of the versions before those with phases. It has only what the user set.
type aiperfEarlyConfig struct {
	Endpoint struct {
		ModelNames []string `json:"model_names"`
	}
	Input struct {
		FixedSchedule bool   `json:"fixed_schedule"`
		DatasetType   string `json:"custom_dataset_type"`
	}
	Loadgen struct {
		Concurrency count
		Rate        amount `json:"request_rate"`
		UserRate    amount `json:"user_centric_rate"`
		Pattern     string `json:"arrival_pattern"`
		RateMode    string `json:"request_rate_mode"` // the earlier name of arrival_pattern
	}
}

// phase chooses among the ways to send requests in the order in which aiperf does.
func (c aiperfEarlyConfig) phase() aiperfPhase {
	load := c.Loadgen
	phase := aiperfPhase{Type: "concurrency", Concurrency: load.Concurrency}
	switch {
	// A trace with time stamps is replayed unasked. Only without them does aiperf fill in a concurrency or need a rate.
	case c.Input.FixedSchedule,
		c.Input.DatasetType == "mooncake_trace" && load.Concurrency.value == nil && load.Rate.value == nil:
		phase.Type = "fixed_schedule"
	case load.UserRate.value != nil:
		phase.Type, phase.Rate = "user_centric", load.UserRate
	case load.Rate.value != nil:
		phase.Type, phase.Rate = cmp.Or(load.Pattern, load.RateMode, "poisson"), load.Rate
	}
	return phase
}

// addFirstVersionsMetrics reads version 0.1, which keeps its metrics under "records", two of them by other names.
func (in *aiperfSummary) addFirstVersionsMetrics(d *document) error {
	var early struct {
		Records struct {
			TTFT         aiperfMetric `json:"ttft"`
			OutputTokens aiperfMetric `json:"benchmark_token_count"`
		}
	}
	records := &document{line: d.line, text: d.fields["records"]}
	err := cmp.Or(d.decode(&early), records.decode(in))
	in.TTFT, in.OutputTokens = early.Records.TTFT, early.Records.OutputTokens
	return err
}

type aiperfPhase struct {
	Kind, Type  string
	Concurrency count
	Rate        amount
}

type aiperfMetric struct {
	Unit                                   string
	Count                                  count
	Avg, P50, P90, P95, P99, Min, Max, Std amount
}

func (m aiperfMetric) summary() summary {
	return summary{
		N: m.Count, Mean: m.Avg, P50: m.P50, P90: m.P90, P95: m.P95, P99: m.P99, Min: m.Min, Max: m.Max, Stdev: m.Std,
	}
}

// aiperfClock converts aiperf's times to seconds, and remembers the first unit that it does not know.
type aiperfClock struct{ err error }

func (c *aiperfClock) factor(unit string, times ...amount) float64 {
	switch {
	case unit == "ms", unit == "" && known(times, 1) == nil: // a metric that is absent has no unit
		return 1e-3
	case unit == "sec":
		return 1
	}
	c.err = cmp.Or(c.err, fmt.Errorf("a time is in %.20q where ms or sec was expected; "+
		"give the file as the tool wrote it", unit))
	return 0
}

func (c *aiperfClock) latency(m aiperfMetric) *stat.Distribution {
	return m.summary().latency(c.factor(m.Unit, m.Avg, m.P50))
}

func (c *aiperfClock) seconds(time amount, unit string) *float64 {
	return time.times(c.factor(unit, time))
}

const aiperfNames = `Time per output token is what aiperf calls "inter token latency". Unless it ran with ` +
	`--use-server-token-count, its token counts come from its own tokenizer.`

// isAiperfSummary knows the versions before 0.4, which do not name themselves, by a key that GenAI-Perf's otherwise
// similar summary lacks.
func isAiperfSummary(d *document) bool {
	return d.has("aiperf_version") || d.has("input_config", "was_cancelled")
}

func readAiperfSummary(d *document) (*parsedFile, error) {
	if !d.has("input_config") {
		return nil, errors.New("it is not the summary of one run; " +
			"give a run's profile_export_aiperf.json or profile_export.jsonl")
	}
	var in aiperfSummary
	if err := d.decode(&in); err != nil {
		return nil, err
	}
	if d.has("records") {
		if err := in.addFirstVersionsMetrics(d); err != nil {
			return nil, err
		}
	}
	var clock aiperfClock
	level := &loadLevel{
		completed: rounded(in.Completed.Avg.value),
		Setting: result.Setting{
			WallS: clock.seconds(in.Duration.Avg, in.Duration.Unit), InputTokens: rounded(in.InputTokens.Avg.value),
			OutputTokens: rounded(in.OutputTokens.Avg.value), CachedTokens: rounded(in.CachedTokens.Avg.value),
			E2ES: clock.latency(in.E2E), TTFTS: clock.latency(in.TTFT), DecodeS: clock.latency(in.Decode),
			TPOTS: clock.latency(in.TPOT), ITLS: clock.latency(in.ITL), OutputTokensS: in.OutputRate.summary().scaled(1),
			DecodeTokensS: in.DecodeRate.summary().scaled(1),
		},
	}
	level.AggregateOutputTokensS = cmp.Or(ratio(level.OutputTokens, level.WallS), in.Throughput.Avg.value)
	if in.Errors != nil {
		level.Errors = new(0)
	}
	for _, failures := range in.Errors {
		*level.Errors += failures.Count.or(1)
		level.firstError = cmp.Or(level.firstError, string(failures.Details))
	}

	side := &fileSide{incomplete: in.Cancelled || in.Complete != nil && !*in.Complete, levels: []*loadLevel{level}}
	side.note(aiperfNames)
	side.note("Times between tokens are those between events, which may hold several tokens. " +
		"Throughput is over the time from the first request to the last answer; aiperf's own may use a longer window.")
	if models := in.Config.Models.Items; len(models) > 0 {
		side.model = models[0].Name
	}
	phases := slices.DeleteFunc(in.Config.Phases, func(p aiperfPhase) bool { return p.Kind == "warmup" })
	if names := in.Config.Endpoint.ModelNames; len(names) > 0 && in.Config.Phases == nil {
		side.model, phases = names[0], []aiperfPhase{in.Config.phase()}
	}
	if len(phases) != 1 {
		return nil, fmt.Errorf("its input_config has %d measured phases, so the load is not known; "+
			"give the run's profile_export.jsonl", len(phases))
	}
	level.concurrency = phases[0].Concurrency.or(1)
	if phase := phases[0]; phase.Type != "concurrency" {
		level.concurrency = max(count{rounded(in.Open.Max.value)}.or(level.concurrency), 1)
		side.openLoop(level, phase.Type, phase.Rate.value)
	}
	level.derive()
	return oneSide(side), clock.err
}

// aiperfRecord is one line of profile_export.jsonl.
type aiperfRecord struct {
	Metadata struct {
		Phase     string `json:"benchmark_phase"`
		StartNS   int64  `json:"request_start_ns"`
		EndNS     int64  `json:"request_end_ns"`
		Cancelled bool   `json:"was_cancelled"`
	}
	Error   problem
	Metrics struct {
		InputTokens  aiperfValue[count]    `json:"input_sequence_length"`
		OutputTokens aiperfValue[count]    `json:"output_sequence_length"`
		E2E          aiperfValue[amount]   `json:"request_latency"`
		TTFT         aiperfValue[amount]   `json:"time_to_first_token"`
		Gaps         aiperfValue[[]amount] `json:"inter_chunk_latency"`
	}
}

type aiperfValue[T any] struct {
	Value T
	Unit  string
}

func isAiperfRecord(d *document) bool {
	return d.has("metrics") && d.mentions("metadata", `"request_start_ns"`)
}

func readAiperfRecords(documents []*document) (*parsedFile, error) {
	var clock aiperfClock
	var requests []timedRequest
	var starts, ends []float64
	var origin int64 // a float cannot hold nanoseconds since 1970
	for _, d := range documents {
		var in aiperfRecord
		if err := d.decode(&in); err != nil {
			return nil, err
		}
		times := in.Metadata
		if times.Phase == "warmup" {
			continue
		}
		if times.StartNS <= 0 || times.EndNS < times.StartNS {
			return nil, fmt.Errorf("the request on line %d has no start, or ends before it; "+
				"give the file as the tool wrote it", d.line)
		}
		origin = cmp.Or(origin, times.StartNS)
		starts, ends = append(starts, float64(times.StartNS-origin)/1e9), append(ends, float64(times.EndNS-origin)/1e9)
		requests = append(requests, in.timed(&clock))
	}
	if len(requests) == 0 {
		return nil, errors.New("it holds only warm-up requests; let the benchmark finish")
	}
	level := &loadLevel{
		concurrency: mostOpen(starts, ends),
		Setting: result.Setting{
			WallS: new(slices.Max(ends) - slices.Min(starts)),
		},
	}
	level.setRequests(requests)
	side := &fileSide{levels: []*loadLevel{level.derive()}}
	side.note(aiperfNames)
	side.note("The records do not state the load, " +
		"so the concurrency shown is the most requests that were open at once.")
	return oneSide(side), clock.err
}

func (r *aiperfRecord) timed(clock *aiperfClock) timedRequest {
	if r.Error != "" || r.Metadata.Cancelled {
		return failedRequest(cmp.Or(r.Error, "cancelled"))
	}
	m := r.Metrics
	request := timedRequest{row: result.RequestRow{
		PromptTokens: m.InputTokens.Value.value, OutputTokens: m.OutputTokens.Value.value,
		E2ES: clock.seconds(m.E2E.Value, m.E2E.Unit), TTFTS: clock.seconds(m.TTFT.Value, m.TTFT.Unit),
	}}
	if len(m.Gaps.Value) == m.OutputTokens.Value.or(0)-1 {
		request.gaps = known(m.Gaps.Value, clock.factor(m.Gaps.Unit, m.Gaps.Value...))
	}
	return request
}
