package capture

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// Course is one way that a capture can go, with what it takes on all sides together.
type Course struct {
	// Name is "usual", "economical", or "early_failure" for an economical capture whose patch fails its first run.
	Name   string `json:"name"`
	Runs   int    `json:"runs"`
	Starts int    `json:"starts"`
	Amount
	// SerialTokens are the output tokens, each divided by the concurrency at which it is generated. Divided in turn
	// by the tokens a second of one stream, they give the time.
	SerialTokens int `json:"serial_tokens"`
	// TrafficS is the seconds of open-loop traffic, whose tokens are not among those in series.
	TrafficS float64 `json:"traffic_s,omitempty"`
}

// Preview says what a capture of the targets would take, short of what doubt or a budget may add. It starts nothing
// and writes nothing. A server that is running is probed, and any other is taken to be one that can be forced.
func Preview(ctx context.Context, plan Plan, targets ...Target) ([]Course, error) {
	s, err := draft(plan, targets)
	if err != nil {
		return nil, err
	}
	var servers []record.Server
	for _, target := range targets {
		side, err := newSide(s, target)
		if err != nil {
			return nil, err
		}
		side.writer, side.server = &record.Writer{}, new(side.assumedServer(ctx))
		side.writer.Server = *side.server
		side.client.Adopt(*side.server)
		s.sides, servers = append(s.sides, side), append(servers, *side.server)
	}
	if s.teacher == nil {
		s.teacher = &s.sides[0].writer.Capture
		settled, err := s.compose(servers, withoutServer)
		if err != nil {
			return nil, err
		}
		s.workload, s.requests = settled.workload, settled.requests
	}
	courses := s.courses()
	if reference := plan.Reference; reference != nil {
		scoring, err := newSide(s, *reference)
		if err != nil {
			return nil, err
		}
		scoring.writer = &record.Writer{}
		s.teacher.Schedule.OneScript = servers[0].Supports.ForcedDecoding
		for i := range courses {
			courses[i].add(s.errandsOf([]turn{{side: scoring, passes: s.referencePasses()}}))
		}
	}
	return courses, ctx.Err()
}

// probeRequests is about how many requests of a token or two find out what a server supports.
const probeRequests = 10

// courses has both designs if only the first start can tell which is taken.
func (s *session) courses() (courses []Course) {
	course := func(name string, turns []turn) {
		courses = append(courses, Course{Name: name, Runs: s.design.runs})
		added := &courses[len(courses)-1]
		added.add(s.errandsOf(turns))
		added.Requests += probeRequests * max(added.Starts, len(s.sides))
	}
	budgeted := s.plan.mayEconomise() && s.plan.economy().Budget > 0
	if !budgeted {
		s.adopt(newDesign(s.plan, len(s.sides), false))
		course("usual", s.turns(1, s.design.runs))
	}
	if !budgeted && (!s.plan.mayEconomise() || !slices.ContainsFunc(s.sides, (*side).managed)) {
		return courses
	}
	s.adopt(newDesign(s.plan, len(s.sides), true))
	course("economical", append(s.turns(1, s.schedule.Runs), s.turns(s.schedule.Runs+1, s.design.runs)...))
	if s.mayStopEarly() {
		turns := s.turns(1, 1)
		last := &turns[len(turns)-1]
		last.passes = slices.DeleteFunc(last.passes, func(key record.PassKey) bool {
			return key.View != record.Timed && key.View != s.schedule.FreeView()
		})
		s.design.runs = 1
		course("early_failure", turns)
	}
	return courses
}

func (c *Course) add(work errands) {
	for _, count := range work.starts {
		c.Starts += count
	}
	c.Amount.add(work.arriving)
	c.TrafficS += work.arrivalTime.Seconds()
	for at, amount := range work.sent {
		c.Amount.add(amount)
		c.SerialTokens += amount.OutputTokens / at.level
	}
}

// assumedServer is what the side's server is taken to be without starting it.
func (s *side) assumedServer(ctx context.Context) record.Server {
	plan := s.session.plan
	if !s.managed() {
		const patience = 30 * time.Second
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if server, err := s.client.Probe(ctx, plan.TopLogprobs); err == nil {
			return server
		}
		s.session.warnOnce("the " + s.target.Label + " server does not answer, so what it supports is assumed")
	}
	if baseline := s.session.teacher; baseline != nil {
		return baseline.Server
	}
	server := record.Server{Dialect: "llamacpp", Supports: record.Capabilities{
		Completions: true, Chat: true, CompletionsLogprobs: plan.TopLogprobs, ChatLogprobs: plan.TopLogprobs,
		TokenIDs: true, TokenIDPrompts: true, Tokenize: true, ForcedDecoding: true, IgnoreEOS: true, CacheControl: true,
	}}
	for _, dialect := range []string{"vllm", "sglang"} {
		if s.target.Dialect == dialect || s.target.Dialect == "" && strings.Contains(s.target.Command, dialect) {
			server.Dialect, server.Supports.PromptScoring = dialect, true
		}
	}
	return server
}
