package capture

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
)

// This file tries stock, to find how large a mixed phase it can take. Sizes go in halves, so that two captures of one
// server usually get the same.

const (
	// decodeTime and prefillTime are what one pass of the phase may take.
	decodeTime, prefillTime = 25 * time.Second, 35 * time.Second
	// mostHalvings leaves a phase that can still show a fault, however slow the server.
	mostHalvings = 3
	// leastRoom is the fewest tokens for each request of a batch with which there is a phase at all.
	leastRoom = 64
)

// halved is the largest of a size and its halves of which so many units fit in a time.
func halved(size int, unit, within time.Duration) int {
	for range mostHalvings {
		if time.Duration(size)*unit > within {
			size /= 2
		}
	}
	return size
}

// measure fills in what the reach takes a server for, and lowers its limits to what that turns out to hold.
func (s *Side) measure(ctx context.Context, reach workload.Reach, tokenize workload.Tokenizer) workload.Reach {
	s.activity("finding how large a batch it can take")
	s.measureDecoding(ctx, &reach)
	s.measurePrefill(ctx, &reach, tokenize)
	for ctx.Err() == nil && reach.Room >= leastRoom && (tokenize == nil || s.server.Info.ContextLimit == 0) {
		alone, _ := workload.Longest(reach.Fit(), reach.Level)
		if s.holds(ctx, alone+min(alone/4, templateTokens/2), tokenize) {
			break
		}
		reach.Context = alone * 3 / 4
		reach.Room = reach.Context
	}
	// Its slots may share one context, and nothing that it says tells.
	_, batched := workload.Longest(reach.Fit(), reach.Level)
	if s.server.FailsWhenFull() && batched*reach.Level > reach.Context && reach.Room >= leastRoom {
		// This is long enough for the first to be decoding still when the last has been read.
		const answer = 32
		request, _ := workload.Passage(0, batched-answer, tokenize) // an empty prompt fails too
		request.MaxTokens = answer
		if s.sendTogether(ctx, slices.Repeat([]record.Request{request}, reach.Level), "") == nil {
			reach.Level = min(reach.Level, reach.Context/leastRoom)
			reach.Room = reach.Context / max(reach.Level, 1)
		}
	}
	// A slot keeps its last prompt, and long ones in a shared context would slow stock's timed runs and not the patch's.
	s.sendTogether(ctx, batch(reach.Level, 2), "")
	return reach
}

// batch is so many requests with short prompts that differ.
func batch(level, tokens int) []record.Request {
	requests := make([]record.Request, level)
	for i := range requests {
		requests[i] = record.Request{ID: "batch", Prompt: fmt.Sprint(i+1, ". The"), MaxTokens: tokens}
	}
	return requests
}

// measureDecoding raises the batch for as long as the server takes it, and that leaves time for answers of some depth.
func (s *Side) measureDecoding(ctx context.Context, reach *workload.Reach) {
	const tokens, factor, leastSteps = 8, 4, workload.MostSteps / 4
	most := reach.Level
	for level := min(factor, most); ; level = min(level*factor, most) {
		step, answers := s.timeOf(ctx, batch(level, tokens), decodeTime*tokens/workload.MostSteps)
		step /= tokens
		if slots := s.slotsShown(ctx, answers, 3*tokens); slots > 0 {
			step, level, most = step*time.Duration(slots)/time.Duration(level), slots, slots
		} else if level > factor && (answers == nil || leastSteps*step > decodeTime) {
			reach.Shrunk = answers != nil
			return
		}
		if reach.Level, reach.Steps = level, halved(workload.MostSteps, step, decodeTime); level == most {
			return
		}
	}
}

// slotsShown is how many requests the server decodes at once, if a batch's answers show that the others had to queue.
// Requests that only arrive one by one overlap more when they have more tokens, and those that queue hardly do.
func (s *Side) slotsShown(ctx context.Context, answers []record.Response, moreTokens int) int {
	first := mostAtOnce(answers)
	if s.server.Info.Slots > 0 || first == 0 || first >= len(answers)*3/4 {
		return 0
	}
	if again := mostAtOnce(s.sendTogether(ctx, batch(len(answers), moreTokens), "")); again > 0 && again <= first*5/4 {
		return max(first, again)
	}
	return 0
}

// mostAtOnce is how many answers were being decoded together. It is 0 if some came too fast for that to show.
func mostAtOnce(answers []record.Response) (most int) {
	const measurableUS = 20_000
	at := func(answer record.Response, event int) float64 {
		return answer.SentS + float64(answer.ArrivalsUS[event])/1e6
	}
	for _, answer := range answers {
		if last := len(answer.ArrivalsUS) - 1; last < 1 || answer.ArrivalsUS[last]-answer.ArrivalsUS[0] < measurableUS {
			return 0
		}
	}
	for _, answer := range answers {
		// In the middle of an answer, none that shared its steps is just beginning or ending.
		middle, open := at(answer, len(answer.ArrivalsUS)/2), 0
		for _, other := range answers {
			if at(other, 0) <= middle && middle <= at(other, len(other.ArrivalsUS)-1) {
				open++
			}
		}
		most = max(most, open)
	}
	return most
}

// measurePrefill times a prompt that is long enough to tell, and sends it again to see what the cache saves.
func (s *Side) measurePrefill(ctx context.Context, reach *workload.Reach, tokenize workload.Tokenizer) {
	const telling, longest, factor, together = 250 * time.Millisecond, 4096, 4, 4
	var request record.Request
	var cold time.Duration
	tokens := 0
	for next := min(longest/factor/factor, reach.Context/2); next > tokens && cold < telling; {
		longer, _ := workload.Passage(next, next, tokenize) // an empty prompt is not answered
		longer.MaxTokens = 1
		took, answers := s.timeOf(ctx, []record.Request{longer}, prefillTime*time.Duration(next)/workload.MostPrefill)
		if answers == nil {
			break
		}
		request, tokens, cold, next = longer, next, took, min(next*factor, longest, reach.Context/2)
	}
	if tokens == 0 {
		return
	}
	reach.Prefill = halved(workload.MostPrefill, cold/time.Duration(tokens), prefillTime)
	nonce := rand.Text()
	request.CacheGroup = request.ID
	s.server.SendAside(ctx, request, 0, nonce)
	request.ReuseCache = true
	allHit := func(count int) bool {
		before, began := s.counters(ctx), time.Now()
		responses := s.sendTogether(ctx, slices.Repeat([]record.Request{request}, count), nonce)
		took, cached, counted := time.Since(began), 0, false
		for _, response := range responses {
			if response.CachedTokens != nil {
				cached, counted = cached+*response.CachedTokens, true
			}
		}
		if hits := int(growth(before, s.counters(ctx))[record.CounterCacheHits]); hits > 0 {
			cached, counted = max(cached, hits), true
		}
		if !counted {
			return responses != nil && took < cold/2
		}
		return cached > count*promptTokens(&request)*4/5
	}
	reach.Caches = allHit(1)
	reach.Shares = reach.Caches && allHit(together)
}

// timeOf takes some requests again if they were slower than was hoped, since a server's first of a shape may wait for a
// kernel to be compiled.
func (s *Side) timeOf(
	ctx context.Context, requests []record.Request, hoped time.Duration,
) (_ time.Duration, answers []record.Response) {
	var times []time.Duration
	for len(times) == 0 || len(times) == 1 && times[0] > hoped && answers != nil {
		began := time.Now()
		answers = s.sendTogether(ctx, requests, "")
		times = append(times, time.Since(began))
	}
	return slices.Min(times), answers
}

// sendTogether is nil if any request fails. What a model happens to write is no failure of the server's.
func (s *Side) sendTogether(ctx context.Context, requests []record.Request, nonce string) []record.Response {
	responses := make([]record.Response, len(requests))
	var group sync.WaitGroup
	began := time.Now()
	for i, request := range requests {
		group.Go(func() {
			s.server.Count()
			call := s.server.Call(&request, s.server.Workload.TopLogprobs, cmp.Or(nonce, rand.Text()))
			response, sent := s.server.Stream(ctx, call, nil)
			response.SentS = sent.Sub(began).Seconds()
			responses[i] = response
		})
	}
	group.Wait()
	refused := func(r record.Response) bool { return r.Error != nil && !r.Error.CausedByOutput() }
	if slices.ContainsFunc(responses, refused) {
		return nil
	}
	return responses
}

// holds says that the server reads the whole of a generated prompt of so many tokens.
func (s *Side) holds(ctx context.Context, tokens int, tokenize workload.Tokenizer) bool {
	request, _ := workload.Passage(0, tokens, tokenize) // an empty prompt is not answered
	if request.MaxTokens = 1; tokenize != nil {
		return s.sendTogether(ctx, []record.Request{request}, "") != nil
	}
	_, err := s.server.CountWhole(ctx, s.server.Call(&request, 0, rand.Text()))
	return err == nil || errors.Is(err, server.ErrNoCount)
}
