package server

import (
	"context"
	"fmt"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server/internal/digest"
)

// Identify adds to a local server's Info what its processes and files show, and says what tells it from others.
func (s *Server) Identify(ctx context.Context) record.Identity {
	port, local := s.localPort()
	if !local {
		return record.Identity{}
	}
	_, query, _ := strings.Cut(s.Target.URL, "?")
	door := digest.Door{Port: port, Route: fmt.Sprintln(s.Path(), query, s.Target.Headers)}
	found := digest.OfServer(ctx, s.monitor.ListenerProcesses(port), s.Info.Settings["model_path"], door)
	s.Info.ProgramDigest, s.Info.ModelDigest = found.Program, found.Model
	for _, each := range []*record.Digest{found.Program, found.Model} {
		if each == nil {
			continue
		}
		for i, file := range each.Files {
			each.Files[i].Path = s.Scrub(file.Path)
		}
		for i, root := range each.SourceRoots {
			each.SourceRoots[i] = s.Scrub(root)
		}
	}
	// A managed server's own arguments would give away what its command keeps in variables.
	if !s.Target.Managed() {
		s.Info.FoundCommand = record.CommandLine(ShownArguments(found.Arguments, s)...)
	}
	return found.Identity
}
