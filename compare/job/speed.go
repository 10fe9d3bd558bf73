package job

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// This file has the stages that add runs for the sake of speed.

// alternate times stock once more after the patched side, where they are apart. A machine that warms up or grows busier
// then favours neither.
func alternate(s *state, _ *standing) (steps []step) {
	d := s.design
	if s.alone() || !s.apart || s.kept || !d.fitted || d.proves() || d.numericsOnly || d.budget > 0 || s.plan.Quick {
		return nil
	}
	var all, traffic []record.PassKey
	for _, key := range slices.Backward(s.sides[0].SpeedLevels()) {
		key.Run = 2
		// Each run of traffic has arrivals of its own, so it counts only if both sides have it.
		if all = append(all, key); s.sides[0].Cost(key).Arrives {
			traffic = append(traffic, key)
		}
	}
	return append(s.stepsOf(turn{side: 1, passes: traffic}), s.stepsOf(turn{side: 0, passes: all})...)
}

// addRuns takes more runs at the levels whose speed is in doubt, or at all while a budget lasts.
func addRuns(s *state, verdict *standing) []step {
	if s.design.numericsOnly || s.design.mostRuns <= s.design.runs || s.absent {
		return nil
	} else if verdict == nil {
		return askJudge
	}
	steps := s.moreRuns(s.levelsInDoubt(verdict), verdict.needsStarts && s.together())
	switch {
	case len(steps) == 0 || !s.withinBound(steps):
		return nil
	case !s.fitsBudget(steps):
		if s.runsAdded || s.together() || s.patched().stored.RunsOf(record.Timed, steps[0].pass) > 1 {
			return nil
		}
		s.runsAdded = true
		return []step{{do: tell, warning: "--budget leaves no time for run 2, so speed is known less well"}}
	case !s.spendsBudget():
		steps = append([]step{{do: tell, side: len(s.sides) - 1, activity: "speed is in doubt, so more is timed"}}, steps...)
	}
	s.runsAdded, s.twinLooks = true, 0 // the new runs may raise a doubt about the numerics
	return append(steps, step{do: store})
}

// levelsInDoubt lists the first runs of those that more runs are worth taking at. Any doubt is worth it where a run
// costs no start, or up to a claim's last rung. Otherwise only one by which the patch may well be too slow is.
func (s *state) levelsInDoubt(verdict *standing) []record.PassKey {
	levels := s.patched().SpeedLevels()
	doubted := slices.DeleteFunc(slices.Clone(levels), func(key record.PassKey) bool {
		at, anyDoubt := cell{key.Phase, key.Level}, s.together() && s.sides[0].up && !s.plan.Quick
		if s.design.proves() {
			anyDoubt = s.patched().stored.RunsOf(record.Timed, key) < slices.Max(s.design.rungs)
		}
		return !slices.Contains(verdict.needsRuns, at) && (!anyDoubt || !slices.Contains(verdict.wantsRuns, at))
	})
	switch {
	case s.spendsBudget() && (!verdict.failed || !s.mayStopEarly()):
		return levels
	case len(doubted) == 0 || verdict.unproven && s.alone():
		return nil
	case verdict.unproven: // until the sides have taken turns at every level
		return levels
	}
	return doubted
}

// moreRuns gives the steps that take some levels to their next number of runs. Afresh has the servers started anew.
func (s *state) moreRuns(levels []record.PassKey, afresh bool) (steps []step) {
	byRun, last := map[int][]record.PassKey{}, 0
	for _, key := range levels {
		runs := s.patched().stored.RunsOf(record.Timed, key)
		for key.Run = runs + 1; key.Run <= min(s.design.nextRuns(runs), s.design.mostRuns); key.Run++ {
			byRun[key.Run], last = append(byRun[key.Run], key), max(last, key.Run)
		}
	}
	// The side that is up goes first, which saves a start. A kept stock has not been timed yet, and so does.
	stockFirst := s.sides[0].up && !s.patched().up || s.kept && len(byRun[2]) > 0
	for run := 2; run <= last; run++ {
		keys, firstOfStart := byRun[run], 0
		if len(keys) == 0 {
			continue
		} else if run%2 == 0 {
			slices.Reverse(keys)
		}
		if s.design.starts > 0 || afresh {
			firstOfStart = run
		}
		for _, each := range s.timedTurns(keys, stockFirst, true) {
			each.firstOfStart, each.anew = firstOfStart, s.kept || each.paired
			steps = append(steps, s.stepsOf(each)...)
		}
		stockFirst = !stockFirst
	}
	return steps
}

// withinBound says that some steps keep a job with default flags to twice the starts and tokens of its dry run. A job
// with a kept stock may take as much as one without.
func (s *state) withinBound(steps []step) bool {
	if !s.design.fitted || s.design.proves() || s.design.budget > 0 || s.alone() {
		return true
	}
	afresh := *s
	afresh.kept, afresh.laidOut, afresh.stages, afresh.queue, afresh.sides = false, false, plannedStages, nil, nil
	var planned, spent Course
	// A full batch has many tokens for the time that it takes, so it earns no further runs.
	fitted := func(key record.PassKey) bool { return s.sides[0].stored.Workload.Fitted(key.Phase) }
	for i, each := range s.sides {
		empty := *each.stored
		empty.Passes, empty.Starts = nil, nil
		afresh.sides = append(afresh.sides, side{Side: each.Side, stored: &empty, up: !each.Managed()})
		starts := map[int]bool{}
		for _, pass := range each.stored.Passes {
			if !fitted(pass.PassKey) && (i > 0 || !s.kept || pass.Began.After(s.patched().stored.Created)) {
				cost := each.Cost(pass.PassKey)
				spent.Amount, starts[pass.Start] = spent.Plus(cost.Amount).Plus(cost.WarmUp), true
			}
		}
		if each.Managed() {
			spent.Starts += max(len(starts), each.launches)
		}
	}
	_, whole := rehearse(afresh, 0, assumedVerdict(false))
	planned.add(afresh.workOf(slices.DeleteFunc(whole, func(each step) bool { return fitted(each.pass) })))
	spent.add(s.workOf(steps))
	return spent.Starts <= mostOverPlan*planned.Starts && spent.OutputTokens <= mostOverPlan*planned.OutputTokens
}
