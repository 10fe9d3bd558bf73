package capture

import (
	"context"

	"github.com/inferpair/inferpair/capture/record"
)

// This file makes sure that the answers in a capture are those of the build that it is taken to be of.

// warnOfSameness says at the patched side's first start what the verdict would say only after its last.
func (s *Side) warnOfSameness() {
	if s.IsStock() || s.IsReference() || s.session.Plan.SelfCheck {
		return
	}
	if why := s.session.stock.Sameness(&s.writer.Manifest); why != "" {
		s.session.warn("the two sides %s, so only --self-check can pass them", why)
	}
}

// confirmBuilds keeps stored passes from vouching for a build that did not give them. Only a server that is up shows
// what its command now starts, so each is started, even if its capture is finished.
func (s *Session) confirmBuilds(ctx context.Context) error {
	for _, side := range s.Sides {
		if !side.begun() || side.IsReference() || side.IsStock() && s.baseline != nil {
			continue
		}
		for !side.checked {
			if s.apart {
				if err := s.StopAll(ctx); err != nil {
					return err
				}
			}
			if err := side.Start(ctx); err != nil { // which refuses a build that is known to be another
				return err
			}
		}
		if side.server.Target.Role == record.Patched && !side.writer.Identity.Proves(side.identity) {
			if err := side.forgetUnconfirmed(); err != nil {
				return record.WriteError(err)
			}
		}
	}
	return nil
}

// forgetUnconfirmed has a server that may have been rebuilt tested again. If it was interrupted and nothing is known of
// it, it keeps its earlier timed runs, or it might never get to the end. It still gives a whole run and every other
// pass anew.
func (s *Side) forgetUnconfirmed() error {
	writer := s.writer
	whole := writer.Complete || record.KnownToDiffer(writer.Identity.Setup, s.identity.Setup)
	stale := func(pass record.Pass) bool {
		return whole || pass.View != record.Timed || pass.Run >= s.session.Schedule.Runs ||
			writer.Workload.OnlyForNumerics(pass.Phase)
	}
	s.session.warn("nothing shows that the %s server is still the build that %s holds, so it is "+
		"tested again; `inferpair compare` judges stored captures as they are", s.Label(), s.server.Target.Dir)
	s.writer.AddNotes(ResumedNote)
	writer.Complete, writer.Identity = false, s.identity
	return writer.DropPasses(stale)
}
