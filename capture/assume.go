package capture

import (
	"context"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
)

// Assume gives a session that can list and price passes, and take none. It starts nothing and writes nothing. A server
// that is running is probed, and any other is taken to be one that can be forced.
func (d *Draft) Assume(ctx context.Context) (*Session, error) {
	s := d.newSession()
	var servers []record.Server
	for _, target := range d.targets {
		side, err := s.AssumeSide(target)
		if err != nil {
			return nil, err
		}
		side.server.Assume(side.assumedServer(ctx))
		s.Sides, servers = append(s.Sides, side), append(servers, *side.server.Info)
	}
	var err error
	if s.joinSides(); s.baseline == nil {
		s.settled, err = fitting{Session: s, servers: servers, tokenize: withoutServer}.compose(ctx)
	}
	for _, side := range s.Sides {
		if side.IsStock() && s.baseline != nil {
			side.writer.Manifest = s.baseline.Manifest
			continue
		}
		side.writer.Server, side.writer.Workload = *side.server.Info, s.workload
		side.writer.Schedule = side.schedule()
	}
	return s, err
}

// AssumeSide is a side with an empty capture, which is not among the session's own.
func (s *Session) AssumeSide(target server.Target) (*Side, error) {
	side, err := s.newSide(target)
	side.writer = &record.Writer{}
	return side, err
}

// assumedServer is what the side's server is taken to be without starting it.
func (s *Side) assumedServer(ctx context.Context) record.Server {
	if keptStock := s.session.baseline != nil && s.server.Target.Role == record.Stock; !s.Managed() && !keptStock {
		const patience = 30 * time.Second
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if s.server.Probe(ctx) == nil {
			return *s.server.Info
		}
		s.session.warn("the %s server does not answer, so what it supports is assumed", s.Label())
	}
	if baseline := s.session.baseline; baseline != nil {
		return baseline.Server
	}
	target, top := s.server.Target, s.session.Plan.TopLogprobs
	info := record.Server{Dialect: "llamacpp", Supports: record.Capabilities{
		Completions: true, Chat: true, CompletionsLogprobs: top, ChatLogprobs: top,
		TokenIDs: true, TokenIDPrompts: true, Tokenize: true, ForcedDecoding: true, IgnoreEOS: true, CacheControl: true,
	}}
	for _, dialect := range []string{"vllm", "sglang"} {
		if target.Dialect == dialect || target.Dialect == "" && strings.Contains(target.Command, dialect) {
			info.Dialect, info.Supports.PromptScoring = dialect, true
		}
	}
	return info
}
