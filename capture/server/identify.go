package server

import (
	"cmp"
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
	s.NamedFiles = nil
	for _, path := range found.NamedFiles {
		s.NamedFiles = append(s.NamedFiles, s.Scrub(path))
	}
	// A managed server's own arguments would give away what its command keeps in variables.
	if !s.Target.Managed() {
		s.Info.FoundCommand = record.CommandLine(ShownArguments(found.Arguments, s)...)
	}
	return found.Identity
}

// ChangedFiles names those of a capture's server that are others by now. It needs no start.
func ChangedFiles(capture *record.Manifest) (paths []string) {
	for _, each := range []*record.Digest{capture.Server.ProgramDigest, capture.Server.ModelDigest} {
		for _, file := range cmp.Or(each, &record.Digest{}).Files {
			if digest.Rewritten(file) {
				paths = append(paths, file.Path)
			}
		}
	}
	if named := capture.NamedFiles; len(paths) == 0 && len(named) > 0 &&
		record.KnownToDiffer(capture.Identity.NamedFiles, digest.OfNamedFiles(named)) {
		return []string{strings.Join(named, " or ")}
	}
	return paths
}
