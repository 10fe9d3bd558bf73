package capture

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// This file chooses the tokens that each record.Part is after. Sending a pass and pricing it both go by that.

const (
	// probedPrompts is how many answers the rounding probe takes, and probedTokens the fewest that it scores of each.
	probedPrompts, probedTokens = 32, 32
	// leastMoved is the fewest tokens that the probe moves from an answer into its prompt.
	leastMoved = 8
	// prefillTokens is the shortest prompt that is sure to take the prefill kernels: llama.cpp tiles its attention
	// from there on, and rounds a shorter prompt exactly as it does decoded tokens.
	prefillTokens = 64
	// longAnswer is the length from which the end of an answer is scored. Following reaches lesser depths by itself.
	longAnswer = 2 * probedTokens

	// twinPositions is how many one lead has in all. A prompt has twinTokens of them, or more if there are few prompts.
	twinPositions, twinTokens = 512, 16
	// twinsOfALook is how many a look sends of the usual length.
	twinsOfALook = record.TwinsPerLook * twinPositions / twinTokens
	// twinPlaces is how many places in an answer, from its start to its end, the spans take in turn.
	twinPlaces = 8
)

// span is the tokens of an answer that are scored or generated. Those before it go into the prompt.
type span struct{ from, to int }

// spans are by request id.
type spans map[string]span

// of keeps the requests that have a span.
func (s spans) of(requests []*record.Request) []*record.Request {
	return slices.DeleteFunc(requests, func(request *record.Request) bool {
		_, chosen := s[request.ID]
		return !chosen
	})
}

// sizer gives the tokens of a request's prompt and of its answer. Both are 0 for one that was not answered.
type sizer func(*record.Request) (prompt, answer int)

// asAsked is the sizer for answers that are still to come.
func asAsked(request *record.Request) (prompt, answer int) {
	return max(promptTokens(request), 1), request.MaxTokens
}

// spans are those of a pass, before any doubt or earlier pass is taken into account.
func (s *Side) spans(key record.PassKey, size sizer) spans {
	row, chosen := key.Row(), spans{}
	requests := slices.DeleteFunc(s.session.requestsOf(key), func(r *record.Request) bool { return !s.sends(key, r) })
	if s.session.workload.IsMixed(key.Phase) && row.Ask == record.Follow && !s.IsReference() &&
		(key.View != record.Followed || !s.session.stock.Server.Supports.ForcedDecoding) {
		return deepSpans(requests, row.Part, size)
	}
	switch row.Part {
	case record.Twins:
		return twinSpans(requests, row.Ask, size)
	case record.TooShort, record.AfterPrefill:
		requests = s.probed(requests, size)
	default:
	}
	for _, request := range requests {
		prompt, answer := size(request)
		switch moved := movedByProbe(prompt); row.Part {
		case record.Ends, record.UnreachedEnds:
			if answer >= longAnswer {
				chosen[request.ID] = span{answer - probedTokens, answer}
			}
		case record.TooShort:
			chosen[request.ID] = span{0, max(answer, moved+probedTokens)}
		case record.AfterPrefill:
			chosen[request.ID] = span{moved, max(answer, moved+probedTokens)}
		default:
			chosen[request.ID] = span{0, answer}
		}
	}
	return chosen
}

// sends says whether a view has a request at all. A picture cannot be sent as token ids. The mixed phase's long prompts
// are too costly to send again, and their short answers hardly part.
func (s *Side) sends(key record.PassKey, request *record.Request) bool {
	workload := &s.session.workload
	switch view := key.View; {
	case view == record.Timed || view == record.Untimed:
		return true
	case view == record.Probe && workload.NoiseOf(key.Phase) != key.Phase:
		return false
	case request.Media() > 0:
		stock := &s.session.stock.Server
		return view == record.Followed && stock.ForcesAnyPrompt() || view == record.Twin && stock.Supports.TokenIDs
	case !workload.IsMixed(key.Phase) || s.IsReference():
		return true
	case view == record.Scripted, view == record.Followed && s.session.stock.Server.Supports.ForcedDecoding:
		return request.Stage <= record.DeepStage
	}
	return key.Row().Ask == record.Follow && key.Row().Part != record.UnreachedEnds &&
		request.Stage == record.DeepStage && (!request.ReuseCache || key.Row().Part == record.Ends)
}

// deepSpans are those of the mixed phase's long answers, where the whole batch is not forced through them.
func deepSpans(requests []*record.Request, part record.Part, size sizer) spans {
	const sample = 16
	chosen, full := spans{}, math.MaxInt
	requests = slices.DeleteFunc(requests, func(request *record.Request) bool {
		_, answer := size(request)
		if answer > 0 {
			full = min(full, request.MaxTokens)
		}
		return answer == 0
	})
	tokens := min(max(twinTokens, twinPositions/max(len(requests), 1)), probedTokens)
	if part != record.Twins { // twins are there for the kernels of a full batch
		// Those with a cached prefix are the only long answers to long prompts.
		isCached := func(request *record.Request) bool { return request.ReuseCache }
		cached := spread(slices.DeleteFunc(slices.Clone(requests), func(r *record.Request) bool { return !isCached(r) }),
			sample/2)
		requests, tokens = append(spread(slices.DeleteFunc(requests, isCached), sample), cached...), probedTokens
	}
	for _, request := range requests {
		switch _, answer := size(request); {
		case part != record.Ends:
			chosen[request.ID] = span{0, min(tokens, answer)}
		case min(answer, full) >= longAnswer: // the last tokens for which the batch was still full
			chosen[request.ID] = span{min(answer, full) - tokens, min(answer, full)}
		}
	}
	return chosen
}

// movedByProbe is how many tokens of its answer the probe puts in a prompt of that length.
func movedByProbe(promptTokens int) int { return max(leastMoved, prefillTokens-promptTokens) }

// probed picks the probe's requests, spread evenly over the distinct ones that bypass the prefix cache. In open-loop
// traffic cached ones count too, since all but the first request of a trace may share a prefix.
func (s *Side) probed(requests []*record.Request, size sizer) []*record.Request {
	answered := slices.DeleteFunc(requests, func(r *record.Request) bool {
		prompt, _ := size(r)
		return prompt == 0
	})
	return spread(slices.DeleteFunc(distinct(answered), func(r *record.Request) bool {
		return !s.server.Resumable(r) || r.ReuseCache && !s.session.workload.Supplement(r.Phase).OpenLoop()
	}), probedPrompts)
}

// twinSpans spreads the positions of one lead evenly over a pass's distinct prompts, and over the length of their
// answers, so that they meet every context length that the workload does.
func twinSpans(requests []*record.Request, ask record.Ask, size sizer) spans {
	length := func(request *record.Request) int {
		_, answer := size(request)
		return answer
	}
	requests = slices.DeleteFunc(distinct(requests), func(request *record.Request) bool { return length(request) == 0 })
	positions := 0
	for _, request := range requests {
		positions += min(length(request), twinTokens)
	}
	// Lengths may come in turn, and even steps through the workload would then meet only some of them.
	longestFirst := slices.SortedStableFunc(slices.Values(requests),
		func(a, b *record.Request) int { return promptTokens(b) - promptTokens(a) })
	picked := spread(longestFirst, twinPositions*len(requests)/max(positions, 1))
	requests = slices.DeleteFunc(requests, func(request *record.Request) bool { return !slices.Contains(picked, request) })
	chosen := spans{}
	for i, request := range requests {
		tokens := min(length(request), max(twinTokens, twinPositions/len(requests)))
		from := (length(request) - tokens) * (i % twinPlaces) / (twinPlaces - 1)
		if chosen[request.ID] = (span{from, from + tokens}); ask == record.Score || request.Media() > 0 {
			// A prefill has to pass over the earlier tokens anyway, and a picture's answer can only be begun anew.
			chosen[request.ID] = span{0, from + tokens}
		}
	}
	return chosen
}
