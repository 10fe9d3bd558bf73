package compare

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// timedRun is a timed pass without its tokens.
type timedRun struct {
	sampledRun
	timings []timing  // in the workload's order
	gapsS   []float64 // between consecutive one-token events
}

// timing is what one response says of speed.
type timing struct {
	RequestRow
	request      *request
	failure      *record.Failure
	cachedTokens *int
	wave         int
	textHash     uint64
	sentS, endS  float64  // since the pass began
	decodeS      *float64 // first token to last
}

func (r *timedRun) add(request *request, response *record.Response, nthToken int) {
	t := timing{
		RequestRow: RequestRow{Request: request.ID, Run: r.pass.Run},
		request:    request, failure: response.Error, wave: response.Wave,
		sentS: response.SentS, endS: response.SentS + response.E2ES,
	}
	if response.Error != nil {
		t.Error = response.Error.Message
		r.timings = append(r.timings, t)
		return
	}
	t.PromptTokens, t.OutputTokens, t.cachedTokens = response.PromptTokens, response.OutputTokens, response.CachedTokens
	t.E2ES = new(response.E2ES)
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(response.Text)) // cannot fail
	t.textHash = hash.Sum64()
	if t.OutputTokens != nil && !r.pass.Cut {
		r.outputTokens += *t.OutputTokens
	}
	if arrivals := response.ArrivalsUS; len(arrivals) > 0 {
		t.TTFTS, t.decodeS = new(seconds(arrivals[0])), new(seconds(arrivals[len(arrivals)-1]-arrivals[0]))
		if t.OutputTokens != nil && *t.OutputTokens > 1 && *t.decodeS > 0 {
			t.DecodeTokensS = new(float64(*t.OutputTokens-1) / *t.decodeS)
		}
		r.addEvents(&t, response, nthToken)
	}
	r.timings = append(r.timings, t)
}

func (r *timedRun) addEvents(t *timing, response *record.Response, nthToken int) {
	arrivals := response.ArrivalsUS
	oneEach := t.OutputTokens != nil && *t.OutputTokens == len(arrivals)
	tokens, counted, previous := 0, true, 0
	for i, stated := range response.EventTokens {
		count := int(stated)
		if count == 0 && oneEach {
			count = 1
		}
		if count == 1 && previous == 1 {
			r.gapsS = append(r.gapsS, seconds(arrivals[i]-arrivals[i-1]))
		}
		counted = counted && count > 0
		if counted && tokens < nthToken && tokens+count >= nthToken {
			t.TimeToTokenS = map[string]float64{strconv.Itoa(nthToken): seconds(arrivals[i])}
		}
		tokens, previous = tokens+count, count
	}
}

func seconds(microseconds int64) float64 { return float64(microseconds) / 1e6 }

// peakConcurrency is the most requests that were generating at once. A server that queues takes
// any number of connections, so open requests count only where answers are too quick to tell.
func (r *timedRun) peakConcurrency() int {
	const measurableDecodeS = 0.02
	var open, generating [][2]float64
	var decodes []float64
	for _, t := range r.timings {
		open = append(open, [2]float64{t.sentS, t.endS})
		if t.TTFTS != nil {
			generating = append(generating, [2]float64{t.sentS + *t.TTFTS, t.endS})
			decodes = append(decodes, *t.decodeS)
		}
	}
	if decode := stat.Describe(decodes); decode != nil && *decode.P50 >= measurableDecodeS {
		return peakOverlap(generating)
	}
	return peakOverlap(open)
}

func peakOverlap(spans [][2]float64) (peak int) {
	type edge struct {
		at   float64
		step int
	}
	edges := make([]edge, 0, 2*len(spans))
	for _, span := range spans {
		edges = append(edges, edge{span[0], 1}, edge{span[1], -1})
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), a.step-b.step) })
	current := 0
	for _, edge := range edges {
		current += edge.step
		peak = max(peak, current)
	}
	return peak
}

// waves summarises the run's waves, if it has any.
func (r *timedRun) waves() (waves []Wave) {
	byWave := slices.Clone(r.timings)
	slices.SortStableFunc(byWave, func(a, b timing) int { return a.wave - b.wave })
	for len(byWave) > 0 && byWave[0].wave > 0 {
		number, wave := byWave[0].wave, Wave{StreamDecodeTokensS: []float64{}}
		began, ended := byWave[0].sentS, byWave[0].endS
		for ; len(byWave) > 0 && byWave[0].wave == number; byWave = byWave[1:] {
			t := byWave[0]
			began, ended = min(began, t.sentS), max(ended, t.endS)
			wave.StreamDecodeTokensS = appendMeasured(wave.StreamDecodeTokensS, t.DecodeTokensS)
			if t.failure != nil {
				wave.Errors++
			} else if t.OutputTokens == nil {
				return nil
			} else {
				wave.OutputTokens += *t.OutputTokens
			}
		}
		if wave.WallS = ended - began; wave.WallS > 0 {
			wave.OutputTokensS = float64(wave.OutputTokens) / wave.WallS
			waves = append(waves, wave)
		}
	}
	return waves
}

func appendMeasured(values []float64, value *float64) []float64 {
	if value == nil {
		return values
	}
	return append(values, *value)
}

func requestRows(runs []*timedRun) (rows []RequestRow) {
	for _, run := range runs {
		for _, t := range run.timings {
			rows = append(rows, t.RequestRow)
		}
	}
	return rows
}

// wholeRuns leaves out the runs that a crash cut short.
func wholeRuns(runs []*timedRun) []*timedRun {
	return slices.DeleteFunc(slices.Clone(runs), func(run *timedRun) bool { return run.pass.Cut })
}

func sampledRuns(runs []*timedRun) (sampled []sampledRun) {
	for _, run := range wholeRuns(runs) {
		sampled = append(sampled, run.sampledRun)
	}
	return sampled
}
