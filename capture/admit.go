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
)

// admit checks a server that is up against the workload and its capture so far, and opens a start in the capture.
func (s *side) admit(ctx context.Context) error {
	if err := s.checkLogprobs(); err != nil {
		return err
	}
	if !s.checked {
		if err := s.checkAbilities(); err != nil {
			return err
		}
		if err := s.checkLengths(ctx); err != nil {
			return err
		}
	}
	// Any start may be of a new build. Its files are read now, when neither the start nor a pass is being timed.
	s.identify(ctx)
	if err := s.openManifest(); err != nil {
		return err
	}
	s.checked = true
	s.warnOfSameness()
	s.writer.Starts = append(s.writer.Starts, s.began)
	s.warmed, s.sequence = map[int]bool{}, 0
	return nil
}

func (s *side) checkAbilities() error {
	wanted, name := s.session.workload, "the "+s.target.Label+" server at "+s.client.URL()
	lesser := func(format string, args ...any) error {
		lack := name + " " + fmt.Sprintf(format, args...)
		return &lesserServerError{dir: s.target.Dir, server: *s.server, lack: lack, unforeseen: !s.foreseen}
	}
	can := s.server.Supports
	if wanted.TopLogprobs > 0 && can.ChatLogprobs == 0 && can.CompletionsLogprobs == 0 {
		return fmt.Errorf("%s returns no logprobs; add --text-only to compare text and speed alone", name)
	}
	var lack error
	for _, api := range usedAPIs(s.session.requests, wanted.API) {
		switch k := alternativesOn(*s.server, api); {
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
	return lack
}

// openManifest fills in a new capture, or makes sure that a stored one is the same experiment.
func (s *side) openManifest() error {
	session, writer := s.session, s.writer
	if s.begun() || s.checked {
		if !s.checked && !writer.Complete {
			s.note(resumedNote)
		}
		// The settings are checked again, because the teacher's capture may have been begun anew since.
		return cmp.Or(s.checkServer(), s.checkSettings())
	}
	writer.Manifest = record.Manifest{
		ID: rand.Text(), Label: s.target.Label, Role: s.target.Role,
		ToolVersion: session.plan.ToolVersion, Created: time.Now().UTC(),
		Invocation: session.shownInvocation(), Server: *s.server, Identity: s.identity, Hardware: s.hardware(),
		Workload: session.workload, Schedule: s.schedule(), Notes: slices.Clone(session.notes), Starts: writer.Starts,
		HasParts: true, Out: s.client.Scrub(s.target.Dir),
	}
	for _, note := range writer.Hardware.Notes {
		session.warnOnce(note)
	}
	if !s.server.Supports.CacheControl {
		s.note(mayHitCache)
	}
	return s.writeWorkload()
}

func (s *side) writeWorkload() error {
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
			call := s.call(&request, s.session.workload.TopLogprobs, "")
			body, err := s.client.Body(call)
			if err != nil {
				bodyErr = fmt.Errorf("request %q: %w", request.ID, err)
				return
			}
			if !yield(record.Body{ID: request.ID, Route: s.client.Route(call.API), Body: withoutCredentials(body)}) {
				return
			}
		}
	})
	return cmp.Or(bodyErr, storageError(err))
}

// schedule is the session's schedule with what is this side's own.
func (s *side) schedule() record.Schedule {
	schedule := s.session.schedule
	schedule.Managed, schedule.SampleIntervalS = s.managed(), s.sampleInterval().Seconds()
	if teacher := s.session.teacher; !s.isTeacher() {
		schedule.Baseline = teacher.ID
		schedule.OneScript = teacher.Schedule.OneScript && teacher.Schedule.Baseline == ""
	} else if s.server != nil {
		// Every level can be given the lowest level's tokens only if the server can be forced. Any other would leave
		// those tokens more often, and each time it does it must be restarted from a prompt, which tests prefill
		// instead.
		schedule.OneScript = s.session.plan.Follow && s.server.Supports.ForcedDecoding
	}
	return schedule
}

// note records something that a reader of the capture must know.
func (s *side) note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.writer.Notes, text) {
		s.writer.Notes = append(s.writer.Notes, text)
	}
}
