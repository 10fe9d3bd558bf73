package capture

import (
	"cmp"
	"context"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// A turn is the passes that one side runs before another has the machine.
// For a managed server it is one start.
type turn struct {
	side   *side
	passes []record.PassKey
}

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

// startOf is the start of a managed server, from 0, that a run belongs in.
func (p *Plan) startOf(run int) int { return (run - 1) * cmp.Or(p.Starts, p.Runs) / p.Runs }

// takeTurns skips the passes that an earlier attempt finished.
func (s *session) takeTurns(ctx context.Context, turns []turn) error {
	s.passesRemaining = 0
	for i := range turns {
		turns[i].passes = slices.DeleteFunc(turns[i].passes, turns[i].side.has)
		s.passesRemaining += len(turns[i].passes)
	}
	for _, turn := range turns {
		if len(turn.passes) > 0 {
			if err := turn.side.take(ctx, turn.passes); err != nil {
				return err
			}
		}
	}
	return nil
}

// turns lays out runs first to last. Every other round reverses the order of the sides (ABBA, or ABCCBA),
// so that steady drift favours none. The passes that are not timed come with the first batch of runs,
// after its timed ones, where they cannot warm one side's card.
func (s *session) turns(first, last int) []turn {
	if s.sides[0].isReference() {
		return []turn{{s.sides[0], s.referencePasses()}}
	}
	var turns []turn
	alternate := func(round int, passes []record.PassKey) {
		order := slices.Clone(s.sides)
		if round%2 == 1 {
			slices.Reverse(order)
		}
		for _, side := range order {
			turns = append(turns, turn{side, slices.Clone(passes)})
		}
	}
	if !slices.ContainsFunc(s.sides, (*side).managed) {
		for run := first; run <= last; run++ {
			for _, pass := range s.passes(record.Timed, run, run) {
				alternate(run-1, []record.PassKey{pass})
			}
		}
		if first == 1 {
			for _, side := range s.sides {
				turns = append(turns, turn{side, slices.Concat(s.untimedPasses(side), s.forcedPasses(side))})
			}
		}
		return turns
	}

	startOf := s.plan.startOf
	for run := first; run <= last; {
		end := run
		for end < last && startOf(end+1) == startOf(run) {
			end++
		}
		alternate(startOf(run), s.passes(record.Timed, run, end))
		run = end + 1
	}
	if first == 1 {
		sides := len(s.sides)
		for i := range sides {
			// The last round may begin with a side that follows, so the free passes go in each side's first start.
			opening, closing := &turns[i], &turns[len(turns)-sides+i]
			opening.passes = append(opening.passes, s.untimedPasses(opening.side)...)
			closing.passes = append(closing.passes, s.forcedPasses(closing.side)...)
		}
	}
	return turns
}

func (s *session) passes(view record.View, firstRun, lastRun int) []record.PassKey {
	var passes []record.PassKey
	for run := firstRun; run <= lastRun; run++ {
		for _, phase := range s.workload.Phases {
			levels := slices.Clone(s.levelsOf(phase))
			if run%2 == 0 {
				slices.Reverse(levels) // so that a fault of high concurrency is not mistaken for one that comes with age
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

// untimedPasses lists the other passes that generate freely.
func (s *session) untimedPasses(side *side) (passes []record.PassKey) {
	if !s.schedule.TimingLogprobs {
		passes = s.passes(record.Untimed, 1, min(s.plan.Runs, 2))
	}
	// Once the side's tokens have been scored as text, its scripts must stay what they are.
	server, scored := side.expectedServer(), slices.Contains(side.writer.Schedule.Forced, record.Scored)
	if (s.plan.Follow || s.plan.RoundingProbe) && server.Supports.NativeTokenIDs && !scored {
		passes = append(passes, s.passes(record.Scripted, 1, 1)...)
	}
	// The stage comes before following, which drops streams, so that what it asks before a cancel really is.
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
			return !s.teacher.Server.Supports.ForcedDecoding && !slices.ContainsFunc(s.requests, greedy)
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
	if s.plan.RoundingProbe && side == s.sides[0] {
		passes = append(passes, slices.DeleteFunc(s.passes(record.Probe, 1, 2), func(key record.PassKey) bool {
			return key.Level != s.levelsOf(key.Phase)[0]
		})...)
	}
	return passes
}
