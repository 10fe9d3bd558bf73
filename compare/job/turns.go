package job

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// A turn is the passes that one side takes before another has the machine, or that both take in rounds.
type turn struct {
	side   int
	paired bool
	passes []record.PassKey

	firstOfStart int  // as in a step
	anew         bool // a pass that is stored already is taken again
	mayStop      bool // before each view that is not timed, the job ends if the patch has failed and the cause is known
}

// stepsOf leaves out the passes that an earlier attempt finished.
func (s *state) stepsOf(t turn) (steps []step) {
	view := record.Timed
	for _, key := range t.passes {
		next := step{do: take, side: t.side, pass: key, firstOfStart: t.firstOfStart}
		lacks := func(side int) bool { return t.anew || !s.sides[side].stored.Has(key) }
		switch {
		case t.paired && lacks(0) && lacks(1):
			next.do = pair
		case t.paired && lacks(1):
			next.side = 1
		case !lacks(t.side):
			continue
		}
		if t.mayStop && key.View != view {
			next.stopsIf = func(verdict *standing) bool { return verdict.failed && verdict.located }
		}
		steps, view = append(steps, next), key.View
	}
	for i, side := range s.sides {
		if len(steps) > 0 && side.Managed() && (t.paired || i == t.side) {
			steps = append(steps, step{do: checkAlive, side: i})
		}
	}
	return steps
}

// layOut gives the steps of the planned runs, and of the passes that are not timed. Those come after the timed ones of
// their turn, where they cannot warm one side's card.
func (s *state) layOut() (steps []step) {
	if s.sides[0].IsReference() {
		return s.stepsOf(turn{passes: s.sides[0].ReferencePasses()})
	}
	turns, takers := s.plannedTurns(), len(s.sides)
	if s.kept {
		takers = 1
	}
	opening, closing := turns[:min(takers, len(turns))], turns[max(len(turns)-takers, 0):]
	if turns[0].paired {
		turns = append(turns, turn{side: 0}, turn{side: 1})
		opening, closing = turns[len(turns)-takers:], turns[len(turns)-takers:]
	}
	for i := range takers {
		// A side can follow only answers that exist already, and the last start may be such a side's. So the passes that
		// generate freely go in each side's first start, and the others in its last.
		opens, closes := s.sides[opening[i].side], s.sides[closing[i].side]
		opening[i].passes = slices.Concat(opening[i].passes, opens.Passes(record.TwoRuns, 1, s.design.runs),
			opens.Passes(record.First, 1, 1))
		closing[i].passes = append(closing[i].passes, s.lastPasses(closes)...)
	}
	s.addTwins(turns)
	if turns[0].paired {
		// Both sides have answered by now, so stock's rounding noise may be all that a failure still waits for.
		// Only the passes whose tokens it follows come before it.
		rank := map[record.View]int{record.Untimed: -2, record.Scripted: -2, record.Probe: -1}
		slices.SortStableFunc(opening[0].passes, func(a, b record.PassKey) int { return rank[a.View] - rank[b.View] })
	}
	for _, turn := range turns {
		turn.mayStop = s.mayStopEarly() && (turn.side == 1 || turns[0].paired)
		steps = append(steps, s.stepsOf(turn)...)
	}
	return s.failedFirst(steps)
}

// plannedTurns has the timed passes, start by start. Every other start reverses the order of the sides (ABBA), so that
// steady drift favours neither.
func (s *state) plannedTurns() (turns []turn) {
	d, groups := s.design, s.design.starts
	if groups == 0 && s.apart && !s.kept && !d.numericsOnly {
		groups = min(2, d.runs) // in which the patched side's two turns share a start
	}
	groups = max(groups, 1)
	for group := range groups {
		first, last := (group*d.runs+groups-1)/groups+1, ((group+1)*d.runs+groups-1)/groups
		for _, each := range s.timedTurns(s.patched().Passes(record.EachRun, first, last), group%2 == 0, !s.kept) {
			if d.starts > 0 {
				each.firstOfStart = first
			}
			turns = append(turns, each)
		}
	}
	return turns
}

// timedTurns has the sides take some timed passes.
func (s *state) timedTurns(passes []record.PassKey, stockFirst, withStock bool) []turn {
	stock, patched := turn{passes: passes}, turn{side: len(s.sides) - 1, passes: slices.Clone(passes)}
	switch {
	case s.alone() || !withStock:
		return []turn{patched}
	case s.together():
		return []turn{{paired: true, passes: passes}}
	case stockFirst:
		return []turn{stock, patched}
	}
	return []turn{patched, stock}
}

// lastPasses leaves out the probe of a capture against a baseline that is saving time. It needs one only to serve as a
// later baseline.
func (s *state) lastPasses(side side) []record.PassKey {
	return slices.DeleteFunc(side.Passes(record.Last, 1, 1), func(key record.PassKey) bool {
		return key.View == record.Probe && !side.IsStock() && s.design.fitted && s.design.mostRuns > s.design.runs
	})
}

// addTwins gives each side its twins as late as it can, when most is known of whether they are needed. Stock's come in
// an earlier turn than the patched side's, which follow them. Within a turn they come before following, which takes
// far longer, and which a failure makes needless.
func (s *state) addTwins(turns []turn) {
	for i, side := range slices.Backward(s.sides) {
		for len(turns) > 0 && turns[len(turns)-1].side != i {
			turns = turns[:len(turns)-1]
		}
		if len(turns) == 0 {
			return
		}
		last := &turns[len(turns)-1]
		at := slices.IndexFunc(last.passes, func(key record.PassKey) bool { return key.View == record.Followed })
		if at < 0 {
			at = len(last.passes)
		}
		last.passes = slices.Insert(last.passes, at, side.Passes(record.EachLook, 1, 1)...)
	}
}
