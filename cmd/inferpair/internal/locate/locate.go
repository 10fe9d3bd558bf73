// Package locate shrinks a failed run to the smallest case that still fails.
package locate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/rundir"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
)

// Search is what locating needs.
type Search struct {
	Job     job.Job        // the servers, policy and timeouts; its workload is replaced
	Dir     string         // of the failed run
	Failure report.Variant // its numerics must be different
	Budget  time.Duration
	Args    []string // the flags that name the servers and tolerance, for the command that reproduces the case
	Say     func(string)
}

// Outcome is the smallest case found.
type Outcome struct {
	Reproduced bool // it failed when it was replayed
	Narrowed   gate.Narrowed
	Command    string
	Files      []string
}

// trialCase is a workload small enough to hand over.
type trialCase struct {
	requests []record.Request
	level    int
}

type searcher struct {
	Search
	stock    *record.Capture
	scratch  string
	rounds   int
	runs     int // of each trial
	warmup   int
	scoring  bool
	contexts *contexts

	// failing are the cases that were seen to fail, each smaller than the one before.
	failing  []trialCase
	worst    []string // request ids, the most divergent first
	narrowed gate.Narrowed
}

// searchShare of the budget goes to shrinking, and the rest to replaying.
const searchShare = 0.75

// Run searches until nothing smaller fails or the budget is spent, and writes the case into the run's folder.
func (s Search) Run(ctx context.Context) (*Outcome, error) {
	searcher, err := s.begin()
	if err != nil {
		return nil, err
	}
	defer searcher.cleanUp()
	began := time.Now()
	shrinking, cancel := context.WithDeadline(ctx, began.Add(time.Duration(searchShare*float64(s.Budget))))
	defer cancel()
	steps := []func(context.Context) error{searcher.lowerConcurrency, searcher.narrowRequests, searcher.fewerTokens, searcher.shorterContext, searcher.fewerRequests}
	for _, step := range steps {
		if err := step(shrinking); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if errors.Is(err, context.DeadlineExceeded) {
			s.Say("the time budget is nearly spent, so the search stops here")
			break
		} else if err != nil && searcher.rounds == 0 {
			return nil, err
		} else if err != nil {
			s.Say("the search stops here: " + err.Error())
			break
		}
	}
	replaying, cancel := context.WithDeadline(ctx, began.Add(s.Budget))
	defer cancel()
	outcome, err := searcher.replay(replaying)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return outcome, err
}

func (s Search) begin() (*searcher, error) {
	result, verdict := s.Failure.Result, s.Failure.Verdict
	stockDir, _ := rundir.Sides(s.Dir)
	stock, err := record.Open(stockDir)
	if err != nil {
		return nil, err
	}
	requests, err := stock.ReadRequests()
	if err != nil {
		return nil, err
	}
	// A crash between passes leaves no level to blame, so the search starts from the highest.
	cell := result.Cells[len(result.Cells)-1]
	for _, other := range result.Cells {
		if fails(verdict, other) && (!fails(verdict, cell) || other.Level <= cell.Level) {
			cell = other
		}
	}
	key := record.PassKey{Phase: cell.Phase, Level: cell.Level}
	if key.Phase == "" {
		key.Phase = stock.Workload.Phases[0]
	}
	requests = slices.DeleteFunc(requests, func(r record.Request) bool { return !r.SentIn(key) || r.FromLevel > 0 })

	searcher := &searcher{Search: s, stock: stock, runs: 2, warmup: stock.Schedule.Warmup, scoring: onlyScoringFails(verdict.Levels[cell.Key()])}
	searcher.failing, searcher.worst = []trialCase{{requests, cell.Level}}, worstRequests(cell)
	for _, finding := range verdict.Findings {
		if slices.Contains([]string{"rare_requests", "unrepeatable", "no_pattern"}, finding.Kind) {
			searcher.runs = 8 // it comes and goes, so one clean trial proves little
		}
		if finding.MinRequests != nil {
			searcher.warmup = max(searcher.warmup, *finding.MinRequests)
		}
	}
	searcher.contexts, err = readContexts(stock, key, cell)
	return searcher, err
}

func (s *searcher) current() trialCase { return s.failing[len(s.failing)-1] }

func fails(verdict *gate.Verdict, cell *compare.Cell) bool {
	return verdict.Levels[cell.Key()].Numerics == gate.Different
}

func passes(verdict *gate.Verdict, cell *compare.Cell) bool {
	return !fails(verdict, cell) && verdict.Levels[cell.Key()].Numerics != gate.NumericsUndecided
}

func onlyScoringFails(level *gate.Level) bool {
	failsIn := func(scored bool) bool {
		return slices.ContainsFunc(level.Slices, func(slice gate.SliceResult) bool {
			return slice.Numerics == gate.Different && (slice.View == string(record.Scored)) == scored
		})
	}
	return failsIn(true) && !failsIn(false)
}
