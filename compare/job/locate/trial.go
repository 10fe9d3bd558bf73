package locate

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

// trial is how one candidate fared.
type trial struct {
	trialCase
	report.Variant                 // zero if the server died before it got to the case
	patched        *record.Capture // likewise
	// A trial that is inconclusive neither fails nor passes.
	fails, passes bool
}

func (t trial) cell() *result.Cell { return t.Result.Cells[0] }

// try sends a case to the patched server, and judges it against stock's known answers.
func (s *searcher) try(ctx context.Context, c trialCase) (trial, error) {
	s.Say("trying " + s.describe(c))
	// A fault that comes late needs requests sent first. Only their number is known to matter, so they get one token
	// each. If that is wrong, the confirmation shows it.
	if err := s.readyPatched(ctx, upTo(c.requests[:1], 1)[0], c.level); err != nil {
		return trial{}, err
	}
	stock, err := s.collate(s.stock, c, s.runs)
	if err != nil {
		return trial{}, err
	}
	return s.follow(ctx, s.plan(), c, stock)
}

// follow has the patched server replay a stock capture of a case.
func (s *searcher) follow(ctx context.Context, plan capture.Plan, c trialCase, stock *record.Capture) (trial, error) {
	plan.Baseline, plan.Follow, plan.PromptScoring = stock.Dir, true, s.scoring
	patched, err := s.capture(ctx, plan)
	if err != nil && !isCrash(err) {
		return trial{}, err
	} else if patched == nil {
		return trial{trialCase: c}, nil
	}
	return s.judge(c, stock, patched)
}

// judgeKnown judges a case by what both servers have said already.
func (s *searcher) judgeKnown(c trialCase, patchedAnswers *answers, runs int) (trial, error) {
	stock, err := s.collate(s.stock, c, runs)
	if err != nil {
		return trial{}, err
	}
	patched, err := s.collate(patchedAnswers, c, runs)
	if err != nil {
		return trial{}, err
	}
	return s.judge(c, stock, patched)
}

func (s *searcher) judge(c trialCase, stock, patched *record.Capture) (t trial, err error) {
	t.trialCase, t.patched = c, patched
	if t.Result, err = compare.Captures(stock, patched, s.Job.Options); err != nil {
		return t, err
	}
	policy := s.Job.Policy
	if probed := func(pass record.Pass) bool { return pass.View == record.Probe }; s.margin > 0 &&
		!slices.ContainsFunc(stock.Passes, probed) {
		// Stock's rounding noise was not measured on these prompts, so they get the margin that it earned in the run.
		if policy.Tolerance, err = gate.ParseTolerance(strconv.FormatFloat(s.margin, 'g', -1, 64)); err != nil {
			return t, err
		}
	}
	if t.Verdict, err = gate.Judge(t.Result, policy); err != nil {
		return t, err
	}
	s.judged++
	t.fails = t.Verdict.Numerics == result.Different
	t.passes = !t.fails && passes(t.Verdict, t.cell())
	return t, nil
}

// shrink tries sets of requests, the smallest first, and goes on with the first that fails.
// It leaves out those that stock has not answered.
func (s *searcher) shrink(ctx context.Context, sets [][]record.Request) (trials []trial, err error) {
	for _, set := range sets {
		if set = s.stock.covered(set); set == nil {
			continue
		}
		tried, err := s.try(ctx, trialCase{requests: set, level: s.current().level})
		if err != nil {
			return trials, err
		}
		if trials = append(trials, tried); tried.fails {
			s.adopt(tried)
			break
		}
	}
	return trials, nil
}

func (s *searcher) adopt(failed trial) {
	s.failing, s.worst = append(s.failing, failed.trialCase), worstRequests(failed.cell())
}

// eachKL visits the scored positions of a cell, in every view.
func eachKL(cell *result.Cell, visit func(trace *result.Trace, position int, kl float64)) {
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
func worstRequests(cell *result.Cell) []string {
	badness := map[string]float64{}
	eachKL(cell, func(trace *result.Trace, _ int, kl float64) {
		badness[trace.Request] = max(badness[trace.Request], kl)
	})
	for _, fault := range cell.Comparison.Evidence.Faults {
		for _, id := range fault.PatchedOnly {
			badness[id] = math.MaxFloat64
		}
	}
	return slices.SortedFunc(maps.Keys(badness), func(a, b string) int {
		return cmp.Or(cmp.Compare(badness[b], badness[a]), cmp.Compare(a, b))
	})
}
