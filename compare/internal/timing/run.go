// Package timing measures latency and throughput from the responses of timed passes, and compares them between sides.
package timing

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/resources"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// timedRun is a timed pass without its tokens.
type timedRun struct {
	pass         *record.Pass
	outputTokens int // of the answers that have a count

	sensors resources.Run // set when its cell is measured

	nthToken int
	answers  []timedAnswer
	// gapsUS are between consecutive one-token events. There is one for nearly every token, so they are varints.
	gapsUS []byte
	gaps   int
}

// timedAnswer is what one response says of speed.
type timedAnswer struct {
	result.RequestRow
	failure *record.Failure

	request      *source.Request
	depthsS      []float32 // from sending to each token whose number is a power of two
	cachedTokens *int
	likelyCached *int // by the server's counter, where the answer does not say
	wave, round  int
	textHash     uint64
	sentS, endS  float64  // since the pass began
	decodeS      *float64 // first token to last
	longestGapS  *float64 // between two events, however many tokens they carried
	events       int
	lateS        *float64 // in an open loop
	draft        *record.Draft

	reasoned        bool
	reasoningTokens *int     // 0 without reasoning
	visibleS        *float64 // to the first token that is not reasoning
}

// add takes in one response.
func (r *timedRun) add(request *source.Request, response *record.Response) {
	response = fromWhenDue(response)
	answer := timedAnswer{
		RequestRow: result.RequestRow{Request: request.ID, Run: r.pass.Run}, failure: response.Error, lateS: response.LateS,
		request: request, wave: response.Wave, round: response.Round,
		sentS: response.SentS, endS: response.SentS + response.E2ES,
	}
	if response.Error != nil {
		answer.Error = response.Error.Message
	} else {
		r.measure(&answer, response)
	}
	r.answers = append(r.answers, answer)
}

// inOrder are in the workload's order, so that no sum depends on the order in which they were stored.
func (r *timedRun) inOrder() []timedAnswer {
	slices.SortFunc(r.answers, byRequest)
	return r.answers
}

func byRequest(a, b timedAnswer) int { return a.request.Index - b.request.Index }

func (r *timedRun) measure(a *timedAnswer, response *record.Response) {
	a.PromptTokens, a.OutputTokens, a.cachedTokens = response.PromptTokens, response.OutputTokens, response.CachedTokens
	a.E2ES = new(response.E2ES)
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(response.Text)) // cannot fail
	a.textHash = hash.Sum64()
	r.outputTokens += stat.OrZero(a.OutputTokens)
	parts := response.Divided()
	a.draft, a.reasoned, a.reasoningTokens = response.Draft, parts.Reasoning != "", parts.ReasoningTokens
	if !a.reasoned {
		a.reasoningTokens = new(0)
	}
	arrivals := response.ArrivalsUS
	if len(arrivals) == 0 {
		return
	}
	if !a.reasoned {
		a.visibleS = new(seconds(arrivals[0]))
	} else if parts.VisibleUS != nil {
		a.visibleS = new(seconds(*parts.VisibleUS))
	}
	a.TTFTS, a.decodeS = new(seconds(arrivals[0])), new(seconds(arrivals[len(arrivals)-1]-arrivals[0]))
	if a.OutputTokens != nil && *a.OutputTokens > 1 && *a.decodeS > 0 {
		a.DecodeTokensS = new(float64(*a.OutputTokens-1) / *a.decodeS)
	}
	if a.events = len(arrivals); a.events > 1 {
		var longest int64
		for i, arrival := range arrivals[1:] {
			longest = max(longest, arrival-arrivals[i])
		}
		a.longestGapS = new(seconds(longest))
	}
	r.measureEvents(a, response)
}

// measureEvents takes the gaps between tokens and the time to the nth, as far as it is known how many tokens
// each event carried.
func (r *timedRun) measureEvents(a *timedAnswer, response *record.Response) {
	arrivals := response.ArrivalsUS
	oneEach := a.OutputTokens != nil && *a.OutputTokens == len(arrivals)
	tokens, least, counted, previous := 0, 0, true, 0
	for i, stated := range response.EventTokens {
		count := int(stated)
		if count == 0 && oneEach {
			count = 1
		}
		if count == 1 && previous == 1 {
			r.gapsUS, r.gaps = binary.AppendVarint(r.gapsUS, arrivals[i]-arrivals[i-1]), r.gaps+1
		}
		for least += max(count, 1); least >= 1<<len(a.depthsS); {
			a.depthsS = append(a.depthsS, float32(seconds(arrivals[i])))
		}
		counted = counted && count > 0
		if counted && tokens < r.nthToken && tokens+count >= r.nthToken {
			a.TimeToTokenS = map[string]float64{strconv.Itoa(r.nthToken): seconds(arrivals[i])}
		}
		tokens, previous = tokens+count, count
	}
}

func (r *timedRun) appendGapsS(gapsS []float64) []float64 {
	gapsS = slices.Grow(gapsS, r.gaps)
	for rest := r.gapsUS; len(rest) > 0; {
		gap, width := binary.Varint(rest)
		gapsS, rest = append(gapsS, seconds(gap)), rest[width:]
	}
	return gapsS
}

func seconds(microseconds int64) float64 { return float64(microseconds) / 1e6 }

// fromWhenDue counts a response's times from when it should have been sent. Otherwise a client that is held up would
// hide the very delay that its users would see.
func fromWhenDue(response *record.Response) *record.Response {
	if response.LateS == nil {
		return response
	}
	shifted, late := *response, int64(*response.LateS*1e6)
	shifted.SentS, shifted.E2ES = response.SentS-*response.LateS, response.E2ES+*response.LateS
	shifted.ArrivalsUS = slices.Clone(response.ArrivalsUS)
	for i := range shifted.ArrivalsUS {
		shifted.ArrivalsUS[i] += late
	}
	if parts := response.Parts; parts != nil && parts.VisibleUS != nil {
		shifted.Parts = new(*parts)
		shifted.Parts.VisibleUS = new(*parts.VisibleUS + late)
	}
	return &shifted
}

// quarters cuts a run into four by when its requests were due. A quarter shares the run's pass, wall time included.
func (r *timedRun) quarters() (quarters [4]*timedRun) {
	byTime := slices.Clone(r.inOrder())
	slices.SortStableFunc(byTime, func(a, b timedAnswer) int { return cmp.Compare(a.sentS, b.sentS) })
	for i := range quarters {
		quarters[i] = &timedRun{pass: r.pass, answers: byTime[i*len(byTime)/4 : (i+1)*len(byTime)/4]}
	}
	return quarters
}
