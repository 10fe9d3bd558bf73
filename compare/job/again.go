package job

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

// This file has a rebuilt server show first whether it still has the last build's fault.

// failedPasses lists the passes in which a patch failed, without their runs. The levels with most streams
// come first, since they take least time. Each begins with its timed pass, which every other view is weighed by.
func failedPasses(outcome report.Variant) (passes []record.PassKey) {
	cells := slices.Clone(outcome.Result.Cells)
	slices.SortStableFunc(cells, func(a, b *result.Cell) int { return b.Level - a.Level })
	for _, each := range cells {
		level, at := outcome.Verdict.Levels[each.Key()], cellOf(outcome.Result, each)
		if level.Numerics != result.Different {
			continue
		}
		for _, row := range record.Views {
			failed := func(slice result.SliceResult) bool {
				return slice.View == string(row.View) && slice.Numerics == result.Different
			}
			// A view of the server's own tokens needs the others, so it stays in its place.
			if row.View == record.Timed || !row.Own && slices.ContainsFunc(level.Slices, failed) {
				passes = append(passes, record.PassKey{View: row.View, Phase: at.phase, Level: at.level})
			}
		}
	}
	if outcome.Verdict.Behaviour == result.Fail {
		passes = append(passes, record.PassKey{View: record.Behaviour})
	}
	return passes
}

// failedFirst moves those passes to the front. After each view of them the job ends if the patch has failed again.
func (s *state) failedFirst(steps []step) []step {
	if !s.kept || !s.mayStopEarly() || len(s.failedBefore) == 0 {
		return steps
	}
	rank := func(each step) int {
		key := each.pass
		if key.Run = 0; key.View == record.Behaviour {
			key.Level = 0
		}
		if at := slices.Index(s.failedBefore, key); at >= 0 && each.do == take {
			return at
		}
		return len(s.failedBefore)
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(rank(a), rank(b)) })
	for i := 1; i < len(steps); i++ {
		if rank(steps[i]) != rank(steps[i-1]) {
			steps[i].stopsIf = func(verdict *standing) bool { return verdict.failed }
		}
	}
	return steps
}
