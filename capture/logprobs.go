package capture

import (
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
)

// checkLogprobs refuses, before any time is spent, a server whose logprobs cannot be set beside those that its
// answers will be compared with or added to.
func (s *side) checkLogprobs() error {
	for _, stored := range []*record.Capture{s.session.teacher, &s.writer.Capture} {
		if stored.ID == "" {
			continue
		}
		if conflict := record.LogprobsConflict(&stored.Server, s.server); conflict != "" {
			return fmt.Errorf("the %s server cannot be compared with the answers in %s: %s", s.target.Label, stored.Dir,
				conflict)
		}
	}
	return nil
}
