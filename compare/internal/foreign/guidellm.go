package foreign

import (
	"cmp"
	"fmt"

	"github.com/inferpair/inferpair/compare/result"
)

// guidellmVersion is the newest report version that is read.
const guidellmVersion = 2

type guidellmReport struct {
	Metadata   struct{ Version count }
	Benchmarks []guidellmBenchmark
}

type guidellmBenchmark struct {
	Config struct {
		Strategy struct {
			Type    string `json:"type_"`
			Streams count
			Rate    amount
		}
		Backend struct{ Model string }
	}
	Duration amount
	Warmup   amount `json:"warmup_duration"`
	Cooldown amount `json:"cooldown_duration"`
	Metrics  struct {
		Totals       struct{ Successful, Errored, Incomplete count } `json:"request_totals"`
		Concurrency  guidellmMetric                                  `json:"request_concurrency"`
		RequestRate  guidellmMetric                                  `json:"requests_per_second"`
		Throughput   guidellmMetric                                  `json:"output_tokens_per_second"`
		InputTokens  guidellmMetric                                  `json:"prompt_token_count"`
		OutputTokens guidellmMetric                                  `json:"output_token_count"`
		E2E          guidellmMetric                                  `json:"request_latency"`
		TTFT         guidellmMetric                                  `json:"time_to_first_token_ms"`
		TPOT         guidellmMetric                                  `json:"inter_token_latency_ms"`
	}
	Requests struct{ Successful, Errored []guidellmRequest }
}

type guidellmMetric struct{ Successful, Total guidellmSummary }

type guidellmSummary struct {
	Count          count
	Mean, Min, Max amount
	Stdev          amount `json:"std_dev"`
	Sum            amount `json:"total_sum"`
	Percentiles    struct{ P50, P90, P95, P99 amount }
}

type guidellmRequest struct {
	ID           string `json:"request_id"`
	InputTokens  count  `json:"prompt_tokens"`
	OutputTokens count  `json:"output_tokens"`
	E2E          amount `json:"request_latency"`
	TTFT         amount `json:"time_to_first_token_ms"`
	TokenGap     amount `json:"inter_token_latency_ms"` // (last token - first token) / (N - 1)
	Info         struct{ Error problem }
}

func isGuidellm(d *document) bool {
	return d.has("benchmarks") && d.mentions("metadata", `"guidellm_version"`) ||
		d.mentions("benchmarks", `"generative_benchmark"`)
}

func readGuidellm(d *document) (*parsedFile, error) {
	var in guidellmReport
	err := d.decode(&in)
	if version := in.Metadata.Version.or(0); version > guidellmVersion {
		return nil, fmt.Errorf("it is report version %d, and the newest that is read is %d; upgrade inferpair", version,
			guidellmVersion)
	}
	if err != nil {
		return nil, err
	}
	side := &fileSide{}
	side.note(`Time per output token is what guidellm calls "inter-token latency"; ` +
		`its own "time per output token" includes the first token and is not used.`)
	for i, benchmark := range in.Benchmarks {
		if benchmark.Config.Strategy.Type == "" {
			return nil, fmt.Errorf("benchmark %d has no config.strategy; run it again with a current guidellm", i+1)
		}
		model := benchmark.Config.Backend.Model
		if side.model = cmp.Or(side.model, model); model != "" && model != side.model {
			return nil, fmt.Errorf("benchmark %d has another config.backend.model; keep one model's in each file", i+1)
		}
		side.levels = append(side.levels, benchmark.level(side))
	}
	return oneSide(side), nil
}

func (b *guidellmBenchmark) level(side *fileSide) *loadLevel {
	metrics, totals := &b.Metrics, b.Metrics.Totals
	level := &loadLevel{
		completed: totals.Successful.value,
		Setting: result.Setting{
			Errors: totals.Errored.value, WallS: b.Duration.value,
			InputTokens:  rounded(metrics.InputTokens.Successful.Sum.value),
			OutputTokens: rounded(metrics.OutputTokens.Successful.Sum.value),
		},
	}
	switch strategy := b.Config.Strategy; strategy.Type {
	case "synchronous":
		level.concurrency = 1
	case "concurrent":
		level.concurrency = strategy.Streams.or(0)
	default:
		level.concurrency = max(count{rounded(metrics.Concurrency.Total.Max.value)}.or(1), 1)
		side.openLoop(level, strategy.Type, strategy.Rate.value)
	}

	if kept := len(b.Requests.Successful); kept > 0 && kept == totals.Successful.or(kept) {
		level.setRequests(b.requests())
		level.Errors = cmp.Or(totals.Errored.value, level.Errors)
	} else {
		level.E2ES = metrics.E2E.Successful.summary().latency(1)
		level.TTFTS = metrics.TTFT.Successful.summary().latency(1e-3)
		tpot := metrics.TPOT.Successful.summary()
		tpot.N = totals.Successful // guidellm counts its weights, the tokens
		level.TPOTS = tpot.latency(1e-3)
		side.note("The report does not keep every request, so its own statistics are shown: " +
			"percentiles are not interpolated, and time per output token is weighted by tokens.")
	}

	if totals.Incomplete.or(0) > 0 || cmp.Or(known([]amount{b.Warmup, b.Cooldown}, 1)...) > 0 {
		level.AggregateOutputTokensS = metrics.Throughput.Total.Mean.value
		level.CompletedRequestsS = metrics.RequestRate.Successful.Mean.value
		side.note("Where the measured time cuts through requests, throughput is guidellm's own, " +
			"which counts the tokens inside that time. Requests that it cancelled at the end count as neither " +
			"completed nor failed.")
	}
	return level.derive()
}

func (b *guidellmBenchmark) requests() (requests []timedRequest) {
	for _, r := range b.Requests.Successful {
		requests = append(requests, timedRequest{
			row: result.RequestRow{
				Request: r.ID, PromptTokens: r.InputTokens.value, OutputTokens: r.OutputTokens.value, E2ES: r.E2E.value,
				TTFTS: r.TTFT.times(1e-3),
			},
			decode: r.TokenGap.times(1e-3 * float64(r.OutputTokens.or(1)-1)),
		})
	}
	for _, r := range b.Requests.Errored {
		failed := failedRequest(r.Info.Error)
		failed.row.Request = r.ID
		requests = append(requests, failed)
	}
	return requests
}

func (s guidellmSummary) summary() summary {
	p := s.Percentiles
	return summary{N: s.Count, Mean: s.Mean, Min: s.Min, Max: s.Max, Stdev: s.Stdev, P50: p.P50, P90: p.P90, P95: p.P95,
		P99: p.P99}
}
