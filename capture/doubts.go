package capture

import (
	"cmp"
	"context"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// Twins and the rounding probe are taken only where the verdict hangs on them. Stock takes both unasked while the
// patched side has shown nothing yet, since asking later would cost a start.

// wants says whether a pass that the side lacks is worth taking now.
func (s *side) wants(key record.PassKey) (bool, error) {
	session, first := s.session, firstOfLook(key)
	switch patched := session.sides[len(session.sides)-1]; {
	case !key.View.IsTwin() && key.View != record.Probe:
		return true, nil
	case key.View.IsTwin() && !s.isTeacher() && session.teacher.Pass(key) == nil:
		return false, nil
	case key != first:
		return s.has(first), nil
	case session.plan.Doubts == nil || !patched.has(patched.firstAnswers(&patched.writer.Capture, key)):
		return true, nil
	case key.View == record.TwinScored:
		// The first lead of the decoded twins has been taken just before, if the cell was in doubt.
		return s.has(record.PassKey{View: record.Twin, Phase: key.Phase, Level: key.Level, Run: key.Run}), nil
	}
	doubts, err := session.doubtsOn(key)
	return len(doubts) > 0, err
}

// doubtsOn lists the doubts that a pass could settle. One probe serves all the levels of its phase.
func (s *session) doubtsOn(key record.PassKey) ([]record.Doubt, error) {
	doubts, err := s.plan.Doubts()
	return slices.DeleteFunc(slices.Clone(doubts), func(doubt record.Doubt) bool {
		return doubt.Phase != key.Phase || doubt.View.IsTwin() != key.View.IsTwin() ||
			key.View.IsTwin() && doubt.Level != key.Level
	}), err
}

// settleDoubts takes what the verdict still hangs on after the runs: a first look or a probe that had seemed needless,
// and then further looks.
func (s *session) settleDoubts(ctx context.Context) error {
	followed := func(side *side) bool { return slices.Contains(side.writer.Schedule.Forced, record.Followed) }
	if s.plan.Doubts == nil || len(s.sides) == 1 || !s.sides[0].isTeacher() ||
		slices.ContainsFunc(s.sides, func(side *side) bool { return !followed(side) }) {
		return nil
	}
	for look := 1; look <= min(1+(s.plan.ExtraPrompts+twinsOfALook-1)/twinsOfALook, mostLooks); look++ {
		var turns []turn
		for _, side := range s.sides {
			passes, err := s.passesInDoubt(side, look)
			if err != nil {
				return err
			}
			if len(passes) > 0 {
				turns = append(turns, turn{side: side, passes: passes, staysUp: s.staysUp(0)})
			}
		}
		if len(turns) == 0 {
			continue
		} else if look > 1 && !s.affords(turns) { // without a first look, a small fault would pass
			s.warnOnce("the numerics are in doubt, and --budget leaves no time to settle that; " +
				"--resume with more time would")
			return nil
		}
		s.sides[0].activity("the numerics are in doubt, so more is asked of both servers")
		if err := s.takeTurns(ctx, turns); err != nil {
			return err
		}
	}
	return nil
}

// passesInDoubt are those of a look that the side lacks, and that a doubt asks for.
func (s *session) passesInDoubt(side *side, look int) (passes []record.PassKey, _ error) {
	for _, key := range slices.Concat(s.probePasses(side), s.twinPasses(side, look)) {
		earlier := record.PassKey{View: key.View, Phase: key.Phase, Level: key.Level, Run: 1}
		if side.has(key) || look > 1 && (key.View == record.Probe || !side.has(earlier)) {
			continue
		}
		doubts, err := s.doubtsOn(key)
		if err != nil {
			return nil, err
		} else if len(doubts) > 0 || side.has(firstOfLook(key)) {
			passes = append(passes, key)
		}
	}
	return passes, nil
}

// forgetDoubts drops what stock was asked about a patched capture that is no longer there.
func (s *session) forgetDoubts() error {
	stock := s.sides[0].writer
	later := func(pass record.Pass) bool { return pass.View.IsTwin() && pass.Run > record.TwinsPerLook }
	if len(s.sides) == 1 || s.sides[1].begun() || !slices.ContainsFunc(stock.Passes, later) {
		return nil
	}
	return storageError(cmp.Or(stock.DropPasses(later), stock.Save()))
}

// warnOfThinBaseline tells of a baseline that cannot be asked for the twins which it lacks.
func (s *session) warnOfThinBaseline() {
	if can := s.teacher.Server.Supports; s.plan.Baseline == "" || s.brief || s.sides[0].isReference() ||
		!can.TokenIDPrompts || !can.Tokenize || s.workload.TopLogprobs == 0 {
		return
	}
	twinned := slices.ContainsFunc(s.teacher.Passes, func(pass record.Pass) bool { return pass.View == record.Twin })
	if !twinned || s.teacher.Schedule.Baseline != "" {
		s.warnOnce("the baseline has no twin prompts of its own, so small faults will not be tested, and a quantised " +
			"model may not pass; take one with `inferpair capture`")
	}
}
