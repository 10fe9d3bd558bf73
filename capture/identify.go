package capture

import (
	"context"
	"fmt"
	"strings"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/internal/digest"
	"github.com/inferpair/inferpair/capture/record"
)

// identify adds to a local server's description what its processes and files show.
func (s *side) identify(ctx context.Context) {
	port, local := s.localPort()
	if !local || s.session.brief {
		return
	}
	_, query, _ := strings.Cut(s.target.URL, "?")
	door := digest.Door{Port: port, Route: fmt.Sprintln(s.client.Path(), query, s.target.Headers)}
	found := digest.OfServer(ctx, s.monitor.ListenerProcesses(port), s.server.Settings["model_path"], door)
	s.server.ProgramDigest, s.server.ModelDigest, s.identity = found.Program, found.Model, found.Identity
	for _, each := range []*record.Digest{found.Program, found.Model} {
		if each == nil {
			continue
		}
		for i, file := range each.Files {
			each.Files[i].Path = s.client.Scrub(file.Path)
		}
		for i, root := range each.SourceRoots {
			each.SourceRoots[i] = s.client.Scrub(root)
		}
	}
	// A managed server's own arguments would give away what its command keeps in variables.
	if !s.managed() {
		var shown []string
		for _, argument := range credential.InArguments(found.Arguments) {
			shown = append(shown, s.client.Scrub(argument.Redacted()))
		}
		s.server.FoundCommand = record.CommandLine(shown...)
	}
}

// warnOfSameness says at the patched side's first start what the verdict would say only after its last.
func (s *side) warnOfSameness() {
	if s.isTeacher() || s.isReference() || s.session.plan.SelfCheck {
		return
	}
	if why := s.session.teacher.Sameness(&s.writer.Manifest); why != "" {
		s.session.warnOnce("the two sides " + why + ", so only --self-check can pass them")
	}
}

// confirmBuilds keeps stored passes from vouching for a build that did not give them. Only a server that is up shows
// what its command now starts, so each is started, even if its capture is finished.
func (s *session) confirmBuilds(ctx context.Context) error {
	for _, side := range s.sides {
		if !side.begun() || side.isReference() {
			continue
		}
		if !side.checked {
			if err := s.restAll(ctx); err != nil {
				return err
			}
			if err := side.bringUp(ctx); err != nil { // which refuses a build that is known to be another
				return err
			}
		}
		was, now := side.writer.Identity, side.identity
		if record.KnownToDiffer(was.NamedFiles, now.NamedFiles) {
			return side.refuse("server", changes{"a file that its command names has changed"})
		}
		if side.target.Role == record.Patched && !was.Proves(now) {
			if err := side.forgetUnconfirmed(); err != nil {
				return storageError(err)
			}
		}
	}
	return nil
}

// forgetUnconfirmed has a server that may have been rebuilt tested again. If it was interrupted and nothing is known of
// it, it keeps its earlier timed runs, or it might never get to the end. It still gives a whole run and every other
// pass anew.
func (s *side) forgetUnconfirmed() error {
	writer := s.writer
	whole := writer.Complete || record.KnownToDiffer(writer.Identity.Setup, s.identity.Setup)
	stale := func(pass record.Pass) bool {
		lastRun := writer.Workload.RunsOf(pass.Phase, writer.Schedule.Runs)
		return whole || pass.View != record.Timed || pass.Run >= lastRun
	}
	s.session.warnOnce(fmt.Sprintf("nothing shows that the %s server is still the build that %s holds, so it is "+
		"tested again; `inferpair compare` judges stored captures as they are", s.target.Label, s.target.Dir))
	s.note(resumedNote)
	writer.Complete, writer.Identity = false, s.identity
	return writer.DropPasses(stale)
}
