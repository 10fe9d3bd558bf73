package capture

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// mostTrialsAtOnce is enough to put requests with different settings into one batch of a sampling kernel.
const mostTrialsAtOnce = 8

// Passes lists the side's passes of the views that have one place in the order. Where that place comes again, first
// and last say for which runs, or which looks. A server that has never been started is taken to be like stock's; the
// passes that it turns out not to support are skipped when their time comes.
func (s *Side) Passes(when record.When, first, last int) (passes []record.PassKey) {
	taker := s.taker()
	for _, row := range record.Views {
		if row.When != when || !row.Taken(taker) {
			continue
		}
		switch when {
		case record.EachRun:
			passes = append(passes, s.session.runs(row.View, first, last)...)
		case record.TwoRuns:
			passes = append(passes, s.session.runs(row.View, first, min(last, 2))...)
		case record.EachLook:
			// All the leads of a cell come before those of the next.
			for _, key := range s.session.runs(row.View, 1, 1) {
				for key.Run = (first-1)*record.TwinsPerLook + 1; key.Run <= last*record.TwinsPerLook; key.Run++ {
					passes = append(passes, key)
				}
			}
		default:
			passes = append(passes, s.session.runs(row.View, row.Run, row.Run)...)
		}
	}
	return slices.DeleteFunc(passes, s.skips)
}

func (s *Side) taker() record.Taker {
	session, plan := s.session, s.session.Plan
	return record.Taker{
		Follow: plan.Follow, PromptScoring: plan.PromptScoring, RoundingProbe: plan.RoundingProbe,
		Behaviour: plan.Behaviour,
		Logprobs:  session.workload.TopLogprobs > 0, TimingLogprobs: session.Schedule.TimingLogprobs,
		Can: cmp.Or(s.knownServer(), &session.stock.Server).Supports, StockCan: session.stock.Server.Supports,
		IsStock: s.IsStock(), IsFirst: s == session.Sides[0], IsAlone: s.IsStock() && len(session.Sides) == 1,
		HasScored:     slices.Contains(s.writer.Schedule.Forced, record.Scored),
		StockFollowed: session.stock.Schedule.Baseline != "",
		StockLacksSettings: session.baseline != nil && session.baseline.Complete &&
			!slices.ContainsFunc(session.baseline.Passes, func(pass record.Pass) bool {
				return pass.View == record.Behaviour && pass.Run == record.SettingsRun
			}),
	}
}

// SpeedLevels lists the first timed pass of each level whose speed is judged.
func (s *Side) SpeedLevels() []record.PassKey {
	return slices.DeleteFunc(s.session.runs(record.Timed, 1, 1), func(key record.PassKey) bool {
		return s.session.workload.OnlyForNumerics(key.Phase)
	})
}

// fewestRuns is how many each of those has had.
func (s *Side) fewestRuns() int {
	fewest := record.MaxRuns
	for _, key := range s.SpeedLevels() {
		fewest = min(fewest, s.writer.RunsOf(record.Timed, key))
	}
	return fewest
}

// ReferencePasses are all that a reference takes. They score each script once.
func (s *Side) ReferencePasses() []record.PassKey {
	return slices.DeleteFunc(s.session.runs(record.Followed, 1, 1), func(key record.PassKey) bool {
		return s.schedule().OneScript && key.Level != s.session.levelsOf(key.Phase)[0]
	})
}

// runs lists a view's passes over every phase and level.
func (s *Session) runs(view record.View, first, last int) (passes []record.PassKey) {
	for run := first; run <= last; run++ {
		if view.Row().Part == record.Trials {
			highest := slices.Max(s.Schedule.Levels)
			full := slices.Max(s.workload.LevelsOf(record.MixedPhase, s.Schedule.Levels))
			level := []int{1, min(highest, mostTrialsAtOnce), min(full, 2*mostTrialsAtOnce)}[run-1]
			passes = append(passes, record.PassKey{View: view, Level: level, Run: run})
			continue
		}
		for _, phase := range s.workload.Phases {
			levels := slices.Clone(s.levelsOf(phase))
			if run%2 == 0 {
				slices.Reverse(levels) // so that a fault of high concurrency is not taken for one that comes with age
			}
			for _, level := range levels {
				passes = append(passes, record.PassKey{View: view, Phase: phase, Level: level, Run: run})
			}
		}
	}
	return passes
}

// skips says that a pass of a view which the side takes would show nothing.
func (s *Side) skips(key record.PassKey) bool {
	session, row := s.session, key.Row()
	switch sent := func(request *record.Request) bool { return s.sends(key, request) }; {
	case row.Part == record.Trials:
		return false
	case !slices.ContainsFunc(session.requestsOf(key), sent):
		return true
	}
	switch row.Part {
	case record.Ends, record.UnreachedEnds:
		return len(s.spans(key, asAsked)) == 0
	case record.TooShort, record.AfterPrefill:
		return key.Level != session.levelsOf(key.Phase)[0] // one probe serves all the levels
	case record.Twins:
		return len(session.Sides) == 1 && session.baseline != nil && session.baseline.Pass(key) == nil
	default:
	}
	if row.Ask == record.Follow {
		// A sampled answer can be followed only by a server that can be forced.
		greedy := func(request record.Request) bool { return request.SentIn(key) && request.Sampling == nil }
		return !session.stock.Server.Supports.ForcedDecoding && !slices.ContainsFunc(session.requests, greedy) ||
			key.Level < s.lowestLevel(key.Phase)
	}
	// A phase that is only for the numerics has a second run for its noise, and no more.
	return key.View == record.Timed && key.Run > 2 && session.workload.OnlyForNumerics(key.Phase)
}

// lowestLevel is the concurrency at which the side begins the passes that only measure its own noise. A phase's lowest
// concurrency is by far its slowest, and is judged by the next one's noise anyway. So beside a patched server, stock
// skips it and takes those passes from the second concurrency up.
func (s *Side) lowestLevel(phase string) int {
	session, levels := s.session, s.session.levelsOf(phase)
	if len(session.Sides) > 1 && s.IsStock() && session.Plan.RoundingProbe && len(levels) > 1 {
		return levels[1]
	}
	return levels[0]
}

// sentAt is the concurrency at which a pass is sent.
func (s *Side) sentAt(key record.PassKey) int {
	if key.Row().Own {
		return max(key.Level, s.lowestLevel(key.Phase))
	}
	return key.Level
}
