package capture

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/internal/wire"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// unknownContext is assumed of a server that does not state its limit.
const unknownContext = 2048

// lesserServerError says that a server cannot do what the settled workload asks.
type lesserServerError struct {
	server record.Server
	lack   string
}

func (e *lesserServerError) Error() string {
	return e.lack + "; capture both sides with a workload that both support (see --api, --top-logprobs and --text-only)"
}

// settle fixes the workload and schedule from the plan and what the servers can do.
func (s *session) settle(ctx context.Context) error {
	stock := s.sides[0]
	if stock.server == nil {
		if err := stock.start(ctx); err != nil {
			return err
		}
	}
	servers := slices.Clone(s.known)
	for _, side := range s.sides {
		if side.server != nil {
			servers = append(servers, *side.server)
		} else if side.writer.ID != "" {
			servers = append(servers, side.writer.Server)
		}
	}
	all := func(can func(record.Capabilities) bool) bool {
		return !slices.ContainsFunc(servers, func(server record.Server) bool { return !can(server.Supports) })
	}

	api := s.plan.API
	if api == "" {
		api = record.Completions
		if s.alternatives(servers, record.Chat) > s.alternatives(servers, record.Completions) {
			api = record.Chat
		}
	}
	var tokenize workload.Tokenizer
	if api == record.Completions && stock.server.Supports.Tokenize && all(func(c record.Capabilities) bool { return c.TokenIDPrompts }) {
		tokenize = func(text string) ([]int32, error) {
			return stock.client.Tokenize(ctx, wire.Call{Request: record.Request{Prompt: text}, API: api})
		}
	}
	if s.built == nil {
		set, err := workload.Build(s.sourceFor(servers), tokenize)
		if err != nil {
			return err
		}
		s.built = &set
	}
	set := s.built
	s.notes = set.Notes
	s.workload = record.Workload{
		API: api, TopLogprobs: s.plan.TopLogprobs, Seed: s.plan.Source.Seed, Phases: set.Phases,
		FixedLength: all(func(c record.Capabilities) bool { return c.IgnoreEOS }),
	}
	for _, used := range usedAPIs(set.Requests, api) {
		// With none at all, admit names the server that lacks them.
		if k := s.alternatives(servers, used); k > 0 && k < s.workload.TopLogprobs {
			s.workload.TopLogprobs = k
		}
	}
	if s.workload.TopLogprobs < s.plan.TopLogprobs {
		s.notes = append(s.notes, fmt.Sprintf("%d alternatives a token were asked for and a server gives only %d",
			s.plan.TopLogprobs, s.workload.TopLogprobs))
	}
	s.workload.Fingerprint = workload.Fingerprint(set.Requests, s.workload)

	levels := s.plan.Levels
	if levels == nil {
		if levels = set.Levels; levels == nil {
			levels = []int{1, 4}
		}
	}
	levels = slices.Compact(slices.Sorted(slices.Values(levels)))
	s.schedule = record.Schedule{
		Levels: levels, Runs: max(s.plan.Runs, stock.writer.Schedule.Runs), Looks: len(looks(s.plan)),
		Warmup: s.plan.Warmup, Wave: s.plan.Wave, Pairing: s.pairing(), IgnoreSpeed: s.plan.IgnoreSpeed,
		TimingLogprobs: !s.plan.TimeWithoutLogprobs || s.workload.TopLogprobs == 0,
	}
	s.requests = withFillers(set.Requests, set.Phases, pacerFor(s.schedule, slices.Max(levels)).streams())
	if !slices.Contains(looks(s.plan), s.schedule.Runs) {
		return fmt.Errorf("cannot resume %s: it was planned with %d runs; give the same flags as before", stock.target.Dir, s.schedule.Runs)
	}
	return nil
}

// sourceFor bounds the suites' contexts by the smallest of the servers' limits.
func (s *session) sourceFor(servers []record.Server) workload.Source {
	source := s.plan.Source
	for _, server := range servers {
		// One token is left free: llama.cpp ends a request that would fill its context.
		if limit := server.ContextLimit - 1; limit > 0 && (source.MaxContext == 0 || limit < source.MaxContext) {
			source.MaxContext = limit
		}
	}
	if source.MaxContext == 0 {
		source.MaxContext = unknownContext + source.MaxTokens
	}
	return source
}

// alternatives is the k that all servers give on a route, up to the plan's; -1 if one lacks the route.
func (s *session) alternatives(servers []record.Server, api record.API) int {
	k := s.plan.TopLogprobs
	for _, server := range servers {
		k = min(k, alternativesOn(server, api))
	}
	return k
}

func alternativesOn(server record.Server, api record.API) int {
	switch can := server.Supports; {
	case api == record.Chat && can.Chat:
		return can.ChatLogprobs
	case api == record.Completions && can.Completions:
		return can.CompletionsLogprobs
	}
	return -1
}

func apiFor(request *record.Request, textAPI record.API) record.API {
	switch {
	case len(request.Messages) > 0:
		return record.Chat
	case len(request.PromptIDs) > 0:
		return record.Completions
	}
	return textAPI
}

func usedAPIs(requests []record.Request, textAPI record.API) (used []record.API) {
	for i := range requests {
		if api := apiFor(&requests[i], textAPI); !slices.Contains(used, api) {
			used = append(used, api)
		}
	}
	return used
}

// withFillers copies requests where a phase has too few to occupy the highest level.
func withFillers(requests []record.Request, phases []string, highest int) []record.Request {
	taken := map[string]bool{}
	for _, phase := range phases {
		var largest []*record.Request
		for _, stage := range stagesOf(requests, record.PassKey{Phase: phase}) {
			if len(stage) > len(largest) {
				largest = stage
			}
		}
		for i := len(taken); i < len(requests) && len(largest) < highest; i++ {
			taken[requests[i].ID] = true
		}
		for n := len(largest); n < highest; n++ {
			filler := *largest[n%len(largest)]
			filler.Repeats, filler.FromLevel = filler.ID, n+1
			for taken[filler.ID] {
				filler.ID += fmt.Sprintf("#%d", n/len(largest)+1)
			}
			taken[filler.ID] = true
			requests = append(requests, filler)
		}
	}
	return requests
}
