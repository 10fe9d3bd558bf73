package job

import (
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
)

// state is all that decides what a job does next, apart from the verdict.
type state struct {
	plan   capture.Plan
	design design
	sides  []side
	paces  paces
	// elapsed is the time since the job began.
	elapsed time.Duration

	stages []stage // that are still to come, the one in hand first
	queue  []step  // that the stage in hand has given

	runs            int  // that have been taken or queued
	scheduled       int  // runs that the captures must have to be complete
	speedTests      int  // times that speed may be judged as runs are added, which widens its intervals
	twinLooks       int  // sets of twins that have been taken, or found needless
	designIsOpen    bool // a slow first start can still make the design economical
	referenceToCome bool
}

// side is what is known of one server. Of its capture.Side, the decisions use only the lists and costs of passes.
type side struct {
	*capture.Side
	stored    *record.Manifest
	up        bool
	startTime time.Duration // 0 while it is unknown
}

// action is a kind of step.
type action int

const (
	judge      action = iota // compare the captures so far, since the next step hangs on the verdict
	start                    // a managed server
	take                     // a pass
	checkAlive               // see that a managed server has survived its turn
	stop                     // a managed server
	store                    // the number of runs, and whether all are taken
	reference                // have the reference score stock's tokens
	tell                     // the user
	finish
)

// step is one thing for the loop to do.
type step struct {
	do   action
	side int

	pass   record.PassKey
	doubts []record.Doubt // that the pass is to settle
	// mayStop says that the job ends in place of this pass, if the patch has failed and the cause is known by then.
	mayStop bool

	complete bool // for store
	early    bool // for finish: the last side has passes left, so its capture stays incomplete

	activity, warning string // for the user, before the step is done
}

// next decides the step to do, and gives the state in which to ask again. It changes nothing and asks no server.
// The verdict is nil unless the captures have been judged since they last changed.
func next(s state, verdict *standing) (state, step) {
	for {
		switch {
		case len(s.queue) == 0 && len(s.stages) == 0:
			return s, step{do: finish}
		case len(s.queue) == 0:
			if s.queue = s.stages[0](&s, verdict); len(s.queue) == 0 {
				s.stages = s.stages[1:]
			}
			continue
		}
		first := s.queue[0]
		if first.do != take {
			s.queue = s.queue[1:]
			return s, first
		}
		wanted, known := s.wants(first, verdict)
		switch {
		case !known || first.mayStop && verdict == nil:
			return s, step{do: judge}
		case first.mayStop && verdict.failed && verdict.located:
			return s, step{do: finish, early: true}
		case !wanted:
			s.queue = s.queue[1:]
			continue
		}
		if s.runs <= s.design.runs && !s.affords(s.queue) {
			first.warning = "--budget is too short for what cannot be left out, so the capture will take longer"
		}
		if before, needed := s.makeRoom(first); needed {
			before.warning = first.warning
			return s, before
		}
		s.queue, first.doubts = s.queue[1:], verdict.doubtsOn(first.pass)
		return s, first
	}
}

// makeRoom gives the stop or the start that must come before a pass. A managed server needs the others stopped before
// it can start. One that is already running does not, but they are still stopped for its timed runs, unless the design
// is saving starts.
func (s *state) makeRoom(pass step) (_ step, needed bool) {
	own := s.sides[pass.side]
	alone := own.Managed() || pass.pass.View == record.Timed && !s.design.economical
	for i, other := range s.sides {
		if alone && i != pass.side && other.Managed() && other.up {
			return step{do: stop, side: i}, true
		}
	}
	return step{do: start, side: pass.side}, !own.up
}

// wants says whether a pass is worth taking now, or that this is not known without a verdict. Twins and the rounding
// probe are taken only where the verdict hangs on them. Stock takes both unasked while the patched side has shown
// nothing yet, since asking later would cost a start.
func (s *state) wants(pass step, verdict *standing) (wanted, known bool) {
	key, own, patched := pass.pass, s.sides[pass.side].stored, s.sides[len(s.sides)-1].stored
	switch row := key.Row(); {
	case !row.InDoubt:
		return true, true
	case row.Part == record.Twins && pass.side > 0 && !s.sides[0].stored.Has(key):
		return false, true
	case key != key.FirstOfLook():
		return own.Has(key.FirstOfLook()), true
	case len(s.sides) == 1 || !patched.Has(patched.ScriptPass(patched, key)):
		return true, true
	case key.View == record.TwinScored:
		// These go with the followed twins, which have been taken just before if the cell was in doubt. After the first
		// look they need a verdict all the same, since its doubts choose their prompts.
		key.View = record.Twin
		return own.Has(key), verdict != nil || key.Run == 1
	}
	return len(verdict.doubtsOn(key)) > 0, verdict != nil
}

// affords says that some steps would end within the budget, if there is one.
func (s *state) affords(steps []step) bool {
	return s.design.budget == 0 || s.elapsed+s.timeFor(s.workOf(steps)) <= s.design.budget
}

func (s *state) anyManaged() bool { return slices.ContainsFunc(s.sides, side.Managed) }
