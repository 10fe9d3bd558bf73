package capture

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
)

// admit checks a server that is up against the workload and its capture so far, and opens a start in the capture.
func (s *Side) admit(ctx context.Context) error {
	if err := s.checkLogprobs(); err != nil {
		return err
	}
	if !s.checked {
		if s.session.baseline != nil && !s.IsStock() {
			s.leaveOut()
		}
		if err := s.checkAbilities(); err != nil {
			return err
		}
		if err := s.checkLengths(ctx); err != nil {
			return err
		}
	}
	// Any start may be of a new build. Its files are read now, when neither the start nor a pass is being timed.
	if !s.session.Plan.Brief {
		s.identity = s.server.Identify(ctx)
	}
	if err := s.server.CheckSource(); err != nil {
		return err
	} else if err := s.openManifest(); err != nil {
		return err
	}
	s.checked = true
	s.warnOfSameness()
	if s.writer.Starts = append(s.writer.Starts, s.server.Began); s.outdated != nil {
		return s.save() // so that the folder still has the flags for --again, whatever happens next
	}
	return nil
}

// checkLogprobs refuses, before any time is spent, a server whose logprobs cannot be set beside those that its
// answers will be compared with or added to.
func (s *Side) checkLogprobs() error {
	for _, stored := range []*record.Capture{s.session.stock, &s.writer.Capture} {
		if stored.ID == "" {
			continue
		}
		if conflict := record.LogprobsConflict(&stored.Server, s.server.Info); conflict != "" {
			return fmt.Errorf("the %s server cannot be compared with the answers in %s: %s", s.Label(), stored.Dir,
				conflict)
		}
	}
	return nil
}

func (s *Side) checkAbilities() error {
	wanted, name := s.session.workload, "the "+s.Label()+" server at "+s.server.URL()
	lesser := func(format string, args ...any) error {
		lack := name + " " + fmt.Sprintf(format, args...)
		return &lesserServerError{dir: s.server.Target.Dir, server: *s.server.Info, lack: lack, unforeseen: !s.foreseen}
	}
	can := s.server.Info.Supports
	if wanted.TopLogprobs > 0 && can.ChatLogprobs == 0 && can.CompletionsLogprobs == 0 {
		return fmt.Errorf("%s returns no logprobs; add --text-only to compare text and speed alone%s", name,
			s.server.Info.LogprobsAdvice())
	}
	refused := func(request record.Request) bool { return s.server.Info.RefusesLogprobs(request.Extra) }
	if wanted.TopLogprobs > 0 && slices.ContainsFunc(s.session.requests, refused) {
		return fmt.Errorf("%s returns no logprobs for a request with tools; leave those out, or add --text-only", name)
	}
	var lack error
	for _, api := range usedAPIs(s.session.requests, wanted.API) {
		switch k := can.Alternatives(api); {
		case k < 0:
			lack = lesser("does not answer on the %s API", api)
		case k == 0 && wanted.TopLogprobs > 0:
			lack = lesser("returns no logprobs on the %s API", api)
		case k < wanted.TopLogprobs:
			lack = lesser("gives %d alternatives a token, not %d", k, wanted.TopLogprobs)
		}
	}
	if wanted.FixedLength && !can.IgnoreEOS {
		lack = lesser("cannot generate a fixed length")
	} else if wanted.FixedLength && !can.HoldsLength() {
		lack = lesser("changes its logprobs at a fixed length, which `inferpair run` then asks of neither side")
	}
	hasIDs := func(request record.Request) bool { return len(request.PromptIDs) > 0 }
	if !can.TokenIDPrompts && slices.ContainsFunc(s.session.requests, hasIDs) {
		lack = lesser("takes no token-id prompts")
	}
	for i := 0; i < len(s.session.requests) && lack == nil; i++ {
		if why := s.lackFor(&s.session.requests[i]); why != "" {
			lack = lesser("%s", why)
		}
	}
	return lack
}

// openManifest fills in a new capture, or makes sure that a stored one is the same experiment.
func (s *Side) openManifest() error {
	session, writer := s.session, s.writer
	if s.begun() || s.checked {
		if !s.checked && !writer.Complete {
			s.writer.AddNotes(ResumedNote)
		}
		// The settings are checked again, because stock's capture may have been begun anew since.
		return cmp.Or(s.checkServer(), s.checkSettings())
	}
	if s.outdated != nil {
		if err := writer.Remove(*s.outdated); err != nil {
			return record.WriteError(err)
		}
		*s.outdated = record.Manifest{}
	}
	writer.Manifest = record.Manifest{
		ID: rand.Text(), Label: s.Label(), Role: s.server.Target.Role,
		ToolVersion: session.Plan.ToolVersion, Created: time.Now().UTC(),
		Invocation: session.shownInvocation(), Server: *s.server.Info, Identity: s.identity, Hardware: s.server.Hardware(),
		Workload: session.workload, Schedule: s.schedule(), Notes: slices.Clone(session.notes), Starts: writer.Starts,
		HasParts: true, Out: s.server.Scrub(s.server.Target.Dir), NamedFiles: s.server.NamedFiles,
	}
	for _, note := range writer.Hardware.Notes {
		session.warn("%s", note)
	}
	if !s.server.Info.Supports.BypassesCache(session.workload.API) {
		s.writer.AddNotes(mayHitCache)
	}
	return s.writeWorkload()
}

// shownInvocation is inferpair's own command line as it may be stored and shown.
func (s *Session) shownInvocation() []string {
	shown := s.Plan.Invocation
	for _, side := range s.Sides {
		shown = server.ShownArguments(shown, side.server)
	}
	return shown
}

func (s *Side) writeWorkload() error {
	stored := s.session.requests
	hasCredential := func(r record.Request) bool { return !bytes.Equal(r.Extra, withoutCredentials(r.Extra)) }
	if slices.ContainsFunc(stored, hasCredential) { // few workloads do, and a large one is costly to copy
		stored = slices.Clone(stored)
		for i := range stored {
			stored[i].Extra = withoutCredentials(stored[i].Extra)
		}
	}
	var bodyErr error
	err := s.writer.WriteWorkload(stored, func(yield func(record.Body) bool) {
		for _, request := range s.session.requests {
			call := s.server.Call(&request, s.session.workload.TopLogprobs, "")
			body, err := s.server.Body(call)
			if err != nil {
				bodyErr = fmt.Errorf("request %q: %w", request.ID, err)
				return
			}
			if !yield(record.Body{ID: request.ID, Route: s.server.Route(call), Body: withoutCredentials(body)}) {
				return
			}
		}
	})
	return cmp.Or(bodyErr, record.WriteError(err))
}

// schedule is the session's schedule with what is this side's own.
func (s *Side) schedule() record.Schedule {
	schedule := s.session.Schedule
	schedule.Managed, schedule.SampleIntervalS = s.Managed(), s.server.SampleInterval().Seconds()
	if stock := s.session.stock; !s.IsStock() {
		schedule.Baseline = stock.ID
		schedule.OneScript = stock.Schedule.OneScript && stock.Schedule.Baseline == ""
	} else if s.Up() {
		// Every level can be given the lowest level's tokens only if the server can be forced. Any other would leave
		// those tokens more often, and each time it does it must be restarted from a prompt, which tests prefill
		// instead.
		schedule.OneScript = s.session.Plan.Follow && s.server.Info.Supports.ForcedDecoding
	}
	return schedule
}
