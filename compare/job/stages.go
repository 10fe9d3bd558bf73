package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// A stage gives the next steps of one part of a job. It is asked again when they are done, until it gives none. If it
// needs the verdict and that is nil, it gives askJudge.
type stage func(s *state, verdict *standing) []step

var (
	// plannedStages take what the design asks for, the most needed first.
	plannedStages = []stage{weighFirstStart, firstRunAlone, stopIfFailed, plannedRuns, earlierAddedRuns}
	// allStages go on with what doubt or a budget adds.
	allStages = append(slices.Clip(plannedStages), runsInDoubt, scoreReference, settleDoubts, spendBudget, settleDoubts)

	askJudge = []step{{do: judge}}
)

const (
	// slowStart is the time from which a start is worth saving.
	slowStart = time.Minute
	// mostBudgetedRuns is where a generous budget stops being spent.
	mostBudgetedRuns = 16
	// mostDoublings bounds the runs that are added, without --max-runs, for a loss of speed that is not proven.
	mostDoublings = 2
)

// weighFirstStart makes the design economical if the first start of a managed server is slow. Both designs begin with
// the first run of each side, so none of that is lost.
func weighFirstStart(s *state, _ *standing) (steps []step) {
	first := slices.IndexFunc(s.sides, side.Managed)
	if !s.designIsOpen || first < 0 {
		return nil
	}
	if !s.sides[first].up {
		for i, running := range s.sides[:first] {
			steps = append(steps, s.stepsOf(turn{side: i, passes: running.Passes(record.EachRun, 1, 1)})...)
		}
		return append(steps, step{do: start, side: first})
	}
	starts := s.sides[first].stored.Starts // any before the last are of attempts that left no pass
	if s.designIsOpen = false; *starts[len(starts)-1].LoadS <= slowStart.Seconds() {
		return nil
	}
	s.adopt(s.design.fit(true))
	steps = []step{{do: store, side: first}}
	if s.design.savesStarts {
		steps[0].activity = "a start takes over a minute, so as few as possible are taken; --starts N takes more"
	}
	return steps
}

func firstRunAlone(s *state, _ *standing) []step {
	if !s.design.staged() {
		return nil
	}
	return s.takeRuns(1)
}

// mayStopEarly is false for a capture that is taken alone, since the policy that will judge it is not known. It is
// false too if a reference is to come, which can overturn a failure.
func (s *state) mayStopEarly() bool {
	return s.design.staged() && len(s.sides) > 1 && !s.referenceToCome
}

func stopIfFailed(s *state, verdict *standing) []step {
	switch {
	case !s.mayStopEarly():
	case verdict == nil:
		return askJudge
	case verdict.failed:
		return []step{{do: finish}}
	}
	return nil
}

// plannedRuns takes the design's runs, as far as a budget lets it choose.
func plannedRuns(s *state, _ *standing) []step {
	runs := s.design.runs
	for s.design.staged() && runs > s.scheduled && !s.affords(s.layOut(s.runs+1, runs)) {
		runs--
	}
	if runs < s.design.runs {
		s.design.runs = runs
		warning := fmt.Sprintf("--budget leaves no time for run %d, so speed is known less well", runs+1)
		return []step{{do: tell, warning: warning}}
	}
	return s.takeRuns(runs)
}

// earlierAddedRuns finishes the runs that an interrupted attempt had added.
func earlierAddedRuns(s *state, _ *standing) []step { return s.takeRuns(s.scheduled) }

// runsInDoubt doubles the runs while speed is in doubt: in any doubt under --max-runs, and otherwise in one that keeps
// the patch from passing.
func runsInDoubt(s *state, verdict *standing) []step {
	most := s.plan.MaxRuns
	if most == 0 && s.design.fitted && (len(s.sides) > 1 || s.design.economical) {
		most = s.design.runs << mostDoublings
	}
	if s.runs >= most || s.design.spendsBudget() { // a budget adds all that it can anyway
		return nil
	} else if verdict == nil {
		return askJudge
	}
	runs, inDoubt := min(2*s.runs, most), verdict.needsRuns
	if s.plan.MaxRuns > 0 {
		inDoubt = verdict.wantsRuns
	}
	if !inDoubt || !s.affords(s.layOut(s.runs+1, runs)) {
		return nil
	}
	if s.plan.MaxRuns == 0 {
		s.speedTests++ // under --max-runs, all are counted from the first
	}
	announce := step{do: tell, activity: fmt.Sprintf("speed is in doubt, so the runs go up to %d", runs)}
	return append([]step{announce}, s.takeRuns(runs)...)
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
	unfollowed := func(side side) bool { return !slices.Contains(side.stored.Schedule.Forced, record.Followed) }
	if len(s.sides) == 1 || !s.sides[0].IsStock() || slices.ContainsFunc(s.sides, unfollowed) {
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
			steps = append(steps, s.stepsOf(turn{side: i, passes: passes, staysUp: s.staysUp(0)})...)
		}
		if s.twinLooks = look; len(steps) == 0 {
			continue
		} else if look > 1 && !s.affords(steps) { // without a first look, a small fault would pass
			s.twinLooks = s.plan.MostLooks()
			return []step{{do: tell, warning: "the numerics are in doubt, and --budget leaves no time to settle that; " +
				"--resume with more time would"}}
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

// spendBudget adds runs while they fit in the budget. Their number does not depend on the speeds that they show, so
// unlike runs that are added in doubt, they need no correction of the intervals.
func spendBudget(s *state, verdict *standing) []step {
	if !s.design.spendsBudget() || s.runs >= s.mostBudgetedRuns() || !s.affords(s.layOut(s.runs+1, s.runs+1)) {
		return nil
	}
	if steps := stopIfFailed(s, verdict); steps != nil {
		return steps
	}
	s.twinLooks = 0 // the new run may raise a doubt
	return s.takeRuns(s.runs + 1)
}

func (s *state) mostBudgetedRuns() int { return cmp.Or(s.plan.MaxRuns, mostBudgetedRuns) }

// takeRuns queues the runs after those that are done, up to the last.
func (s *state) takeRuns(last int) (steps []step) {
	if last <= s.runs {
		return nil
	}
	if last > s.scheduled {
		s.scheduled, steps = last, []step{{do: store}}
	}
	steps, s.runs = append(steps, s.layOut(s.runs+1, last)...), last
	if last == s.scheduled {
		steps = append(steps, step{do: store, complete: true})
	}
	return steps
}
