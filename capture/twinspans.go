package capture

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// This file chooses which tokens of which answers get twins.

const (
	// twinPositions is how many one lead has in all. A prompt has twinTokens of them, or more if there are few prompts.
	twinPositions, twinTokens = 512, 16
	// twinsOfALook is how many a look sends of the usual length.
	twinsOfALook = record.TwinsPerLook * twinPositions / twinTokens
	// twinPlaces is how many places in an answer, from its start to its end, the spans take in turn.
	twinPlaces = 8
)

// span is the tokens of an answer that a twin scores. Those before it go into the prompt.
type span struct{ from, to int }

// spans are by request id.
type spans map[string]span

// usualSpans spreads the positions of one lead evenly over a pass's distinct prompts, and over the length of their
// answers, so that they meet every context length that the workload does.
func (s *session) usualSpans(key record.PassKey, length func(*record.Request) int) spans {
	requests := slices.DeleteFunc(distinct(flatten(stagesOf(s.requests, key))),
		func(request *record.Request) bool { return length(request) == 0 })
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
		if chosen[request.ID] = (span{from, from + tokens}); key.View == record.TwinScored {
			chosen[request.ID] = span{0, from + tokens} // the prefill that has to pass over them scores them for nothing
		}
	}
	return chosen
}

// spansOf are those of a pass. Only stock's first pass of a look chooses them, and the others take what it got.
func (s *side) spansOf(key record.PassKey, answers scripts) (spans, error) {
	session, model := s.session, key
	if s.isTeacher() {
		model = firstOfLook(key)
	}
	length := func(request *record.Request) int { return len(answers.of(request).ids) }
	switch pass, taken := session.teacher.Pass(model), (spans{}); {
	case pass != nil && !pass.Cut:
		return taken, session.teacher.EachResponse(pass, func(response *record.Response) error {
			taken[response.Request] = span{response.Border, response.Border + response.Aligned}
			return nil
		})
	case !s.isTeacher():
		return nil, nil
	case key.Run == 1:
		return session.usualSpans(key, length), nil
	}
	return session.spansInDoubt(key, length)
}

// spansInDoubt chooses for a further look: the whole of a few answers that stand out, and the usual spans if they are
// wanted again, as far as the plan's extra prompts go.
func (s *session) spansInDoubt(key record.PassKey, length func(*record.Request) int) (spans, error) {
	const mostWhole = 8 // a patch with more odd answers than this is judged by their rate
	doubts, err := s.doubtsOn(key)
	asked := func(id string) bool {
		return slices.ContainsFunc(doubts, func(doubt record.Doubt) bool { return doubt.Request == id })
	}
	earlierLooks := (key.Run-1)/record.TwinsPerLook - 1
	most := (s.plan.ExtraPrompts - earlierLooks*twinsOfALook) / record.TwinsPerLook
	requests, usual, chosen := flatten(stagesOf(s.requests, key)), s.usualSpans(key, length), spans{}
	for _, request := range requests {
		if asked(request.ID) && len(chosen) < min(most, mostWhole) {
			chosen[request.ID] = span{0, length(request)}
		}
	}
	for _, request := range requests {
		if again := usual[request.ID]; asked("") && len(chosen) < most && again.to > chosen[request.ID].to {
			chosen[request.ID] = again
		}
	}
	return chosen, err
}
