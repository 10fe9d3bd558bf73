package capture

import (
	"cmp"
	"context"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// A turn is the passes that one side runs before another has the machine. A managed server is started for it, unless
// it has stayed up.
type turn struct {
	side    *side
	passes  []record.PassKey
	staysUp bool
	judged  bool // the gate is asked before each kind of untimed pass whether that is still needed
}

// takeTurns skips the passes that an earlier attempt finished, and those that the verdict does not hang on.
func (s *session) takeTurns(ctx context.Context, turns []turn) error {
	for i := range turns {
		turns[i].passes = slices.DeleteFunc(turns[i].passes, turns[i].side.has)
	}
	for i, next := range turns {
		passes := next.passes
		if len(passes) > 0 && s.runsDone <= s.design.runs && !s.affords(turns[i:]) {
			s.warnOnce("--budget is too short for what cannot be left out, so the capture will take longer")
		}
		for n, key := range passes {
			if next.judged && key.View != record.Timed && (n == 0 || passes[n-1].View != key.View) {
				if err := s.stopIfDecided(); err != nil {
					return err
				}
			}
			queue := append([]turn{next}, turns[i+1:]...)
			queue[0].passes = passes[n:]
			wanted, err := next.side.wants(key)
			if wanted && err == nil {
				err = next.side.take(ctx, queue)
			}
			if err != nil {
				return err
			}
		}
		if len(passes) > 0 {
			if err := next.side.endTurn(ctx, next.staysUp); err != nil {
				return err
			}
		}
	}
	s.outlook = outlook{} // what comes next has yet to be decided
	return nil
}

// turns lays out runs first to last. Every other round reverses the order of the sides (ABBA, or ABCCBA),
// so that steady drift favours none. The passes that are not timed come with the first batch of runs,
// after its timed ones, where they cannot warm one side's card.
func (s *session) turns(first, last int) []turn {
	if first > last {
		return nil
	} else if s.sides[0].isReference() {
		return []turn{{side: s.sides[0], passes: s.referencePasses()}}
	}
	turns := s.timedTurns(first, last)
	sides := len(s.sides)
	opening, closing := turns[:sides], turns[len(turns)-sides:]
	if !slices.ContainsFunc(s.sides, (*side).managed) {
		for _, side := range s.sides {
			turns = append(turns, turn{side: side})
		}
		opening, closing = turns[len(turns)-sides:], turns[len(turns)-sides:]
	}
	for i := range sides {
		if !s.schedule.TimingLogprobs {
			opening[i].passes = append(opening[i].passes, s.passes(record.Untimed, first, min(last, 2))...)
		}
		if first == 1 {
			// A side can follow only answers that exist already, and the last round may begin with such a side. So the
			// passes that generate freely go in each side's first start, and the forced ones in its last.
			opening[i].passes = append(opening[i].passes, s.freePasses(opening[i].side)...)
			closing[i].passes = append(closing[i].passes, s.forcedPasses(closing[i].side)...)
		}
	}
	if first == 1 {
		s.addTwins(turns)
	}
	turns[len(turns)-1].judged = last == 1 && s.mayStopEarly()
	return turns
}

// addTwins gives each side its twins as late as it can, when most is known of whether they are needed. Stock's come in
// an earlier turn than the patched side's, which follow them. Within a turn they come before the other forced passes,
// which take far longer, and which a failure makes needless.
func (s *session) addTwins(turns []turn) {
	for _, side := range slices.Backward(s.sides) {
		for turns[len(turns)-1].side != side {
			turns = turns[:len(turns)-1]
		}
		last := &turns[len(turns)-1]
		at := slices.IndexFunc(last.passes, func(key record.PassKey) bool { return key.View == record.Followed })
		if at < 0 {
			at = len(last.passes)
		}
		last.passes = slices.Insert(last.passes, at, s.twinPasses(side, 1)...)
	}
}

// timedTurns has a round for each start, or for each pass where no server has to be started.
func (s *session) timedTurns(first, last int) (turns []turn) {
	alternate := func(round, run int, passes []record.PassKey) {
		order := slices.Clone(s.sides)
		if round%2 == 1 {
			slices.Reverse(order)
		}
		for _, side := range order {
			turns = append(turns, turn{side: side, passes: slices.Clone(passes), staysUp: s.staysUp(run)})
		}
	}
	if !slices.ContainsFunc(s.sides, (*side).managed) {
		for _, pass := range s.passes(record.Timed, first, last) {
			alternate(pass.Run-1, pass.Run, []record.PassKey{pass})
		}
		return turns
	}
	startOf := s.design.startOf
	for run := first; run <= last; {
		end := run
		for end < last && startOf(end+1) == startOf(run) {
			end++
		}
		alternate(startOf(run), end, s.passes(record.Timed, run, end))
		run = end + 1
	}
	return turns
}

func (s *session) passes(view record.View, firstRun, lastRun int) []record.PassKey {
	var passes []record.PassKey
	for run := firstRun; run <= lastRun; run++ {
		for _, phase := range s.workload.Phases {
			levels := slices.Clone(s.levelsOf(phase))
			if run%2 == 0 {
				slices.Reverse(levels) // so that a fault of high concurrency is not taken for one that comes with age
			}
			if view == record.Timed && run > s.workload.RunsOf(phase, run) {
				continue
			}
			for _, level := range levels {
				passes = append(passes, record.PassKey{View: view, Phase: phase, Level: level, Run: run})
			}
		}
	}
	return passes
}

// freePasses lists the passes outside the runs that generate freely.
func (s *session) freePasses(side *side) (passes []record.PassKey) {
	// A capture that has scored its answers as text must not get new answers, which those scores would not match.
	server, scored := side.expectedServer(), slices.Contains(side.writer.Schedule.Forced, record.Scored)
	if (s.plan.Follow || s.plan.RoundingProbe) && server.Supports.NativeTokenIDs && !scored {
		passes = append(passes, s.passes(record.Scripted, 1, 1)...)
	}
	// The behaviour stage compares answers from before and after a cancelled request. Following cancels many, so the
	// stage must come first.
	return append(passes, s.behaviourPasses()...)
}

// expectedServer takes a server that has never been started to be like stock's.
func (s *side) expectedServer() *record.Server {
	return cmp.Or(s.knownServer(), &s.session.teacher.Server)
}

// forcedPasses lists the teacher-forced passes that are wanted. Those that a server turns out
// not to support are skipped when their time comes.
func (s *session) forcedPasses(side *side) []record.PassKey {
	if s.workload.TopLogprobs == 0 {
		return nil
	}
	var passes []record.PassKey
	if s.plan.Follow {
		// A sampled answer can be scored only by a server that can be forced.
		passes = slices.DeleteFunc(s.passes(record.Followed, 1, 1), func(key record.PassKey) bool {
			greedy := func(request record.Request) bool { return request.SentIn(key) && request.Sampling == nil }
			return !s.teacher.Server.Supports.ForcedDecoding && !slices.ContainsFunc(s.requests, greedy) ||
				key.Level < side.lowestLevel(key.Phase)
		})
	}
	if s.plan.PromptScoring && s.teacher.Server.Supports.PromptScoring {
		runs := 1
		if side.isTeacher() {
			runs = 2 // the second is this view's noise
		}
		passes = append(passes, s.passes(record.Scored, 1, runs)...)
	}
	server := side.expectedServer()
	if !namesIDs(server) || !server.Supports.TokenIDPrompts {
		return passes
	}
	if s.plan.Follow {
		runs := 1
		if !side.isTeacher() && !server.Supports.ForcedDecoding {
			runs = 2
		}
		passes = append(passes, slices.DeleteFunc(s.passes(record.Rescored, 1, runs), func(key record.PassKey) bool {
			deep := func(request record.Request) bool { return request.SentIn(key) && request.MaxTokens >= deepAnswer }
			return !slices.ContainsFunc(s.requests, deep)
		})...)
	}
	return append(passes, s.probePasses(side)...)
}

// probePasses are the first side's. One that follows a baseline needs them only to serve as a later baseline, so an
// economical run skips them.
func (s *session) probePasses(side *side) []record.PassKey {
	if !s.plan.RoundingProbe || side != s.sides[0] || !side.isTeacher() && s.design.staged() {
		return nil
	}
	return slices.DeleteFunc(s.passes(record.Probe, 1, 2), func(key record.PassKey) bool {
		return key.Level != s.levelsOf(key.Phase)[0]
	})
}
