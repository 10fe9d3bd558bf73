package job

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// A turn is the passes that one side takes before another has the machine.
type turn struct {
	side    int
	passes  []record.PassKey
	staysUp bool // a managed server is not stopped after it
	mayStop bool // before each view that is not timed, the job ends if the patch has failed
}

// stepsOf leaves out the passes that an earlier attempt finished.
func (s *state) stepsOf(t turn) (steps []step) {
	side, view := s.sides[t.side], record.Timed
	for _, key := range t.passes {
		if !side.stored.Has(key) {
			steps = append(steps, step{do: take, side: t.side, pass: key, mayStop: t.mayStop && key.View != view})
			view = key.View
		}
	}
	if len(steps) > 0 && side.Managed() {
		if steps = append(steps, step{do: checkAlive, side: t.side}); !t.staysUp {
			steps = append(steps, step{do: stop, side: t.side})
		}
	}
	return steps
}

// layOut gives the steps of some runs. The passes that are not timed come with the first batch of runs, after its
// timed ones, where they cannot warm one side's card.
func (s *state) layOut(first, last int) (steps []step) {
	if first > last {
		return nil
	} else if s.sides[0].IsReference() {
		return s.stepsOf(turn{passes: s.sides[0].ReferencePasses()})
	}
	turns, sides := s.timedTurns(first, last), len(s.sides)
	opening, closing := turns[:sides], turns[len(turns)-sides:]
	if !s.anyManaged() {
		for i := range s.sides {
			turns = append(turns, turn{side: i})
		}
		opening, closing = turns[len(turns)-sides:], turns[len(turns)-sides:]
	}
	for i := range sides {
		opens, closes := s.sides[opening[i].side], s.sides[closing[i].side]
		opening[i].passes = append(opening[i].passes, opens.Passes(record.TwoRuns, first, last)...)
		if first == 1 {
			// A side can follow only answers that exist already, and the last round may begin with such a side. So the
			// passes that generate freely go in each side's first start, and the others in its last.
			opening[i].passes = append(opening[i].passes, opens.Passes(record.First, 1, 1)...)
			closing[i].passes = append(closing[i].passes, s.lastPasses(closes)...)
		}
	}
	if first == 1 {
		s.addTwins(turns)
	}
	turns[len(turns)-1].mayStop = last == 1 && s.mayStopEarly()
	for _, turn := range turns {
		steps = append(steps, s.stepsOf(turn)...)
	}
	return steps
}

// lastPasses leaves out the probe of an economical capture against a baseline, which needs one only to serve as a
// later baseline.
func (s *state) lastPasses(side side) []record.PassKey {
	return slices.DeleteFunc(side.Passes(record.Last, 1, 1), func(key record.PassKey) bool {
		return key.View == record.Probe && !side.IsStock() && s.design.staged()
	})
}

// addTwins gives each side its twins as late as it can, when most is known of whether they are needed. Stock's come in
// an earlier turn than the patched side's, which follow them. Within a turn they come before following, which takes
// far longer, and which a failure makes needless.
func (s *state) addTwins(turns []turn) {
	for i, side := range slices.Backward(s.sides) {
		for turns[len(turns)-1].side != i {
			turns = turns[:len(turns)-1]
		}
		last := &turns[len(turns)-1]
		at := slices.IndexFunc(last.passes, func(key record.PassKey) bool { return key.View == record.Followed })
		if at < 0 {
			at = len(last.passes)
		}
		last.passes = slices.Insert(last.passes, at, side.Passes(record.EachLook, 1, 1)...)
	}
}

// timedTurns has a round for each start, or for each pass where no server has to be started. Every other round reverses
// the order of the sides (ABBA, or ABCCBA), so that steady drift favours none.
func (s *state) timedTurns(first, last int) (turns []turn) {
	addRound := func(round, lastRun int, passes []record.PassKey) {
		for i := range s.sides {
			if round%2 == 1 {
				i = len(s.sides) - 1 - i
			}
			turns = append(turns, turn{side: i, passes: slices.Clone(passes), staysUp: s.staysUp(lastRun)})
		}
	}
	if !s.anyManaged() {
		for _, pass := range s.sides[0].Passes(record.EachRun, first, last) {
			addRound(pass.Run-1, pass.Run, []record.PassKey{pass})
		}
		return turns
	}
	for run := first; run <= last; {
		end := run
		for end < last && s.design.startOf(end+1) == s.design.startOf(run) {
			end++
		}
		addRound(s.design.startOf(run), end, s.sides[0].Passes(record.EachRun, run, end))
		run = end + 1
	}
	return turns
}

// staysUp says that a managed server is left running after a run, in case the next turn is its own too. The runs
// that doubt adds to a pair get starts of their own, because only starts narrow the interval.
func (s *state) staysUp(run int) bool {
	return s.design.savesStarts && (run <= s.design.runs || len(s.sides) == 1 || s.design.budget > 0)
}
