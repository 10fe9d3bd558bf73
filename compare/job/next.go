package job

import (
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

// state is all that decides what a job does next, apart from the verdict.
type state struct {
	plan   capture.Plan
	policy gate.Policy
	design design
	sides  []side // stock and patched, or one alone
	paces  paces
	// elapsed is the time since the job began.
	elapsed time.Duration

	// apart says that the servers cannot be timed while both are up.
	apart bool
	// kept says that stock's stored answers are used, and absent that it cannot be asked for more.
	kept, absent bool
	// failedBefore are the passes that showed the last build's fault, the quickest first.
	failedBefore []record.PassKey

	stages []stage // that are still to come, the one in hand first
	queue  []step  // that the stage in hand has given

	laidOut         bool // the planned passes have been queued
	twinLooks       int  // sets of twins that have been taken, or found needless
	designIsOpen    bool // a slow first start can still change the design
	referenceToCome bool
	told            bool // the user has the verdict on the numerics
	runsAdded       bool
	failed, early   bool // the job is ending at a failure, and with passes of the patched side left
}

func (s *state) alone() bool { return len(s.sides) == 1 }

// together says that a timed pass can be taken on both sides in rounds.
func (s *state) together() bool { return !s.alone() && !s.apart }

// patched is the last side, which may be the only one.
func (s *state) patched() side { return s.sides[len(s.sides)-1] }

// side is what is known of one server. Of its capture.Side, the decisions use only the lists and costs of passes.
type side struct {
	*capture.Side
	stored    *record.Manifest
	up        bool
	startTime time.Duration // 0 while it is unknown
	launches  int           // by this attempt
}

// action is a kind of step.
type action int

const (
	judge      action = iota // compare the captures so far, since the next step hangs on the verdict
	start                    // a managed server, or reach a kept stock
	take                     // a pass
	pair                     // take a timed pass on both sides, in rounds
	checkAlive               // see that a managed server has survived its turn
	stop                     // a managed server
	store                    // the schedule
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
	// firstOfStart, unless 0, is the first run that a managed server may have had in the start that takes the pass.
	firstOfStart int
	// stopsIf, unless nil, says by the verdict that the job ends in place of this pass.
	stopsIf func(*standing) bool

	early bool // for finish: the patched side has passes left, so its capture stays incomplete

	activity, warning, numerics string // for the user, before the step is done
}

// sides are those that a start or a pass needs up.
func (s step) sides() []int {
	switch s.do {
	case pair:
		return []int{0, 1}
	case take, start:
		return []int{s.side}
	default:
		return nil
	}
}

// next decides the step to do, and gives the state in which to ask again. It changes nothing and asks no server.
// The verdict is nil unless the captures have been judged since they last changed.
func next(s state, verdict *standing) (state, step) {
	for {
		switch {
		case len(s.queue) == 0 && len(s.stages) == 0:
			return s, step{do: finish, early: s.early}
		case len(s.queue) == 0:
			if s.queue = s.stages[0](&s, verdict); len(s.queue) == 0 {
				s.stages = s.stages[1:]
			}
			continue
		}
		first := s.queue[0]
		if first.do != take && first.do != pair {
			s.queue = s.queue[1:]
			return s, first
		}
		wanted, known := s.wants(first, verdict)
		switch {
		case first.do == pair && s.apart, s.absent && slices.Contains(first.sides(), 0):
			s.queue, s.laidOut = nil, false // a start has shown that the stage must go another way
			continue
		case !known || first.stopsIf != nil && verdict == nil:
			return s, step{do: judge}
		case first.stopsIf != nil && first.stopsIf(verdict):
			s.early = true
			s.queue = s.endAtFailure(verdict)
			continue
		case !wanted:
			s.queue = s.queue[1:]
			continue
		}
		if !s.runsAdded && !s.fitsBudget(s.queue) {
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

// makeRoom gives the stop or the start that must come before a pass. Where the sides are apart, a managed server needs
// the other stopped before it can start, and one that is already running needs that for its timed runs.
func (s *state) makeRoom(pass step) (_ step, needed bool) {
	for i, each := range s.sides {
		own := slices.Contains(pass.sides(), i)
		inTheWay := !own && s.apart && (s.sides[pass.side].Managed() || pass.pass.View == record.Timed)
		if each.Managed() && each.up && (inTheWay || own && each.firstRunOfStart() < pass.firstOfStart) {
			return step{do: stop, side: i}, true
		}
	}
	for _, i := range pass.sides() {
		if !s.sides[i].up {
			return step{do: start, side: i}, true
		}
	}
	return step{}, false
}

// firstRunOfStart is the first that the server was timed in since it was last started.
func (s side) firstRunOfStart() int {
	first := record.MaxRuns
	for _, pass := range s.stored.Passes {
		if pass.View == record.Timed && pass.Start == len(s.stored.Starts)-1 {
			first = min(first, pass.Run)
		}
	}
	return first
}

// wants says whether a pass is worth taking now, or that this is not known without a verdict. Twins and the rounding
// probe are taken only where the verdict hangs on them. Stock takes both unasked if the patched side has shown nothing
// yet, or if its capture will serve again, as after a failure, since asking later would cost a start.
func (s *state) wants(pass step, verdict *standing) (wanted, known bool) {
	key, own, patched := pass.pass, s.sides[pass.side].stored, s.patched().stored
	switch row := key.Row(); {
	case !row.InDoubt:
		return true, true
	case row.Part == record.Twins && pass.side > 0 && !s.sides[0].stored.Has(key):
		return false, true
	case key != key.FirstOfLook():
		return own.Has(key.FirstOfLook()), true
	case key.View == record.TwinScored:
		// These go with the followed twins, which have been taken just before if the cell was in doubt. After the first
		// look they need a verdict all the same, since its doubts choose their prompts.
		key.View = record.Twin
		return own.Has(key), verdict != nil || key.Run == 1
	case s.alone() || s.failed || s.plan.Keep && pass.side == 0 && !s.kept ||
		!patched.Has(patched.ScriptPass(patched, key)):
		return !s.plan.Quick || row.Part != record.Twins, true
	}
	return len(verdict.doubtsOn(key)) > 0, verdict != nil
}

// fitsBudget says that some steps would end within the budget, if there is one.
func (s *state) fitsBudget(steps []step) bool {
	return s.design.budget == 0 || s.elapsed+s.timeFor(s.workOf(steps)) <= s.design.budget
}
