package foreign

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/timing"
	"github.com/inferpair/inferpair/compare/result"
)

// loadLevel is one phase at one load. Times are in seconds and rates per second.
type loadLevel struct {
	result.Setting // a reader fills in what its file has, and setting the rest
	phase          string
	concurrency    int
	openLoop       bool // requests came at a rate, which phase names; concurrency is the most that were, or could be, open

	completed  *int
	firstError string

	raw  samples // per request, where the file has them
	runs samples // per run, where the file has them
	// runsStandIn says that the runs were not measured, but made to have the mean and deviation that the file states.
	// They are for intervals only, and must not be shown.
	runsStandIn bool

	// For a tool that states its settings, nameLevels makes the phase from these.
	test          string
	settings      testSettings
	omitsDefaults bool
}

// samples are the values behind a level's figures.
type samples struct{ throughput, requestRate, e2e, ttft, tpot []float64 }

// byMetric copies the samples that are there.
func (s samples) byMetric() map[string][]float64 {
	metrics := map[string][]float64{}
	for metric, values := range map[string][]float64{
		result.MetricThroughput: s.throughput, result.MetricRequestRate: s.requestRate,
		result.MetricE2E: s.e2e, result.MetricTTFT: s.ttft, result.MetricTPOT: s.tpot,
	} {
		if len(values) > 0 {
			metrics[metric] = slices.Clone(values)
		}
	}
	return metrics
}

// units are only runs, since another tool's file knows nothing of server starts.
func (l *loadLevel) units() timing.Samples {
	all := timing.Samples{}
	for metric, values := range l.runs.byMetric() {
		all[metric] = timing.Sample{Units: values}
	}
	return all
}

// failureUnclassified is the kind of every failure in another tool's file.
const failureUnclassified record.FailureKind = "unclassified"

// setting completes what the file stated with what follows from it.
func (l *loadLevel) setting() *result.Setting {
	s := new(l.Setting)
	s.PerRun, s.Latencies = map[string][]float64{}, timing.PercentilesOf(l.raw.byMetric())
	if !l.runsStandIn {
		s.PerRun = l.runs.byMetric()
	}
	s.RunOutputTokensS = append([]float64{}, s.PerRun[result.MetricThroughput]...)
	s.WaveTokensS = timing.DescribeWaves(s.Waves)
	if s.Telemetry == nil {
		s.Telemetry = map[string]*result.Distribution{}
	}
	timing.EstimatePercentiles(s, nil, 0, false, nil) // no file has percentiles run by run, so these have no interval
	failed := stat.OrZero(l.Errors)
	if s.Requests = sum(l.completed, &failed); stat.OrZero(s.Requests) > 0 && l.Errors != nil {
		s.ErrorRate = new(float64(failed) / float64(*s.Requests))
	}
	if failed > 0 {
		s.Failures = []result.FailureRow{{Kind: failureUnclassified, Count: failed, Message: l.firstError}}
	}
	return s
}

// loadKey identifies the levels of two files that can be compared.
type loadKey struct {
	phase       string
	concurrency int
}

// load leaves out the concurrency of an open loop, since that depends on the server's speed.
func (l *loadLevel) load() loadKey {
	if l.openLoop {
		return loadKey{phase: l.phase}
	}
	return loadKey{l.phase, l.concurrency}
}

func (l *loadLevel) measured() bool {
	return l.AggregateOutputTokensS != nil || cmp.Or(l.E2ES, l.TTFTS, l.DecodeTokensS) != nil ||
		stat.OrZero(l.Errors) > 0
}

// openLoop marks a level whose requests arrived at a rate.
func (s *fileSide) openLoop(level *loadLevel, pattern string, rate *float64) {
	level.openLoop, level.phase = true, cmp.Or(pattern, "open-loop")
	if rate != nil {
		level.phase += "-" + strconv.FormatFloat(*rate, 'g', 4, 64) + "rps"
		s.note("Where requests came at a set rate, that rate and not the server bounds throughput, " +
			"and the concurrency shown is the most requests that were, or could be, open at once.")
	}
}

// timedRequest is a request with the times that its row does not show.
type timedRequest struct {
	row    result.RequestRow
	decode *float64  // first token to last; nil if the file tells only the end of the request
	gaps   []float64 // between one-token events
}

func failedRequest(message problem) timedRequest {
	return timedRequest{row: result.RequestRow{Error: cmp.Or(string(message), "the tool gave no reason")}}
}

// setRequests computes a level's counts and latencies from all of its requests.
func (l *loadLevel) setRequests(requests []timedRequest) {
	var decodes, gaps, rates, decodeRates []float64
	var inputs, outputs []*int
	l.raw, l.PerRequest, l.Errors = samples{}, nil, new(0)
	for i, request := range requests {
		row := request.row
		row.Request, row.Run = cmp.Or(row.Request, strconv.Itoa(i+1)), max(row.Run, 1)
		if row.Error != "" {
			*l.Errors++
			l.firstError = cmp.Or(l.firstError, row.Error)
			l.PerRequest = append(l.PerRequest, row)
			continue
		}
		timed := row.E2ES != nil && row.TTFTS != nil && *row.E2ES >= *row.TTFTS
		if timed && row.OutputTokens != nil && *row.OutputTokens > 1 {
			afterFirst, laterTokens := new(*row.E2ES-*row.TTFTS), new(*row.OutputTokens-1)
			decode := cmp.Or(request.decode, afterFirst)
			row.DecodeTokensS = ratio(laterTokens, decode)
			l.raw.tpot = stat.AppendKnown(l.raw.tpot, ratio(afterFirst, laterTokens))
			decodes = append(decodes, *decode)
		}
		l.raw.e2e, l.raw.ttft = stat.AppendKnown(l.raw.e2e, row.E2ES), stat.AppendKnown(l.raw.ttft, row.TTFTS)
		rates = stat.AppendKnown(rates, ratio(row.OutputTokens, row.E2ES))
		decodeRates, gaps = stat.AppendKnown(decodeRates, row.DecodeTokensS), append(gaps, request.gaps...)
		inputs, outputs = append(inputs, row.PromptTokens), append(outputs, row.OutputTokens)
		l.PerRequest = append(l.PerRequest, row)
	}
	l.completed = new(len(requests) - *l.Errors)
	l.InputTokens, l.OutputTokens = cmp.Or(sum(inputs...), l.InputTokens), cmp.Or(sum(outputs...), l.OutputTokens)
	l.E2ES, l.TTFTS, l.TPOTS = stat.Describe(l.raw.e2e), stat.Describe(l.raw.ttft), stat.Describe(l.raw.tpot)
	l.DecodeS, l.ITLS = stat.Describe(decodes), stat.Describe(gaps)
	l.OutputTokensS, l.DecodeTokensS = stat.Describe(rates), stat.Describe(decodeRates)
	l.TimeToTokenS = timing.TimesToToken(l.PerRequest)
}

// derive fills in the rates that follow from the level's totals, where the file gave none.
func (l *loadLevel) derive() *loadLevel {
	l.AggregateOutputTokensS = cmp.Or(l.AggregateOutputTokensS, ratio(l.OutputTokens, l.WallS))
	l.CompletedRequestsS = cmp.Or(l.CompletedRequestsS, ratio(l.completed, l.WallS))
	if l.TTFTS != nil {
		l.PrefillTokensS = cmp.Or(l.PrefillTokensS, ratio(ratio(l.InputTokens, l.completed), l.TTFTS.Mean))
	}
	if l.DecodeTokensS != nil && !l.openLoop {
		l.SummedDecodeTokensS = cmp.Or(l.SummedDecodeTokensS, amount{l.DecodeTokensS.Mean}.times(float64(l.concurrency)))
	}
	return l
}

// mostOpen is the most requests that had begun and not ended.
func mostOpen(starts, ends []float64) (most int) {
	slices.Sort(starts)
	slices.Sort(ends)
	for i, start := range starts {
		ended, _ := slices.BinarySearch(ends, start)
		most = max(most, i+1-ended)
	}
	return most
}
