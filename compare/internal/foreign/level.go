package foreign

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/timing"
)

// Level is one phase at one load. Times are in seconds and rates per second.
type Level struct {
	Phase       string
	Concurrency int
	OpenLoop    bool // requests came at a rate, which Phase names; Concurrency is the most that were, or could be, open

	Completed, Errors                       *int
	FirstError                              string
	InputTokens, OutputTokens, CachedTokens *int

	Wall, Throughput, RequestRate *float64
	PrefillRate, SummedDecodeRate *float64

	E2E, TTFT, Decode, TPOT, ITL *stat.Distribution
	OutputRate, DecodeRate       *stat.Distribution
	DistinctOutputs              *stat.Distribution
	TimeToToken                  map[string]*stat.Distribution

	Raw      Samples // per request, where the file has them
	Runs     Samples // per run, where the file has them
	Requests []Request
	Waves    []Wave
	// RunsStandIn says that Runs were not measured, but made to have the mean and deviation that the file states.
	// They are for intervals only, and must not be shown.
	RunsStandIn bool

	Resources

	// For a tool that states its settings, NameLevels makes Phase from these.
	test          string
	settings      Settings
	omitsDefaults bool
}

// Samples are the values behind a level's figures.
type Samples struct{ Throughput, RequestRate, E2E, TTFT, TPOT []float64 }

// Resources is what a tool sampled of memory, energy and sensors.
type Resources struct {
	VRAMBytes, ProcessVRAMBytes, HostMemoryBytes *float64 // peaks
	EnergyJPerOutputToken                        *float64
	TelemetrySamples                             int
	Telemetry                                    map[string]*stat.Distribution
}

// Request is what is shown of one request.
type Request = timing.Row

// Wave has the fields of compare.Wave.
type Wave struct {
	WallS               float64
	OutputTokens        int
	OutputTokensS       float64
	StreamDecodeTokensS []float64
	Errors              int
}

// Load identifies the levels of two files that can be compared.
type Load struct {
	phase       string
	concurrency int
}

// Load leaves out the concurrency of an open loop, since that depends on the server's speed.
func (l *Level) Load() Load {
	if l.OpenLoop {
		return Load{phase: l.Phase}
	}
	return Load{l.Phase, l.Concurrency}
}

func (l *Level) measured() bool {
	return l.Throughput != nil || cmp.Or(l.E2E, l.TTFT, l.DecodeRate) != nil || l.Errors != nil && *l.Errors > 0
}

// openLoop marks a level whose requests arrived at a rate.
func (s *Side) openLoop(level *Level, pattern string, rate *float64) {
	level.OpenLoop, level.Phase = true, cmp.Or(pattern, "open-loop")
	if rate != nil {
		level.Phase += "-" + strconv.FormatFloat(*rate, 'g', 4, 64) + "rps"
		s.note("Where requests came at a set rate, that rate and not the server bounds throughput, " +
			"and the concurrency shown is the most requests that were, or could be, open at once.")
	}
}

// timedRequest is a request with the times that its row does not show.
type timedRequest struct {
	row    Request
	decode *float64  // first token to last; nil if the file tells only the end of the request
	gaps   []float64 // between one-token events
}

func failedRequest(message problem) timedRequest {
	return timedRequest{row: Request{Error: cmp.Or(string(message), "the tool gave no reason")}}
}

// setRequests computes a level's counts and latencies from all of its requests.
func (l *Level) setRequests(requests []timedRequest) {
	var decodes, gaps, rates, decodeRates []float64
	var inputs, outputs []*int
	toToken := map[string][]float64{}
	l.Raw, l.Requests, l.Errors = Samples{}, nil, new(0)
	for i, request := range requests {
		row := request.row
		row.Request, row.Run = cmp.Or(row.Request, strconv.Itoa(i+1)), max(row.Run, 1)
		if row.Error != "" {
			*l.Errors++
			l.FirstError = cmp.Or(l.FirstError, row.Error)
			l.Requests = append(l.Requests, row)
			continue
		}
		timed := row.E2ES != nil && row.TTFTS != nil && *row.E2ES >= *row.TTFTS
		if timed && row.OutputTokens != nil && *row.OutputTokens > 1 {
			afterFirst, laterTokens := new(*row.E2ES-*row.TTFTS), new(*row.OutputTokens-1)
			decode := cmp.Or(request.decode, afterFirst)
			row.DecodeTokensS = ratio(laterTokens, decode)
			l.Raw.TPOT = appendKnown(l.Raw.TPOT, ratio(afterFirst, laterTokens))
			decodes = append(decodes, *decode)
		}
		l.Raw.E2E, l.Raw.TTFT = appendKnown(l.Raw.E2E, row.E2ES), appendKnown(l.Raw.TTFT, row.TTFTS)
		rates = appendKnown(rates, ratio(row.OutputTokens, row.E2ES))
		decodeRates, gaps = appendKnown(decodeRates, row.DecodeTokensS), append(gaps, request.gaps...)
		inputs, outputs = append(inputs, row.PromptTokens), append(outputs, row.OutputTokens)
		for nth, at := range row.TimeToTokenS {
			toToken[nth] = append(toToken[nth], at)
		}
		l.Requests = append(l.Requests, row)
	}
	l.Completed = new(len(requests) - *l.Errors)
	l.InputTokens, l.OutputTokens = cmp.Or(sum(inputs...), l.InputTokens), cmp.Or(sum(outputs...), l.OutputTokens)
	l.E2E, l.TTFT, l.TPOT = stat.Describe(l.Raw.E2E), stat.Describe(l.Raw.TTFT), stat.Describe(l.Raw.TPOT)
	l.Decode, l.ITL = stat.Describe(decodes), stat.Describe(gaps)
	l.OutputRate, l.DecodeRate = stat.Describe(rates), stat.Describe(decodeRates)
	l.TimeToToken = map[string]*stat.Distribution{}
	for nth, times := range toToken {
		l.TimeToToken[nth] = stat.Describe(times)
	}
}

// derive fills in the rates that follow from the level's totals, where the file gave none.
func (l *Level) derive() *Level {
	l.Throughput = cmp.Or(l.Throughput, ratio(l.OutputTokens, l.Wall))
	l.RequestRate = cmp.Or(l.RequestRate, ratio(l.Completed, l.Wall))
	if l.TTFT != nil {
		l.PrefillRate = cmp.Or(l.PrefillRate, ratio(ratio(l.InputTokens, l.Completed), l.TTFT.Mean))
	}
	if l.DecodeRate != nil && !l.OpenLoop {
		l.SummedDecodeRate = cmp.Or(l.SummedDecodeRate, amount{l.DecodeRate.Mean}.times(float64(l.Concurrency)))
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
