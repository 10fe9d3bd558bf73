package capture

import (
	"context"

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
	found := digest.OfServer(ctx, s.monitor.ListenerProcesses(port), s.server.Settings["model_path"])
	s.server.ProgramDigest, s.server.ModelDigest = found.Program, found.Model
	for _, each := range []*record.Digest{found.Program, found.Model} {
		for i := 0; each != nil && i < len(each.Files); i++ {
			each.Files[i].Path = s.client.Scrub(each.Files[i].Path)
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
