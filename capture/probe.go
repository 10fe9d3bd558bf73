package capture

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// With quantised activations or routed experts, a change in one bit grows into a difference of the same size,
// whatever the change. A server that gives the same bits at any batch size shows none of that between its runs.
// The rounding probe brings it out: the server scores its own answers again with more of them in the prompt, so that
// other kernels round them.
const (
	probedPrompts = 32
	probedTokens  = 32 // the fewest that are scored of an answer
	leastMove     = 8  // of the border between prefill and decode, in tokens
	// prefillTokens is the shortest prompt that is sure to take the prefill kernels: llama.cpp tiles its attention
	// from there on, and rounds a shorter prompt exactly as it does decoded tokens.
	prefillTokens = 64
)

// probeBorder is how many tokens of its answer the probe puts in a prompt of that length.
func probeBorder(promptTokens int) int { return max(leastMove, prefillTokens-promptTokens) }

// prober prepares a pass of the rounding probe. It returns nil if the server cannot give it.
func (s *side) prober(ctx context.Context, key record.PassKey) (answerFunc, error) {
	own, longer := &s.writer.Capture, key
	if longer.Run = 1; !s.canFollow(own) || key.Run > 1 && !s.has(longer) {
		return nil, nil
	}
	passes := []record.PassKey{s.firstAnswers(own, key)}
	if key.Run > 1 {
		passes = append(passes, longer)
	}
	scripts, err := s.readScripts(own, passes...)
	probed := s.probedRequests(slices.DeleteFunc(flatten(stagesOf(s.session.requests, key)),
		func(r *record.Request) bool { return scripts.of(r).promptTokens == 0 }))
	if err != nil || !s.takesIDsVerbatim(ctx, probed, scripts) {
		return nil, err
	}
	return func(ctx context.Context, request *record.Request) (*record.Response, time.Time) {
		sent, script, greedy := time.Now(), scripts.of(request), *request
		greedy.Sampling, greedy.ReuseCache = nil, false
		switch {
		case !slices.Contains(probed, request):
			return nil, sent
		case key.Run == 1:
			return s.lengthen(ctx, &greedy, script, request.Sampling != nil), sent
		}
		return s.follow(ctx, &greedy, script, probeBorder(script.promptTokens), rand.Text()), sent
	}, nil
}

// probedRequests picks the probe's requests, spread evenly over the distinct ones that bypass the prefix cache. In
// open-loop traffic cached ones count too, since all but the first request of a trace may share a prefix.
func (s *side) probedRequests(requests []*record.Request) []*record.Request {
	return spread(slices.DeleteFunc(distinct(requests), func(r *record.Request) bool {
		return !s.resumable(r) || r.ReuseCache && !s.session.workload.Supplement(r.Phase).OpenLoop()
	}), probedPrompts)
}

// lengthen gets a greedy answer that is long enough for the probe. It is nil if the first one will do.
func (s *side) lengthen(ctx context.Context, request *record.Request, first script, sampled bool) *record.Response {
	needed := probeBorder(first.promptTokens) + probedTokens
	if s.server.ContextLimit > 0 {
		needed = min(needed, s.roomFor(request, first)-first.promptTokens)
	}
	if needed <= request.MaxTokens && !sampled && (!request.MayEnd || needed <= len(first.ids)) {
		return nil
	}
	if request.MayEnd {
		prompt := s.alignedPrompt(ctx, request, first)
		if prompt == nil {
			return nil
		}
		request = new(resumed(request, prompt, needed)) // without what would end it early again
		request.MayEnd = false
	}
	request.MaxTokens = max(needed, request.MaxTokens)
	response := s.generate(ctx, request, rand.Text())
	if response != nil && response.Error != nil && response.Error.Kind == record.FailureContext {
		return nil // the server did not state its limit, and the workload itself fits
	}
	return response
}
