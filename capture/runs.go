package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// This file decides, as a capture goes, whether to take another run.

const (
	// mostBudgetedRuns is where a generous budget stops being spent.
	mostBudgetedRuns = 16
	// mostDoublings bounds the runs that are added, without --max-runs, for a loss of speed that is not proven.
	mostDoublings = 2
)

// errDecided ends a capture whose patch has failed before all its passes were taken.
var errDecided = errors.New("the patch has failed")

// looks lists the run counts at which the gate is consulted. They double, because the error
// rate is split among the looks and each further one widens every interval.
func looks(plan Plan) []int {
	counts := []int{plan.Runs}
	for runs := plan.Runs; runs < plan.MaxRuns; {
		runs = min(runs*2, plan.MaxRuns)
		counts = append(counts, runs)
	}
	return counts
}

// takeAll takes the runs, the reference's pass and what is in doubt, the most needed first.
func (s *session) takeAll(ctx context.Context, undecided func() (bool, error)) error {
	if s.design.staged() {
		if err := s.takeRuns(ctx, 1); err != nil {
			return err
		}
		if failed, err := s.hasFailed(); err != nil || failed {
			return err
		}
	}
	steps := []func(context.Context) error{
		s.takePlanned,
		func(ctx context.Context) error { return s.addRuns(ctx, undecided) },
		s.captureReference, s.settleDoubts, s.spendBudget,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// takeRuns takes the runs after those that are done, up to the last.
func (s *session) takeRuns(ctx context.Context, last int) error {
	if last <= s.runsDone {
		return nil
	}
	if last > s.schedule.Runs {
		s.schedule.Runs = last
		if err := s.store(false); err != nil {
			return err
		}
	}
	first := s.runsDone + 1
	s.runsDone = last
	if err := s.takeTurns(ctx, s.turns(first, last)); err != nil || last < s.schedule.Runs {
		return err
	}
	return s.store(true)
}

// takePlanned takes the design's runs, as far as a budget lets it choose, and any that an earlier attempt added.
func (s *session) takePlanned(ctx context.Context) error {
	runs := s.design.runs
	for s.design.staged() && runs > s.schedule.Runs && !s.affords(s.turns(s.runsDone+1, runs)) {
		runs--
	}
	if runs < s.design.runs {
		s.design.runs = runs
		s.warnOnce(fmt.Sprintf("--budget leaves no time for run %d, so speed is known less well", runs+1))
	}
	if err := s.takeRuns(ctx, runs); err != nil {
		return err
	}
	return s.takeRuns(ctx, s.schedule.Runs)
}

// addRuns doubles the runs while speed is in doubt: in any doubt under --max-runs, and otherwise in one that keeps
// the patch from passing.
func (s *session) addRuns(ctx context.Context, undecided func() (bool, error)) error {
	most := s.plan.MaxRuns
	switch {
	case s.spendsBudget():
		return nil // it adds all that it can anyway
	case most == 0 && s.design.fitted:
		most, undecided = s.design.runs<<mostDoublings, func() (bool, error) {
			standing, err := s.assess()
			return standing.NeedsRuns, err
		}
	}
	for undecided != nil && s.runsDone < most {
		runs := min(2*s.runsDone, most)
		if more, err := undecided(); err != nil || !more || !s.affords(s.turns(s.runsDone+1, runs)) {
			return err
		}
		if s.plan.MaxRuns == 0 {
			s.schedule.Looks++ // under --max-runs, all are counted from the first
		}
		s.sides[0].activity(fmt.Sprintf("speed is in doubt, so the runs go up to %d", runs))
		if err := s.takeRuns(ctx, runs); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) spendsBudget() bool {
	return s.design.staged() && s.plan.economy().Budget > 0 && !s.plan.economy().NumericsOnly
}

func (s *session) mostBudgetedRuns() int { return cmp.Or(s.plan.MaxRuns, mostBudgetedRuns) }

// spendBudget adds runs while they fit in the budget. Their number does not depend on the speeds that they show, so
// unlike runs that are added in doubt, they need no correction of the intervals.
func (s *session) spendBudget(ctx context.Context) error {
	if !s.spendsBudget() {
		return nil
	}
	before := s.runsDone
	for s.runsDone < s.mostBudgetedRuns() && s.affords(s.turns(s.runsDone+1, s.runsDone+1)) {
		if failed, err := s.hasFailed(); err != nil || failed {
			return err
		}
		if err := s.takeRuns(ctx, s.runsDone+1); err != nil {
			return err
		}
	}
	if s.runsDone == before {
		return nil
	}
	return s.settleDoubts(ctx) // the new runs may have raised a doubt
}

// affords says that some turns would end within the budget, if there is one.
func (s *session) affords(turns []turn) bool {
	budget := s.plan.economy().Budget
	return budget == 0 || time.Since(s.began)+s.clock.timeFor(s.errandsOf(turns)) <= budget
}

func (s *session) assess() (Standing, error) {
	if assess := s.plan.economy().Assess; assess != nil && (len(s.sides) > 1 || s.design.economical) {
		return assess()
	}
	return Standing{}, nil
}

// mayStopEarly is false for a capture that is taken alone, since the policy that will judge it is not known. It is
// false too if a reference is to come, which can overturn a failure.
func (s *session) mayStopEarly() bool {
	return s.design.staged() && len(s.sides) > 1 && s.plan.Reference == nil
}

func (s *session) hasFailed() (bool, error) {
	if !s.mayStopEarly() {
		return false, nil
	}
	standing, err := s.assess()
	return standing.Failed, err
}

// stopIfDecided is errDecided if the passes that the last side has still to take could add nothing to its failure.
func (s *session) stopIfDecided() error {
	standing, err := s.assess()
	if err == nil && standing.Failed && standing.Located {
		return errDecided
	}
	return err
}
