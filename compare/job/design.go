package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

// design is how many runs a job takes, and over how many server starts.
type design struct {
	runs     int // that are planned at every level
	mostRuns int // to which doubt or a budget may take a level
	// starts is how many each managed server spreads the planned runs over, and any added run then has its own. At 0
	// they are as few as can be.
	starts int

	// fitted says that the number of runs is the job's to choose. It then ends at a failure.
	fitted bool
	// rungs are the runs at which a claim about speed is judged again. There are none without such a claim.
	rungs        []int
	budget       time.Duration
	numericsOnly bool // speed will not be judged
}

const (
	// slowStart is the time from which the starts of a capture that is taken alone are worth saving.
	slowStart = time.Minute
	// mostAddedRuns is where a generous budget stops being spent.
	mostAddedRuns = 16
	// mostOverPlan is how many times its planned starts and tokens a job takes unless it is told to take more.
	mostOverPlan = 2
)

// designOf fits the plan to a pair, or to one server alone, which may be slow to start.
func designOf(plan capture.Plan, policy gate.Policy, alone, slow bool) design {
	economy := cmp.Or(plan.Economy, &capture.Economy{})
	d := design{runs: plan.Runs, mostRuns: plan.MaxRuns, budget: economy.Budget, numericsOnly: policy.IgnoreSpeed}
	if plan.MaxRuns > 0 || policy.LimitsSpeed() {
		d.rungs = doublings(plan.Runs, plan.MaxRuns)
	}
	if plan.Economy == nil || plan.Starts > 0 {
		d.starts = cmp.Or(plan.Starts, plan.Runs)
		return d
	}
	// Only starts show how much a server's speed depends on its start, which a proof needs, and a capture that has no
	// other side to take turns with.
	ownStarts := d.budget == 0 && !d.numericsOnly && (d.proves() || alone && !slow)
	const runsForNoise = 2
	switch d.fitted = !economy.KeepRuns; {
	case !d.fitted:
	case d.budget > 0 || !alone:
		d.runs, d.mostRuns = 1, cmp.Or(plan.MaxRuns, mostAddedRuns)
	case plan.Baseline != "" && slow && !ownStarts:
		d.runs, d.mostRuns = 1, plan.Runs
	case d.numericsOnly && plan.Baseline == "":
		d.runs = min(runsForNoise, d.runs)
	}
	if ownStarts {
		d.starts = d.runs
	}
	return d
}

// doublings are rungs. They double, because the error rate is split among them and each widens every interval.
func doublings(runs, most int) []int {
	counts := []int{runs}
	for runs < most {
		runs = min(runs*2, most)
		counts = append(counts, runs)
	}
	return counts
}

// designIfSlow is that of a capture taken alone whose server is slow to start, and whether it would take other starts.
func (s *state) designIfSlow() (slow design, differs bool) {
	slow = designOf(s.plan, s.policy, true, true)
	return slow, slow.starts != s.design.starts
}

func (d design) proves() bool { return len(d.rungs) > 0 }

// nextRuns is how many runs a level that is in doubt is taken to.
func (d design) nextRuns(runs int) int {
	if !d.proves() || d.budget > 0 {
		return runs + 1
	} else if at := slices.IndexFunc(d.rungs, func(rung int) bool { return rung > runs }); at >= 0 {
		return d.rungs[at]
	}
	return 2 * runs
}

// spendsBudget says that runs are added while there is time. Their number then does not depend on what they show.
func (s *state) spendsBudget() bool {
	return s.design.fitted && s.design.budget > 0 && !s.design.numericsOnly && !s.kept
}

// speedLooks is how often a claim about speed may be judged as runs are added. Servers that are apart have not taken
// turns by the end of their first run, so that decides nothing.
func (s *state) speedLooks() int {
	d := s.design
	if !d.proves() || s.spendsBudget() {
		return 1
	}
	most := slices.Max(d.rungs)
	for _, pass := range s.patched().stored.Passes {
		if pass.View == record.Timed {
			most = max(most, pass.Run) // a doubt that holds back a pass goes on beyond the rungs
		}
	}
	looks := len(doublings(d.rungs[0], most))
	if d.runs < d.rungs[0] && s.together() {
		looks++
	}
	return looks
}

// begin gives the state in which a job on a pair, or on one side alone, starts or goes on.
func begin(plan capture.Plan, policy gate.Policy, sides []side) state {
	first := sides[0].stored
	s := state{plan: plan, policy: policy, sides: sides, paces: paces{}, stages: allStages, kept: sides[0].Kept()}
	s.designIsOpen = s.alone() && sides[0].Managed() && len(first.Passes) == 0
	s.design = designOf(plan, policy, s.alone(), !s.designIsOpen && first.Schedule.Economical)
	return s
}
