package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

func (s *side) isReference() bool { return s.target.Role == record.Reference }

// checkReference finds a reference that cannot be reached before any time is spent on the other sides.
func checkReference(ctx context.Context, plan Plan) error {
	switch reference := plan.Reference; {
	case reference == nil:
		return nil
	case plan.TopLogprobs == 0 || !plan.Follow:
		return errors.New("--reference compares the logprobs of followed tokens, so it cannot go with --text-only " +
			"or --follow=false")
	case reference.Command != "":
		_, err := Address(reference.URL)
		return err
	}
	if _, err := Probe(ctx, plan, *plan.Reference); err != nil {
		return fmt.Errorf("the reference server: %w", err)
	}
	return nil
}

// captureReference has the plan's reference score the first side's tokens. The sides' runs must be done.
func (s *session) captureReference(ctx context.Context) error {
	if s.plan.Reference == nil {
		return nil
	}
	plan, target := s.plan, *s.plan.Reference
	plan.Baseline, plan.Reference, plan.Review, target.Role = s.teacher.Dir, nil, nil, record.Reference
	plan.Economy = nil
	if plan.Progress != nil {
		plan.Progress = func(progress Progress) {
			if !slices.Contains(s.warned, progress.Warning) {
				s.plan.Progress(progress)
			}
		}
	}
	if err := s.finish(ctx, false); err != nil {
		return err
	}
	s.plan.Reference = nil // it is no longer to come
	return One(ctx, plan, target)
}

// referencePasses score each script once.
func (s *session) referencePasses() []record.PassKey {
	oneScript := s.teacher.Schedule.OneScript && s.teacher.Schedule.Baseline == ""
	return slices.DeleteFunc(s.passes(record.Followed, 1, 1), func(key record.PassKey) bool {
		return oneScript && key.Level != s.levelsOf(key.Phase)[0]
	})
}
