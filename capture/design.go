package capture

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// Economy lets a capture fit its runs and starts to what they cost. The plan's Starts, if set, is obeyed.
//
// With a budget, or if the first start takes over a minute, the design is economical: all that the numerics need is
// taken in each side's first start, a patch that fails there is not timed further, and neighbouring turns of one side
// share a start.
type Economy struct {
	// Budget, unless 0, bounds all but the first run and the numerics, and what it leaves is spent on more runs.
	Budget time.Duration
	// KeepRuns says that the plan's Runs were asked for. Otherwise they are only the usual number.
	KeepRuns bool
	// NumericsOnly says that speed will not be judged, and ProveSpeed that a limit on it will be. That takes an
	// interval which fewer starts could not give, so none is saved unless there is a budget.
	NumericsOnly, ProveSpeed bool
	// Assess, unless nil, is asked between passes what the captures so far show. They need not be complete.
	Assess func() (Standing, error)
}

// Standing is what a judge makes of some captures that are still being taken.
type Standing struct {
	// Failed says that the patch computes or does something else, and that no further request could change that.
	// Located says that more would not show better where, either.
	Failed, Located bool
	// NeedsRuns says that a loss of speed keeps the patch from passing, and that more runs might overturn it.
	NeedsRuns bool
}

// slowStart is the time from which a start is worth saving. It is a variable for the tests' sake.
var slowStart = time.Minute

// design is how a session spreads its runs over server starts.
type design struct {
	runs   int // that are planned; doubt or a budget may add some
	starts int // a side, for those runs, before any are shared; 0 is one a run

	fitted     bool // the number of runs is the session's to choose
	economical bool
}

// staged says that the first run is taken and judged by itself, with all the numerics.
func (d design) staged() bool { return d.fitted && d.economical }

// startOf is the start of a managed server, from 0, that a run belongs in.
func (d design) startOf(run int) int { return (run - 1) * cmp.Or(d.starts, d.runs) / d.runs }

// economy is the zero value for a plan that has none.
func (p *Plan) economy() Economy { return *cmp.Or(p.Economy, &Economy{}) }

// savesStarts is false if the starts are needed for an interval that a limit on speed could be proven by.
func (p *Plan) savesStarts() bool {
	economy := p.economy()
	return economy.Budget > 0 || !economy.ProveSpeed && p.MaxRuns == 0
}

func (p *Plan) mayEconomise() bool { return p.Economy != nil && p.Starts == 0 }

// newDesign is for a session of so many sides. A plan that may not economise is not made to.
func newDesign(plan Plan, sides int, economical bool) design {
	if !plan.mayEconomise() {
		return design{runs: plan.Runs, starts: plan.Starts}
	}
	const runsForNoise = 2
	economy := plan.economy()
	d := design{runs: plan.Runs, fitted: !economy.KeepRuns, economical: economical}
	switch saves := economical && plan.savesStarts(); {
	case !d.fitted && (economy.NumericsOnly || saves && sides == 1):
		d.starts = 1
	case !d.fitted && saves:
		d.starts = min(2, d.runs) // which is stock, patched, patched, stock
	case !d.fitted:
	case saves && (plan.Baseline != "" || economy.NumericsOnly && sides > 1):
		d.runs = 1
	case saves && sides > 1:
		d.runs = min(runsForNoise, d.runs)
	case economy.NumericsOnly && plan.Baseline == "":
		d.runs, d.starts = min(runsForNoise, d.runs), 1
	}
	return d
}

// adopt makes a design the session's.
func (s *session) adopt(d design) {
	s.design, s.schedule.Runs, s.schedule.Economical = d, d.runs, d.economical
	if d.staged() {
		s.schedule.Runs = 1
	}
}

// openDesign chooses as far as can be done without a start. A capture that is continued keeps its design.
func (s *session) openDesign() {
	first := s.sides[0]
	economical := s.plan.economy().Budget > 0
	if first.begun() {
		economical = first.writer.Schedule.Economical
	}
	s.adopt(newDesign(s.plan, len(s.sides), economical))
	if first.begun() && s.mayHaveChosen(first.writer.Schedule) {
		s.schedule.Looks = max(s.schedule.Looks, first.writer.Schedule.Looks)
	}
}

// mayHaveChosen says that a stored schedule has a number of runs that this session could have come to by itself.
func (s *session) mayHaveChosen(stored record.Schedule) bool {
	doubled := s.plan.MaxRuns == 0 && stored.Looks >= 1 && stored.Runs == s.design.runs<<(stored.Looks-1)
	return s.design.staged() || s.design.fitted && doubled
}

// weighFirstStart makes the design economical if the first start of a managed server is slow. Both designs begin with
// the first run of each side, so none of that is lost.
func (s *session) weighFirstStart(ctx context.Context) error {
	first := slices.IndexFunc(s.sides, (*side).managed)
	if first < 0 || !s.plan.mayEconomise() || s.design.economical || slices.ContainsFunc(s.sides, (*side).begun) {
		return nil
	}
	var before []turn
	for _, side := range s.sides[:first] {
		before = append(before, turn{side: side, passes: s.passes(record.Timed, 1, 1)})
	}
	if err := s.takeTurns(ctx, before); err != nil {
		return err
	}
	side := s.sides[first]
	if err := side.bringUp(ctx); err != nil || *side.began.LoadS <= slowStart.Seconds() {
		return err
	}
	s.adopt(newDesign(s.plan, len(s.sides), true))
	if s.plan.savesStarts() {
		side.activity("a start takes over a minute, so as few as possible are taken; --starts N takes more")
	}
	return s.store(false)
}

// staysUp says that a managed server is left running after a run, in case the next turn is its own too. The runs
// that doubt adds to a pair get starts of their own, because only starts narrow the interval.
func (s *session) staysUp(run int) bool {
	return s.design.economical && s.plan.savesStarts() &&
		(run <= s.design.runs || len(s.sides) == 1 || s.plan.economy().Budget > 0)
}

// lowestLevel is the concurrency at which the side begins the passes that only measure its own noise. A phase's lowest
// concurrency is by far its slowest, and is judged by the next one's noise anyway. So beside a patched server, stock
// skips it and takes those passes from the second concurrency up.
func (s *side) lowestLevel(phase string) int {
	session, levels := s.session, s.session.levelsOf(phase)
	if len(session.sides) > 1 && s.isTeacher() && session.plan.RoundingProbe && len(levels) > 1 {
		return levels[1]
	}
	return levels[0]
}

// sentAt is the concurrency at which a pass of the workload is sent.
func (s *side) sentAt(key record.PassKey) int {
	if key.View == record.Probe || key.View == record.Rescored {
		return max(key.Level, s.lowestLevel(key.Phase))
	}
	return key.Level
}
