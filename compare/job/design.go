package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

// design is how a job spreads its runs over server starts.
//
// With a budget, or if the first start takes over a minute, it is economical: all that the numerics need is taken in
// each side's first start, a patch that fails there is not timed further, and neighbouring turns of one side share a
// start.
type design struct {
	wishes
	runs   int // that are planned; doubt or a budget may add some
	starts int // over which each side spreads those runs; 0 gives every run its own

	fitted      bool // the number of runs is the job's to choose
	economical  bool
	savesStarts bool
}

// wishes are what a design is fitted to.
type wishes struct {
	askedRuns, askedStarts int
	mayEconomise, keepRuns bool
	budget                 time.Duration
	numericsOnly           bool // speed will not be judged
	// needsProof says that speed is to be proven. That takes an interval which fewer starts could not give.
	needsProof      bool
	alone, baseline bool
}

func wishesOf(plan capture.Plan, policy gate.Policy, sides int) wishes {
	economy := cmp.Or(plan.Economy, &capture.Economy{})
	return wishes{
		askedRuns: plan.Runs, askedStarts: plan.Starts, mayEconomise: plan.Economy != nil && plan.Starts == 0,
		keepRuns: economy.KeepRuns, budget: economy.Budget,
		numericsOnly: policy.IgnoreSpeed, needsProof: policy.LimitsSpeed() || plan.MaxRuns > 0,
		alone: sides == 1, baseline: plan.Baseline != "",
	}
}

// fit gives the usual design or the economical one. A plan that may not economise is not made to.
func (w wishes) fit(economical bool) design {
	d := design{wishes: w, runs: w.askedRuns, starts: w.askedStarts}
	if !w.mayEconomise {
		return d
	}
	const runsForNoise = 2
	d.fitted, d.economical, d.savesStarts = !w.keepRuns, economical, economical && (w.budget > 0 || !w.needsProof)
	switch saves := d.savesStarts; {
	case !d.fitted && (w.numericsOnly || saves && w.alone):
		d.starts = 1
	case !d.fitted && saves:
		d.starts = min(2, d.runs) // which is stock, patched, patched, stock
	case !d.fitted:
	case saves && (w.baseline || w.numericsOnly && !w.alone):
		d.runs = 1
	case saves && !w.alone:
		d.runs = min(runsForNoise, d.runs)
	case w.numericsOnly && !w.baseline:
		d.runs, d.starts = min(runsForNoise, d.runs), 1
	}
	return d
}

// staged says that the first run is taken and judged by itself, with all the numerics.
func (d design) staged() bool { return d.fitted && d.economical }

func (d design) spendsBudget() bool { return d.staged() && d.budget > 0 && !d.numericsOnly }

// startOf is the start of a managed server, from 0, that a run belongs in.
func (d design) startOf(run int) int { return (run - 1) * cmp.Or(d.starts, d.runs) / d.runs }

// doublings lists the numbers of runs at which speed is judged under --max-runs. They double, because the error rate
// is split among those tests and each further one widens every interval.
func doublings(runs, most int) []int {
	counts := []int{runs}
	for runs < most {
		runs = min(runs*2, most)
		counts = append(counts, runs)
	}
	return counts
}

// begin gives the state in which a job on some sides starts, or goes on. It chooses the design as far as that can be
// done without a start, and refuses captures that were begun under another.
func begin(plan capture.Plan, policy gate.Policy, sides []side) (state, error) {
	s := state{plan: plan, sides: sides, paces: paces{}, stages: allStages}
	s.speedTests = len(doublings(plan.Runs, plan.MaxRuns))
	wishes, first := wishesOf(plan, policy, len(sides)), sides[0].stored
	if len(first.Passes) == 0 {
		s.adopt(wishes.fit(wishes.budget > 0))
	} else if s.adopt(wishes.fit(first.Schedule.Economical)); s.mayHaveChosen(first.Schedule) {
		s.speedTests = max(s.speedTests, first.Schedule.Looks)
	}
	s.designIsOpen = wishes.mayEconomise && !s.design.economical
	for _, side := range sides {
		if len(side.stored.Passes) > 0 {
			if err := side.Refuse("schedule", s.changesFrom(side.stored)); err != nil {
				return s, err
			}
			s.designIsOpen, s.scheduled = false, max(s.scheduled, side.stored.Schedule.Runs) // runs may have been added
		}
	}
	return s, nil
}

func (s *state) adopt(d design) {
	if s.design, s.scheduled = d, d.runs; d.staged() {
		s.scheduled = 1
	}
}

// mayHaveChosen says that a stored schedule has a number of runs that this job could have come to by itself.
func (s *state) mayHaveChosen(stored record.Schedule) bool {
	doubled := s.plan.MaxRuns == 0 && stored.Looks >= 1 && stored.Runs == s.design.runs<<(stored.Looks-1)
	return s.design.staged() || s.design.fitted && doubled
}

// changesFrom names the ways in which a stored capture's runs and starts are not this design's.
func (s *state) changesFrom(stored *record.Manifest) (changes []string) {
	was := stored.Schedule
	if !slices.Contains(doublings(s.design.runs, s.plan.MaxRuns), was.Runs) && !s.mayHaveChosen(was) {
		changes = append(changes, fmt.Sprintf("it has %d runs and --runs is now %d", was.Runs, s.design.runs))
	}
	if was.Looks != s.speedTests {
		changes = append(changes, "--max-runs differs")
	}
	if was.Economical != s.design.economical || was.Managed && !was.Economical && s.design.startsDiffer(stored) {
		changes = append(changes, "--starts differs")
	}
	return changes
}

// startsDiffer reports whether the stored runs were spread over server starts in another way.
func (d design) startsDiffer(stored *record.Manifest) bool {
	untimed := func(pass record.Pass) bool { return pass.View != record.Timed }
	timed := slices.DeleteFunc(slices.Clone(stored.Passes), untimed)
	interrupted := slices.Contains(stored.Notes, capture.ResumedNote)
	for i := 1; i < len(timed); i++ {
		shared, planned := timed[i-1].Start == timed[i].Start, d.startOf(timed[i-1].Run) == d.startOf(timed[i].Run)
		if shared && !planned || planned && !shared && !interrupted {
			return true
		}
	}
	return false
}
