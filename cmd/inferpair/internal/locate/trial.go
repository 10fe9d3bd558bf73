package locate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/rundir"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
)

// trial is how one candidate fared.
type trial struct {
	trialCase
	cell *compare.Cell
	// A trial that is inconclusive neither fails nor passes.
	fails, passes bool
}

// try runs every set of requests at every level in one round, which starts each server once.
// The trials come back by set, then by level.
func (s *searcher) try(ctx context.Context, what string, sets [][]record.Request, levels ...int) ([]trial, error) {
	s.Say("trying " + what)
	var requests []record.Request
	for i, set := range sets {
		for _, request := range set {
			request.Phase, request.Repeats = "trial-"+strconv.Itoa(i+1), ""
			request.ID = request.Phase + "/" + request.ID
			requests = append(requests, request)
		}
	}
	work, err := s.job(requests, levels)
	if err != nil {
		return nil, err
	}
	outcome, err := s.run(ctx, work)
	if err != nil {
		return nil, err
	}
	var trials []trial
	for i, cell := range outcome.Result.Cells {
		trials = append(trials, trial{trialCase{sets[i/len(levels)], cell.Level}, cell, fails(outcome.Verdict, cell), passes(outcome.Verdict, cell)})
	}
	return trials, nil
}

// shrink tries sets of requests, the smallest first, and goes on with the first that fails.
func (s *searcher) shrink(ctx context.Context, what string, sets [][]record.Request) ([]trial, error) {
	if len(sets) == 0 {
		return nil, nil
	}
	trials, err := s.try(ctx, what, sets, s.current().level)
	s.adoptFirstFailing(trials)
	return trials, err
}

func (s *searcher) adoptFirstFailing(trials []trial) {
	if first := slices.IndexFunc(trials, func(t trial) bool { return t.fails }); first >= 0 {
		s.failing, s.worst = append(s.failing, trials[first].trialCase), worstRequests(trials[first].cell)
	}
}

// job is the user's job with other requests, and with its captures in a new scratch folder.
func (s *searcher) job(requests []record.Request, levels []int) (work job.Job, err error) {
	if s.scratch == "" {
		if s.scratch, err = os.MkdirTemp(s.Dir, "trials-"); err != nil {
			return work, err
		}
	}
	dir, err := os.MkdirTemp(s.scratch, "round-")
	if err != nil {
		return work, err
	}
	work, stored := s.Job, s.stock.Workload
	work.Stock.Dir, work.Patched.Dir = rundir.Sides(dir)
	work.Policy.Limits, work.Plan.IgnoreSpeed = nil, "a case is about the numerics"
	plan := &work.Plan
	plan.Source = workload.Source{File: filepath.Join(dir, caseFile), MaxTokens: 1, Seed: stored.Seed}
	plan.API, plan.TopLogprobs, plan.Wave, plan.TimeWithoutLogprobs = stored.API, stored.TopLogprobs, s.stock.Schedule.Wave, false
	plan.Levels, plan.Runs, plan.MaxRuns, plan.Starts, plan.Warmup = levels, s.runs, 0, 1, s.warmup
	plan.Follow, plan.PromptScoring, plan.CoolDownCelsius = true, s.scoring, 0
	plan.ExtraPrompts, work.Reference = 0, capture.Target{} // a case must fail by its own requests
	plan.Behaviour = false
	return work, writeRequests(plan.Source.File, requests)
}

func (s *searcher) run(ctx context.Context, work job.Job) (report.Variant, error) {
	outcome, err := work.Run(ctx)
	if err == nil {
		s.rounds++
	}
	return outcome, err
}

func (s *searcher) cleanUp() {
	if s.scratch != "" {
		_ = os.RemoveAll(s.scratch)
	}
}

func writeRequests(path string, requests []record.Request) error {
	var text strings.Builder
	if err := workload.Write(&text, requests); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(text.String()), 0o666); err != nil {
		return fmt.Errorf("cannot write the case: %w", err)
	}
	return nil
}

// ownID undoes the prefix that try gives a request's id.
func ownID(id string) string {
	if rest, found := strings.CutPrefix(id, "trial-"); found {
		_, id, _ = strings.Cut(rest, "/")
	}
	return id
}

// eachKL visits the scored positions of a cell, in every view.
func eachKL(cell *compare.Cell, visit func(trace *compare.Trace, position int, kl float64)) {
	for _, view := range cell.Comparison.Evidence.Views {
		for i := range view.Traces {
			for position, kl := range view.Traces[i].KL {
				if !math.IsNaN(float64(kl)) {
					visit(&view.Traces[i], position, float64(kl))
				}
			}
		}
	}
}

// worstRequests orders a cell's requests: those with a fault, then by their largest KL.
func worstRequests(cell *compare.Cell) []string {
	badness := map[string]float64{}
	eachKL(cell, func(trace *compare.Trace, _ int, kl float64) {
		badness[ownID(trace.Request)] = max(badness[ownID(trace.Request)], kl)
	})
	for _, fault := range cell.Comparison.Evidence.Faults {
		for _, id := range fault.PatchedOnly {
			badness[ownID(id)] = math.MaxFloat64
		}
	}
	return slices.SortedFunc(maps.Keys(badness), func(a, b string) int { return cmp.Or(cmp.Compare(badness[b], badness[a]), cmp.Compare(a, b)) })
}
