// Package locate shrinks a failed run to the smallest case that still fails.
//
// A server can take minutes to start and both may need the same GPU, so the work is laid out in four starts:
//
//  1. Stock answers the prompts that the search may need and that the failed run did not ask (ahead.go).
//  2. The patched server takes the trials, each judged against stock's recorded answers (shrink.go, boundary.go).
//  3. Stock answers the last few context lengths, and then the smallest case as its script would send it.
//  4. The patched server, fresh again, must fail that case (confirm.go).
package locate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

// Search is what locating needs.
type Search struct {
	Job            job.Job         // the servers, policy and timeouts; its workload is replaced
	Dir            string          // of the failed run
	Stock, Patched *record.Capture // of the failed run
	Failure        report.Variant  // its numerics must be different
	Budget         time.Duration
	Args           []string // the flags that name the servers and tolerance, for the command that reproduces the case
	From           string   // the folder in which that command runs; empty for the working one
	Redact         bool     // keep prompts and tokens out of the bug report
	Say            func(string)
}

// Outcome is the smallest case found.
type Outcome struct {
	rundir.Located
	Script string // the file that runs its command
	Files  []string
}

// trialCase is a workload small enough to hand over.
type trialCase struct {
	requests []record.Request
	level    int
	cut      bool // its prompts were cut to one length
}

type searcher struct {
	Search
	servers
	scratch string

	runs     int // of each trial
	warmup   int // requests that the patched server must have served before the fault shows
	scoring  bool
	margin   float64 // that the failed run derived from stock's noise; 0 if it has none
	contexts *contexts
	stock    *answers
	lengths  *lengthSearch // nil unless prompts are being shortened
	judged   int           // trials so far

	// failing are the cases that were seen to fail, each smaller than the one before.
	failing  []trialCase
	worst    []string // request ids, the most divergent first
	narrowed result.Narrowed
}

const (
	steadyRuns = 2
	// intermittentRuns are for a fault that comes and goes, where one clean trial proves little.
	intermittentRuns = 8
)

// CheckFailure refuses the outcome of a run in which there is nothing to locate.
func CheckFailure(dir string, failure report.Variant, policy gate.Policy) error {
	if numerics := failure.Verdict.Numerics; numerics != result.Different && failure.Verdict.Behaviour == result.Fail {
		return fmt.Errorf("%s fails by its behaviour, whose trials are small already; its report shows them", dir)
	} else if numerics != result.Different {
		return fmt.Errorf("the numerics of %s are %s, not different, so there is no failure to locate", dir, numerics)
	}
	policy.Tolerance = policy.Tolerance.BySizeAlone()
	if verdict, err := gate.Judge(failure.Result, policy); err == nil && verdict.Numerics != result.Different {
		return fmt.Errorf("%s fails by what repeats in twin prompts, which takes all of them to show, so no smaller "+
			"case would fail; its report says where that is", dir)
	}
	return nil
}

// Run searches until nothing smaller fails or the budget is spent, and writes the case into the run's folder.
func (s Search) Run(ctx context.Context) (outcome *Outcome, err error) {
	searcher, err := s.begin()
	if err != nil {
		return nil, err
	}
	if err := rundir.CheckCase(s.Dir); err != nil {
		return nil, err
	}
	var removeScratch func()
	if searcher.scratch, removeScratch, err = rundir.Scratch(); err != nil {
		return nil, err
	}
	defer removeScratch()
	if err := searcher.openServers(); err != nil {
		return nil, err
	}
	defer func() {
		if err = errors.Join(err, searcher.stop(ctx)); ctx.Err() != nil {
			outcome, err = nil, ctx.Err()
		}
	}()
	if len(s.Patched.Passes) == 0 {
		return searcher.confirmEarlyCrash(ctx)
	}
	searcher.warnOfShortBudget()
	if questions := searcher.questionsAhead(); len(questions) > 0 {
		ask := func(ctx context.Context) error { return searcher.askAhead(ctx, questions) }
		if err := searcher.searchOn(ctx, askingAhead, ask); err != nil {
			return nil, err
		}
	}
	if err := searcher.searchOn(ctx, searching, searcher.shrinkOnPatched); err != nil {
		return nil, err
	}
	return searcher.confirm(ctx)
}

// searchOn does a part of the search in one start. Once a trial has been judged there is something to hand over, so
// an error then only ends that part.
func (s *searcher) searchOn(ctx context.Context, turn turn, work func(context.Context) error) error {
	if !s.affords(turn) {
		return nil
	}
	err := s.start(ctx, turn)
	if err == nil {
		limited, cancel := s.timeFor(ctx, turn, turn.share)
		defer cancel()
		err = work(limited)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		s.Say("the rest of --budget is needed for later steps, so this one stops here")
	case err != nil && s.judged == 0:
		return err
	case err != nil:
		s.Say("the search stops here: " + err.Error())
	}
	return s.stop(ctx)
}

func (s *searcher) shrinkOnPatched(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		s.narrowRequests, s.lowerConcurrency, s.fewerTokens, s.fewerRequests, s.bracketLength,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s Search) begin() (*searcher, error) {
	measured, verdict := s.Failure.Result, s.Failure.Verdict
	searcher := &searcher{Search: s, runs: steadyRuns, warmup: s.Stock.Schedule.Warmup}
	searcher.end = time.Now().Add(s.Budget)
	requests, err := s.Stock.ReadRequests()
	if err != nil {
		return nil, err
	}
	// A crash between passes leaves no level to blame, so the search starts from the highest.
	var cell *result.Cell
	for _, other := range measured.Cells {
		switch {
		case cell == nil, !fails(verdict, cell) && (fails(verdict, other) || !other.OpenLoop):
			cell = other
		case fails(verdict, other) && !other.OpenLoop && other.Level <= cell.Level:
			cell = other
		}
	}
	key := record.PassKey{Phase: cell.Phase, Level: cell.Level}
	if key.Phase == "" {
		key.Phase = s.Stock.Workload.Phases[0]
	}
	requests = slices.DeleteFunc(requests, func(r record.Request) bool { return !r.SentIn(key) || r.FromLevel > 0 })
	first := trialCase{requests: requests, level: cell.Level}
	if cell.OpenLoop && cell.Patched.PeakConcurrency != nil { // a case is a closed loop, as busy as the traffic got
		first.level = max(first.level, min(*cell.Patched.PeakConcurrency, record.FullBatch))
	}
	searcher.failing, searcher.worst = []trialCase{first}, worstRequests(cell)

	searcher.tokenTime = tokenTimeIn(s.Stock, key, requests)
	level := verdict.Levels[cell.Key()]
	if searcher.scoring = onlyScoringFails(level); level.Margin != nil {
		searcher.margin = *level.Margin
	}
	for _, finding := range verdict.Findings {
		switch finding.Kind {
		case result.FindingRareRequests, result.FindingUnrepeatable, result.FindingNoPattern:
			searcher.runs = intermittentRuns
		}
		if finding.MinRequests != nil {
			searcher.warmup = max(searcher.warmup, *finding.MinRequests)
		}
	}
	searcher.stock = newAnswers(s.Stock.Manifest)
	if err := searcher.stock.learn(s.Stock, key, searcher.runs); err != nil {
		return nil, err
	}
	searcher.contexts, err = readContexts(s.Stock, s.Patched, key, cell)
	return searcher, err
}

func (s *searcher) current() trialCase { return s.failing[len(s.failing)-1] }

func isCrash(err error) bool { return errors.As(err, new(*capture.CrashError)) }

func fails(verdict *result.Verdict, cell *result.Cell) bool {
	return verdict.Levels[cell.Key()].Numerics == result.Different
}

func passes(verdict *result.Verdict, cell *result.Cell) bool {
	return !fails(verdict, cell) && verdict.Levels[cell.Key()].Numerics != result.NumericsUndecided
}

func onlyScoringFails(level *result.Level) bool {
	failsIn := func(scored bool) bool {
		return slices.ContainsFunc(level.Slices, func(slice result.SliceResult) bool {
			return slice.Numerics == result.Different && (slice.View == string(record.Scored)) == scored
		})
	}
	return failsIn(true) && !failsIn(false)
}
