package capture

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
)

// A server limits a prompt and its answer together, and may limit the prompt alone. This file keeps requests within
// both limits, and finds those that cannot be before any time is spent.

const (
	// unknownContext is what the suites assume of a server that does not state its limit.
	unknownContext = 2048
	// smallestContext is what any server is trusted to hold.
	smallestContext = 512
	// templateTokens is room for what a chat template adds to a prompt.
	templateTokens = 256
	// mediaTokens is about what a picture adds. Models differ tenfold.
	mediaTokens = 768
)

// maxContext bounds the suites' contexts by the smallest of the plan's and the servers' limits.
func maxContext(source workload.Source, servers []record.Server) int {
	smallest := cmp.Or(source.MaxContext, math.MaxInt)
	for _, info := range servers {
		if info.ContextLimit > 1 {
			smallest = min(smallest, info.ContextLimit-1) // llama.cpp ends a request that would fill its context
		}
		if longest := info.PromptLimit; longest > 0 {
			// The thorough suite keeps at least this much of its context for the answer and a margin.
			smallest = min(smallest, longest+min(source.MaxTokens, longest/4)+2)
		}
	}
	if smallest == math.MaxInt {
		return unknownContext + source.MaxTokens
	}
	return smallest
}

// checkLengths finds a request that does not fit the server. Where the limit is not stated or the tokens cannot be
// counted, it sends the longest such request once.
func (s *Side) checkLengths(ctx context.Context) error {
	limit := s.server.Info.ContextLimit
	var unproven []*record.Request
	for i := range s.session.requests {
		request := &s.session.requests[i]
		if s.session.workload.Fitted(request.Phase) {
			continue
		}
		bytes := len(request.Text()) + len(request.Extra) + mediaTokens*request.Media()
		most := cmp.Or(len(request.PromptIDs), bytes+templateTokens) // no token is shorter than a byte
		if most <= s.server.Info.LongestPrompt() && most+request.MaxTokens <= cmp.Or(limit, smallestContext) {
			continue
		}
		var tokens int
		if limit > 0 {
			tokens = len(s.server.PromptIDs(ctx, request))
		}
		switch {
		case limit > 0 && tokens+request.MaxTokens > limit:
			return s.overContext(request, tokens)
		case tokens > s.server.Info.LongestPrompt():
			return s.tooLong(request, fmt.Sprintf("longest prompt of %d tokens: it has %d",
				s.server.Info.LongestPrompt(), tokens))
		case tokens == 0:
			unproven = append(unproven, request)
		}
	}
	if len(unproven) == 0 || s.session.Plan.Brief {
		return nil
	}
	if err := s.tryLongest(ctx, unproven); err != nil {
		return err
	}
	return s.findCut(ctx, unproven)
}

// findCut looks for a prompt that the server shortens without saying so. Both sides would then agree on another
// prompt than the one that was meant. Token ids need no search, since every answer's count is checked against them.
func (s *Side) findCut(ctx context.Context, requests []*record.Request) error {
	// Most servers refuse what is too long, so they are spared all but the likeliest to be cut.
	const mostTried = 4
	requests = slices.DeleteFunc(requests, func(r *record.Request) bool {
		return len(r.PromptIDs) > 0 || r.Repeats != ""
	})
	slices.SortStableFunc(requests, func(a, b *record.Request) int { return promptTokens(b) - promptTokens(a) })
	cuts, limit := s.server.CutsPrompts(), s.server.Info.ContextLimit
	if !cuts {
		requests = requests[:min(len(requests), mostTried)]
	}
	for _, request := range requests {
		s.activity("checking that long prompts are read whole")
		tokens, err := s.server.CountWhole(ctx, s.server.Call(request, 0, rand.Text()))
		failure, _ := errors.AsType[*record.Failure](err)
		switch {
		case errors.Is(err, server.ErrCut):
			return s.tooLong(request, "context: the server cuts it without an error, so only a part would be tested")
		case failure.RefusedForLength(): // so it does not cut
		case err != nil:
			s.session.warn("could not check that the %s server reads long prompts whole: %v",
				s.Label(), err)
		case cuts && limit > 0 && tokens+request.MaxTokens > limit: // it would cut the prompt while answering
			return s.overContext(request, tokens)
		}
	}
	return ctx.Err()
}

// tryLongest returns only a refusal for length. Any other failure is kept for the first pass, as one in a warm-up is.
func (s *Side) tryLongest(ctx context.Context, requests []*record.Request) error {
	size := func(r *record.Request) int { return promptTokens(r) + r.MaxTokens }
	longest := slices.MaxFunc(requests, func(a, b *record.Request) int { return size(a) - size(b) })
	failure := s.sendUnrecorded(ctx, longest, record.PassKey{View: record.Timed, Phase: longest.Phase})
	if s.cannotFit(failure) {
		return s.refusal(longest.ID, failure)
	}
	return nil
}

// cannotFit reports whether a failure means that the workload is too long for the server. A patched server that runs
// out of room while working on what stock answered may be leaking its cache, which is for the verdict to judge.
func (s *Side) cannotFit(failure *record.Failure) bool {
	return failure.RefusedForLength() || failure != nil && failure.Kind == record.FailureContext && s.IsStock()
}

func (s *Side) refusal(request string, failure *record.Failure) error {
	return fmt.Errorf("request %q does not fit the %s server's context: %w", request, s.Label(), failure)
}

func (s *Side) overContext(request *record.Request, promptTokens int) error {
	return s.tooLong(request, fmt.Sprintf("context of %d tokens: it has %d prompt tokens and asks for %d more",
		s.server.Info.ContextLimit, promptTokens, request.MaxTokens))
}

// tooLong is the error for a request that is over one of the server's stated limits.
func (s *Side) tooLong(request *record.Request, limit string) error {
	lack := fmt.Sprintf("request %q does not fit the %s server's %s", request.ID, s.Label(), limit)
	if s.wouldShrinkSuites(request) {
		return &lesserServerError{dir: s.server.Target.Dir, server: *s.server.Info, lack: lack, unforeseen: true}
	}
	shorten := "shorten it, lower --max-tokens"
	if traffic := s.session.workload.Supplement(request.Phase); traffic.OpenLoop() && traffic.Rate == 0 {
		shorten = fmt.Sprintf("cut the trace's requests with --max-context %d,", s.server.Info.LongestPrompt())
	}
	return fmt.Errorf("%s; %s or give the server a larger context", lack, shorten)
}

// wouldShrinkSuites reports whether the workload was sized before this server was first started, and would be another
// if it were sized now.
func (s *Side) wouldShrinkSuites(overlong *record.Request) bool {
	session := s.session
	if s.foreseen || session.build == nil || session.Plan.Resume {
		return false
	}
	source, stock := session.Plan.Source, session.stock.Server
	sized, _ := session.build(maxContext(source, []record.Server{stock}), nil)
	resized, err := session.build(maxContext(source, []record.Server{stock, *s.server.Info}), nil)
	return err == nil && (slices.Contains(sized.Written, overlong.Phase) || !reflect.DeepEqual(sized, resized))
}
