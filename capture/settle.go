package capture

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// fewerAlternatives is the note of a capture whose --top-logprobs was lowered. Nothing else records the number that
// was asked for, so resuming reads it back, and the wording must stay.
const fewerAlternatives = "%d alternatives a token were asked for and a server gives only %d"

// lesserServerError says that a server cannot do what the settled workload asks.
type lesserServerError struct {
	dir    string // of its capture
	server record.Server
	lack   string
	// unforeseen is set if the workload was settled without knowing this server, so that settling again can help.
	unforeseen bool
}

func (e *lesserServerError) Error() string {
	return e.lack + "; capture with a workload that every server supports (see --api, --top-logprobs and --text-only)"
}

// settled is a workload that suits the servers.
type settled struct {
	workload record.Workload
	requests []record.Request // nil until it is settled
	notes    []string
}

// settle fixes the workload from the plan and what the servers can do.
// The first side's server is started for that, since its tokenizer measures the generated prompts.
func (s *Session) settle(ctx context.Context) (err error) {
	first := s.Sides[0]
	if !first.Up() {
		// A start can take minutes, so a changed workload is first looked for with what was stored of the servers.
		if first.begun() {
			if _, err := s.settleWith(ctx, withoutServer); err != nil {
				return err
			}
		}
		if err := first.reach(ctx); err != nil {
			return err
		}
	}
	s.settled, err = s.settleWith(ctx, func(text string) ([]int32, error) { return first.server.TextIDs(ctx, text) })
	return cmp.Or(ctx.Err(), err)
}

// settleWith composes the workload, and holds it to that of each capture that is being continued.
func (s *Session) settleWith(ctx context.Context, tokenize workload.Tokenizer) (settled, error) {
	var servers []record.Server
	for _, side := range s.Sides {
		if server := side.knownServer(); server != nil {
			servers, side.foreseen = append(servers, *server), true
		}
	}
	fit := fitting{Session: s, servers: servers, tokenize: tokenize, live: s.Sides[0]}
	if fit.live.begun() {
		fit.live, fit.stored = nil, s.Sides[0].Stored()
	}
	composed, err := fit.compose(ctx)
	if err != nil {
		return settled{}, err
	}
	for _, side := range s.Sides {
		if side.begun() {
			if err := side.checkWorkload(composed); err != nil {
				return settled{}, err
			}
			composed.workload.Fingerprint = side.writer.Workload.Fingerprint // a credential may have changed
		}
	}
	return composed, nil
}

// compose builds the workload that all the servers support. The tokenizer is the first one's.
func (f fitting) compose(ctx context.Context) (settled, error) {
	servers, api := f.servers, f.Plan.API
	if api == "" {
		api = record.Completions
		gain := f.alternatives(servers, record.Chat) - f.alternatives(servers, record.Completions)
		if gain > 0 || gain == 0 && servers[0].Supports.ChatCacheControl {
			api = record.Chat
		}
	}
	takeIDs := allCan(servers, func(c record.Capabilities) bool { return c.TokenIDPrompts })
	if api != record.Completions || !servers[0].Supports.Tokenize || !takeIDs {
		f.tokenize = nil
	}
	set, err := f.build(maxContext(f.Plan.Source, servers), f.tokenize)
	if err != nil {
		return settled{}, err
	}
	supplements, highest := f.splitSupplements(&set, servers), slices.Max(f.Plan.Levels)
	shared := record.Workload{
		API: api, TopLogprobs: f.Plan.TopLogprobs, Seed: f.Plan.Source.Seed, Phases: set.Phases,
		FixedLength: allCan(servers, func(c record.Capabilities) bool { return c.HoldsLength() }),
	}
	// A grammar that is complete allows no token but end-of-sequence.
	if slices.ContainsFunc(f.Sides, func(side *Side) bool { return record.Constrains(side.server.Target.ExtraBody) }) {
		shared.FixedLength = false
	}
	for _, used := range usedAPIs(set.Requests, api) {
		// With none at all, admit names the server that lacks them.
		if k := f.alternatives(servers, used); k > 0 && k < shared.TopLogprobs {
			shared.TopLogprobs = k
		}
	}
	if f.live != nil {
		f.live.server.Workload = shared
	}
	if err := cmp.Or(f.chooseModels(&set), f.shorten(ctx, &set)); err != nil {
		return settled{}, err
	}
	traffic, err := f.traffic(set, f.tokenize)
	if err != nil {
		return settled{}, err
	}
	for _, part := range traffic {
		part.Supplements[0].Level = highest
	}
	fitted, err := f.supplements(ctx, set, shared.TopLogprobs)
	notes := set.Notes
	if shared.TopLogprobs < f.Plan.TopLogprobs {
		notes = append(notes, fmt.Sprintf(fewerAlternatives, f.Plan.TopLogprobs, shared.TopLogprobs))
	}
	shared.Fingerprint = workload.Fingerprint(set.Requests, shared)
	composed := settled{shared, WithFillers(set.Requests, set.Phases, highest), notes}
	for _, part := range slices.Concat(f.asStored(slices.Concat(supplements, fitted)), traffic) {
		composed.add(part)
	}
	composed.lendNoise()
	return composed, err
}

// knownServer is the latest that is known of the side's server without starting it, or nil.
func (s *Side) knownServer() *record.Server {
	seen, wasSeen := s.session.lesser[s.server.Target.Dir]
	switch {
	case s.Up():
		return s.server.Info
	case s.writer.ID != "":
		return &s.writer.Server
	case wasSeen:
		return &seen
	}
	return nil
}

// alternatives is the k that all servers give on a route, up to the plan's; -1 if one lacks the route.
func (s *Session) alternatives(servers []record.Server, api record.API) int {
	k := s.Plan.TopLogprobs
	for _, server := range servers {
		k = min(k, server.Supports.Alternatives(api))
	}
	return k
}

func usedAPIs(requests []record.Request, textAPI record.API) (used []record.API) {
	for i := range requests {
		if api := requests[i].API(textAPI); !slices.Contains(used, api) {
			used = append(used, api)
		}
	}
	return used
}

// WithFillers adds copies of requests where a phase has too few to occupy so many streams.
func WithFillers(requests []record.Request, phases []string, highest int) []record.Request {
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
