package job

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// A stage gives the next steps of one part of a job. It is asked again when they are done, until it gives none. If it
// needs the verdict and that is nil, it gives askJudge.
type stage func(s *state, verdict *standing) []step

var (
	// plannedStages take what the design asks for, the most needed first.
	plannedStages = []stage{weighFirstStart, plannedPasses, stopIfFailed, tellIfSure, alternate}
	// allStages go on with what doubt or a budget adds.
	allStages = append(slices.Clip(plannedStages), runsBeforeReference, scoreReference, settleDoubts, stopIfFailed,
		tellNumerics, addRuns, settleDoubts)

	askJudge = []step{{do: judge}}
)

// weighFirstStart has a capture that is taken alone save its starts, if the first is slow.
func weighFirstStart(s *state, _ *standing) []step {
	if !s.designIsOpen {
		return nil
	} else if !s.sides[0].up {
		return []step{{do: start}}
	}
	starts := s.sides[0].stored.Starts // any before the last are of attempts that left no pass
	slow, differs := s.designIfSlow()
	if s.designIsOpen = false; *starts[len(starts)-1].LoadS <= slowStart.Seconds() || !differs {
		return nil
	}
	s.design = slow
	return []step{{do: store, activity: "a start takes over a minute, so only one is taken; --starts N takes more"}}
}

func plannedPasses(s *state, _ *standing) (steps []step) {
	if s.laidOut {
		return nil
	}
	if s.laidOut, steps = true, s.layOut(); len(steps) == 0 || len(s.sides[0].stored.Passes) == 0 {
		return steps
	}
	return append([]step{{do: store}}, steps...) // a capture that was complete is no longer
}

// mayStopEarly is false for a capture that is taken alone, since the policy that will judge it is not known. It is
// false too if a reference is to come, which can overturn a failure.
func (s *state) mayStopEarly() bool { return s.design.fitted && !s.alone() && !s.referenceToCome }

func stopIfFailed(s *state, verdict *standing) []step {
	switch {
	case !s.mayStopEarly():
	case verdict == nil:
		return askJudge
	case verdict.failed:
		return s.endAtFailure(verdict)
	}
	return nil
}

// endAtFailure gives the job's last steps. A stock that is still up finishes its capture, so that the next build can be
// tested without starting it.
func (s *state) endAtFailure(verdict *standing) []step {
	s.failed, s.stages = true, nil
	steps := append(tellNumerics(s, verdict), step{do: checkAlive, side: 1}, step{do: stop, side: 1})
	if s.kept || !s.sides[0].up {
		return steps
	}
	stocks := slices.DeleteFunc(s.layOut(), func(each step) bool { return each.side != 0 })
	for i := range stocks {
		stocks[i].stopsIf = nil
	}
	if len(stocks) > 0 {
		steps = append(steps, step{do: tell, activity: "finishing its capture, to test the next build against"})
	}
	return append(steps, stocks...)
}

// tellIfSure is tellNumerics, unless more may yet be asked of them.
func tellIfSure(s *state, verdict *standing) []step {
	if s.referenceToCome || verdict != nil && len(verdict.doubts) > 0 {
		return nil
	}
	return tellNumerics(s, verdict)
}

// tellNumerics gives the user that verdict before any more time goes into speed.
func tellNumerics(s *state, verdict *standing) []step {
	if s.alone() || s.told {
		return nil
	} else if verdict == nil {
		return askJudge
	}
	s.told = true
	return []step{{do: tell, numerics: verdict.numerics}}
}

func runsBeforeReference(s *state, verdict *standing) []step {
	if !s.referenceToCome {
		return nil
	}
	return addRuns(s, verdict) // while the servers are still up
}

func scoreReference(s *state, _ *standing) []step {
	if !s.referenceToCome {
		return nil
	}
	s.referenceToCome = false
	return []step{{do: reference}}
}

// settleDoubts takes what the verdict still hangs on after the runs: a first look at twins or a probe that had seemed
// needless, and then further looks.
func settleDoubts(s *state, verdict *standing) []step {
	followed := func(side side) bool { return slices.Contains(side.stored.Schedule.Forced, record.Followed) }
	if s.alone() || s.absent || !followed(s.patched()) || !followed(s.sides[0]) && !s.kept {
		return nil
	}
	for s.twinLooks < s.plan.MostLooks() {
		look := s.twinLooks + 1
		var steps []step
		for i, side := range s.sides {
			passes := s.lackingInLook(side, look)
			if len(passes) > 0 && verdict == nil {
				return askJudge
			}
			passes = slices.DeleteFunc(passes, func(key record.PassKey) bool {
				return len(verdict.doubtsOn(key)) == 0 && !side.stored.Has(key.FirstOfLook())
			})
			steps = append(steps, s.stepsOf(turn{side: i, passes: passes})...)
		}
		if s.twinLooks = look; len(steps) == 0 {
			continue
		}
		if look > 1 && (!s.fitsBudget(steps) || s.runsAdded && !s.withinBound(steps)) { // a small fault needs the first
			s.twinLooks = s.plan.MostLooks()
			return []step{{do: tell, warning: "the numerics are in doubt, and there is no time left to settle that; " +
				"--resume with a larger --budget would"}}
		}
		announce := step{do: tell, activity: "the numerics are in doubt, so more is asked of both servers"}
		return append([]step{announce}, steps...)
	}
	return nil
}

// lackingInLook lists the passes of a look that a side has yet to take. A later look repeats only the twins that the
// first one had.
func (s *state) lackingInLook(side side, look int) []record.PassKey {
	passes := slices.Concat(side.Passes(record.Last, 1, 1), side.Passes(record.EachLook, look, look))
	return slices.DeleteFunc(passes, func(key record.PassKey) bool {
		first := record.PassKey{View: key.View, Phase: key.Phase, Level: key.Level, Run: 1}
		return !key.Row().InDoubt || side.stored.Has(key) || look > 1 && (!key.View.IsTwin() || !side.stored.Has(first))
	})
}
