package foreign

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/stat"
)

// vllmRun is one saved result of vllm bench serve. With --append-result a file has several.
type vllmRun struct {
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

	// With --save-detailed, an entry for each request.
	InputLens  []count    `json:"input_lens"`
	OutputLens []count    `json:"output_lens"`
	TTFTs      []amount   `json:"ttfts"`
	Gaps       [][]amount `json:"itls"`
	Errors     []problem  `json:"errors"`

	rate      amount // nil for "inf"
	summaries map[string]summary
}

// vllmSetup is what runs share when they repeat one benchmark.
type vllmSetup struct {
	backend, label, model             string
	prompts, concurrency, inputTokens int
	rate                              float64
}

func readVLLM(documents []*document) (*File, error) {
	var order []vllmSetup
	repeats := map[vllmSetup][]*vllmRun{}
	for _, d := range documents {
		run, err := decodeVLLM(d)
		if err != nil {
			return nil, err
		}
		setup := vllmSetup{
			run.Backend, run.Label, run.Model, run.Prompts.or(0), run.MaxConcurrency.or(0), run.InputTokens.or(0),
			*cmp.Or(run.rate.value, new(0.0)),
		}
		if repeats[setup] == nil {
			order = append(order, setup)
		}
		repeats[setup] = append(repeats[setup], run)
	}
	side := &Side{Model: order[0].model}
	for _, setup := range order {
		if setup.model != side.Model {
			return nil, errors.New("its results are of different models; keep one model's in each file")
		}
		if strings.Contains(setup.backend, "chat") {
			side.note("On chat, vllm bench serve times the first event even if it has no token, so first-token times may be too short.")
		}
		level := poolVLLM(repeats[setup], side)
		level.Concurrency = min(cmp.Or(setup.concurrency, setup.prompts), setup.prompts)
		if setup.rate > 0 {
			side.openLoop(level, "rate", &setup.rate)
		}
		side.Levels = append(side.Levels, level.derive())
	}
	return oneSide(side), nil
}

func decodeVLLM(d *document) (*vllmRun, error) {
	run := &vllmRun{summaries: map[string]summary{}}
	err := d.decode(run)
	stated := func(key string) (value amount) {
		if text, found := d.fields[key]; found && string(text) != `"inf"` {
			err = cmp.Or(err, value.UnmarshalJSON(text))
		}
		return value
	}
	run.rate = stated("request_rate")
	for _, metric := range []string{"e2el", "ttft", "tpot", "itl"} {
		of := func(statistic string) amount { return stated(statistic + "_" + metric + "_ms") }
		run.summaries[metric] = summary{Mean: of("mean"), P50: of("median"), Stdev: of("std"), P90: of("p90"), P95: of("p95"), P99: of("p99")}
	}
	if n := len(run.TTFTs); err == nil && n > 0 && (len(run.OutputLens) != n || len(run.Gaps) != n || len(run.InputLens) != n || len(run.Errors) != n) {
		err = fmt.Errorf("the per-request lists of the result on line %d differ in length; give the file as the tool wrote it", d.line)
	}
	return run, err
}

func (r *vllmRun) level() *Level {
	level := &Level{
		Wall: r.Duration.value, Completed: r.Completed.value, InputTokens: r.InputTokens.value, OutputTokens: r.OutputTokens.value,
		Errors: new(r.Failed.or(max(r.Prompts.or(0)-r.Completed.or(0), 0))),
	}
	if len(r.TTFTs) > 0 {
		level.setRequests(r.requests(1))
		return level
	}
	perRequest := func(metric string) *stat.Distribution {
		stated := r.summaries[metric]
		stated.N = r.Completed
		return stated.latency(1e-3)
	}
	level.E2E, level.TTFT, level.TPOT = perRequest("e2el"), perRequest("ttft"), perRequest("tpot")
	level.ITL = r.summaries["itl"].latency(1e-3)
	if *level.Errors == 0 && len(r.Latencies) > 0 { // the list does not mark failures
		level.Raw.E2E = known(r.Latencies, 1)
		level.E2E = stat.Describe(level.Raw.E2E)
	}
	return level
}

func (r *vllmRun) requests(run int) (requests []timedRequest) {
	for i, ttft := range r.TTFTs {
		tokens, gaps := r.OutputLens[i].or(0), known(r.Gaps[i], 1)
		request := failedRequest(r.Errors[i])
		if r.Errors[i] == "" && tokens > 0 {
			request.row = Request{
				PromptTokens: r.InputLens[i].value, OutputTokens: &tokens, TTFTS: ttft.value, E2ES: sum(ttft.value, new(total(gaps))),
			}
			if len(gaps) == tokens && !strings.Contains(r.Backend, "chat") {
				gaps = gaps[:tokens-1] // llama.cpp closes with an event that has no token
			}
			if len(gaps) == tokens-1 {
				request.gaps, request.decode = gaps, new(total(gaps))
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

func total(values []float64) (all float64) {
	for _, value := range values {
		all += value
	}
	return all
}

// poolVLLM joins the repeats of one benchmark as the runs of a level.
func poolVLLM(runs []*vllmRun, side *Side) *Level {
	detailed := !slices.ContainsFunc(runs, func(r *vllmRun) bool { return len(r.TTFTs) == 0 })
	if !detailed {
		side.note("Without --save-detailed, times between tokens are those between events, which may hold no token or several.")
	}
	if len(runs) == 1 {
		return runs[0].level()
	}
	pooled := &Level{Wall: new(0.0), Completed: new(0), Errors: new(0), InputTokens: new(0), OutputTokens: new(0)}
	var e2e, ttft, tpot []*stat.Distribution
	var requests []timedRequest
	for i, run := range runs {
		level := run.level().derive()
		pooled.Wall, pooled.Completed, pooled.Errors = sum(pooled.Wall, level.Wall), sum(pooled.Completed, level.Completed), sum(pooled.Errors, level.Errors)
		pooled.InputTokens, pooled.OutputTokens = sum(pooled.InputTokens, level.InputTokens), sum(pooled.OutputTokens, level.OutputTokens)
		pooled.Runs.Throughput = appendKnown(pooled.Runs.Throughput, level.Throughput)
		e2e, ttft, tpot = append(e2e, level.E2E), append(ttft, level.TTFT), append(tpot, level.TPOT)
		requests = append(requests, run.requests(i+1)...)
	}
	pooled.E2E, pooled.Runs.E2E = poolMeans(e2e)
	pooled.TTFT, pooled.Runs.TTFT = poolMeans(ttft)
	pooled.TPOT, pooled.Runs.TPOT = poolMeans(tpot)
	if detailed {
		pooled.setRequests(requests)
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
