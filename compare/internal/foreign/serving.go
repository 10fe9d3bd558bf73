package foreign

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// servingRun is one saved result of vllm bench serve, or of SGLang's bench_serving, which grew from the same script.
type servingRun struct {
	Backend        string   `json:"backend"`
	Label          string   `json:"label"`
	Model          string   `json:"model_id"`
	Prompts        count    `json:"num_prompts"`
	MaxConcurrency count    `json:"max_concurrency"`
	Duration       amount   `json:"duration"`
	Completed      count    `json:"completed"`
	Failed         count    `json:"failed"`
	InputTokens    count    `json:"total_input_tokens"`
	OutputTokens   count    `json:"total_output_tokens"`
	Latencies      []amount `json:"latencies"`

	// With --save-detailed or --output-details, an entry for each request.
	InputLens  []count    `json:"input_lens"`
	OutputLens []count    `json:"output_lens"`
	TTFTs      []amount   `json:"ttfts"`
	Gaps       [][]amount `json:"itls"`
	Errors     []problem  `json:"errors"`

	rate                 amount // nil unless requests came at a set rate
	e2e, ttft, tpot, itl summary
}

// decodeServing takes the tool's name for the end-to-end latency.
func decodeServing(d *document, e2eName string) (*servingRun, error) {
	run := &servingRun{}
	err := d.decode(run)
	stated := func(key string) (value amount) {
		if text, found := d.fields[key]; found {
			err = cmp.Or(err, value.UnmarshalJSON(text))
		}
		return value
	}
	if rate := scalarText(d.fields["request_rate"]); rate != "inf" && rate != "trace" {
		run.rate = stated("request_rate")
	}
	summaryOf := func(metric string) summary {
		of := func(statistic string) amount { return stated(statistic + "_" + metric + "_ms") }
		return summary{Mean: of("mean"), P50: of("median"), Stdev: of("std"), P90: of("p90"), P95: of("p95"),
			P99: of("p99")}
	}
	run.e2e, run.ttft, run.tpot, run.itl = summaryOf(e2eName), summaryOf("ttft"), summaryOf("tpot"), summaryOf("itl")
	lengths := []int{len(run.TTFTs), len(run.OutputLens), len(run.Gaps), len(run.InputLens), len(run.Errors)}
	if err == nil && !run.lacksDetail() && slices.Min(lengths) != slices.Max(lengths) {
		err = fmt.Errorf("the per-request lists of the result on line %d differ in length; "+
			"give the file as the tool wrote it", d.line)
	}
	return run, err
}

func (r *servingRun) lacksDetail() bool { return len(r.TTFTs) == 0 }

func (r *servingRun) perRequest(stated summary) *stat.Distribution {
	stated.N = r.Completed
	return stated.latency(1e-3)
}

func (r *servingRun) level() *loadLevel {
	level := &loadLevel{
		completed: r.Completed.value,
		Setting: result.Setting{
			WallS: r.Duration.value, Errors: r.Failed.value, InputTokens: r.InputTokens.value,
			OutputTokens: r.OutputTokens.value,
		},
	}
	if level.Errors == nil && r.Prompts.value != nil {
		level.Errors = new(max(*r.Prompts.value-r.Completed.or(0), 0))
	}
	if !r.lacksDetail() {
		level.setRequests(r.requests(1))
		if r.endsAfterItsEvents() {
			level.setEndsAsStated(r.perRequest(r.e2e), cmp.Or(r.perRequest(r.tpot), level.TPOTS))
		}
		return level
	}
	level.E2ES, level.TTFTS, level.TPOTS = r.perRequest(r.e2e), r.perRequest(r.ttft), r.perRequest(r.tpot)
	level.ITLS = r.itl.latency(1e-3)
	if level.Errors != nil && *level.Errors == 0 && len(r.Latencies) > 0 { // the list does not mark failures
		level.raw.e2e = known(r.Latencies, 1)
		level.E2ES = stat.Describe(level.raw.e2e)
	}
	return level
}

// endsAfterItsEvents says that the stated end-to-end latency is not the one that the per-request lists add up to.
// They time only events with text, while the tool's clock runs until the stream ends.
func (r *servingRun) endsAfterItsEvents() bool {
	const rounding = 1e-3
	var listed []float64
	for _, request := range r.requests(1) {
		listed = stat.AppendKnown(listed, request.row.E2ES)
	}
	stated := r.perRequest(r.e2e)
	return stated != nil && stated.Mean != nil && len(listed) > 0 &&
		math.Abs(stat.Sum(listed)/float64(len(listed))-*stated.Mean) > rounding**stated.Mean
}

// setEndsAsStated drops all that was computed from each request's own end, which the file does not have.
func (l *loadLevel) setEndsAsStated(e2e, tpot *stat.Distribution) {
	l.E2ES, l.TPOTS, l.OutputTokensS, l.raw.e2e, l.raw.tpot = e2e, tpot, nil, nil, nil
	for i := range l.PerRequest {
		l.PerRequest[i].E2ES = nil
	}
}

func (r *servingRun) requests(run int) (requests []timedRequest) {
	for i, ttft := range r.TTFTs {
		tokens, gaps := r.OutputLens[i].or(0), known(r.Gaps[i], 1)
		request := failedRequest(r.Errors[i])
		if r.Errors[i] == "" && tokens > 0 {
			request.row = result.RequestRow{
				PromptTokens: r.InputLens[i].value, OutputTokens: &tokens,
				TTFTS: ttft.value, E2ES: sum(ttft.value, new(stat.Sum(gaps))),
			}
			if len(gaps) == tokens && !strings.Contains(r.Backend, "chat") {
				gaps = gaps[:tokens-1] // llama.cpp closes with an event that has no token
			}
			if len(gaps) == tokens-1 {
				request.gaps, request.decode = gaps, new(stat.Sum(gaps))
			}
			if len(r.Latencies) == len(r.TTFTs) {
				request.row.E2ES = r.Latencies[i].value
			}
		}
		request.row.Run = run
		requests = append(requests, request)
	}
	return requests
}

// poolServing joins the repeats of one benchmark as the runs of a level.
func poolServing(runs []*servingRun, side *fileSide) *loadLevel {
	endsLater := slices.ContainsFunc(runs, (*servingRun).endsAfterItsEvents)
	if endsLater {
		side.note("Requests ended some time after their last timed event, so end-to-end latency is the file's own " +
			"summary, and is not known for each request.")
	}
	if slices.ContainsFunc(runs, func(r *servingRun) bool {
		return !r.lacksDetail() && len(r.Latencies) == 0 && r.e2e.Mean.value == nil
	}) {
		side.note("The file does not state end-to-end latency, so it is taken to each request's last timed event.")
	}
	if len(runs) == 1 {
		return runs[0].level()
	}
	pooled := &loadLevel{
		completed: new(0),
		Setting: result.Setting{
			WallS: new(0.0), Errors: new(0), InputTokens: new(0), OutputTokens: new(0),
		},
	}
	var e2e, ttft, tpot []*stat.Distribution
	var requests []timedRequest
	for i, run := range runs {
		level := run.level().derive()
		pooled.WallS = sum(pooled.WallS, level.WallS)
		pooled.completed, pooled.Errors = sum(pooled.completed, level.completed), sum(pooled.Errors, level.Errors)
		pooled.InputTokens = sum(pooled.InputTokens, level.InputTokens)
		pooled.OutputTokens = sum(pooled.OutputTokens, level.OutputTokens)
		pooled.runs.throughput = stat.AppendKnown(pooled.runs.throughput, level.AggregateOutputTokensS)
		e2e, ttft, tpot = append(e2e, level.E2ES), append(ttft, level.TTFTS), append(tpot, level.TPOTS)
		requests = append(requests, run.requests(i+1)...)
	}
	pooled.E2ES, pooled.runs.e2e = poolMeans(e2e)
	pooled.TTFTS, pooled.runs.ttft = poolMeans(ttft)
	pooled.TPOTS, pooled.runs.tpot = poolMeans(tpot)
	if !slices.ContainsFunc(runs, (*servingRun).lacksDetail) {
		statedE2E, statedTPOT := pooled.E2ES, pooled.TPOTS
		if pooled.setRequests(requests); endsLater {
			pooled.setEndsAsStated(statedE2E, statedTPOT)
		}
	}
	return pooled
}

// poolMeans gives the overall mean and each run's. Percentiles cannot be pooled.
func poolMeans(runs []*stat.Distribution) (overall *stat.Distribution, means []float64) {
	var n int
	var weighted float64
	for _, run := range runs {
		if run == nil || run.Mean == nil || run.N == 0 {
			return nil, nil
		}
		n, weighted, means = n+run.N, weighted+*run.Mean*float64(run.N), append(means, *run.Mean)
	}
	return &stat.Distribution{N: n, Mean: ratio(&weighted, &n)}, means
}
