package locate

import (
	"context"
	"errors"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

// candidate is a case that waits to be replayed.
type candidate struct {
	trialCase
	stock *record.Capture   // taken afresh; nil if stock's known answers must do
	spelt map[string]string // the text of its token-id prompts, by request
}

// confirm replays the smallest case on fresh starts of both servers, as its script would. If it does not fail again,
// the next larger one has its turn.
func (s *searcher) confirm(ctx context.Context) (*Outcome, error) {
	if !s.affords(stockReplays) {
		return s.unconfirmed(context.DeadlineExceeded)
	}
	if err := s.start(ctx, stockReplays); err != nil {
		return s.unconfirmed(err)
	}
	candidates, err := s.replayOnStock(ctx)
	if stopErr := s.keeper.Stop(ctx); stopErr != nil {
		return nil, stopErr
	}
	if err == nil {
		err = s.start(ctx, confirming)
	}
	if err != nil {
		return s.unconfirmed(err)
	}
	limited, cancel := s.timeFor(ctx, confirming, confirming.share)
	defer cancel()
	failed, spelt, err := s.replayOnPatched(limited, candidates)
	if failed.fails {
		s.withdrawRefuted(failed.trialCase)
		if err := s.tryCrossing(limited); err != nil {
			s.Say("whether the prompt alone must be that long is left open: " + cause(err))
		}
	}
	if stopErr := s.keeper.Stop(ctx); stopErr != nil {
		return nil, stopErr
	}
	switch {
	case failed.fails:
		return s.handOver(failed, spelt)
	case err != nil:
		return s.unconfirmed(err)
	}
	s.narrowed = gate.Narrowed{}
	return s.write(s.current(), "neither it nor the run's own requests failed when replayed")
}

func (s *searcher) unconfirmed(err error) (*Outcome, error) {
	if errors.Is(err, context.Canceled) {
		return nil, err
	} else if errors.Is(err, context.DeadlineExceeded) {
		return s.write(s.current(), "the time budget ran out before it was replayed")
	}
	return s.write(s.current(), "it could not be replayed: "+err.Error())
}

func cause(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "the time budget ran out"
	}
	return err.Error()
}

// replayOnStock finishes the search for a length, and lists the failing cases from the smallest on. Stock answers the
// smallest afresh, and the next too if that is short. Running out of time leaves them to its known answers.
func (s *searcher) replayOnStock(ctx context.Context) ([]candidate, error) {
	const pinningShare = 0.25
	if s.lengths != nil && s.lengths.threshold > 0 {
		pinning, cancel := s.timeFor(ctx, stockReplays, pinningShare)
		defer cancel()
		err := s.pinLength(pinning)
		if err == nil {
			crossing := s.crossing()
			err = s.ask(pinning, s.stock, [][]record.Request{s.stock.lacking(crossing.requests)}, crossing.level, 1)
		}
		if err != nil {
			s.Say("the search for the exact length stops here: " + cause(err))
		}
		if err := s.adoptShortest(); err != nil {
			return nil, err
		}
	}
	limited, cancel := s.timeFor(ctx, stockReplays, stockReplays.share)
	defer cancel()
	var candidates []candidate
	for _, c := range slices.Backward(s.failing) {
		candidates = append(candidates, candidate{trialCase: c, spelt: s.spell(limited, c)})
	}
	for i, c := range candidates[:min(len(candidates), 2)] {
		if i > 0 && len(c.requests)*mostTokens(c.requests) > enoughPrompts*fewTokens*c.level {
			break
		}
		s.Say("asking stock " + s.describe(c.trialCase))
		plan, err := s.planOf(standAlone(c.requests), c.level)
		if err != nil {
			return nil, err
		}
		plan.Runs, plan.Warmup = s.runs, s.Stock.Schedule.Warmup
		plan.Follow, plan.PromptScoring, plan.RoundingProbe = true, s.scoring, true
		stock, err := s.capture(limited, plan)
		if errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return nil, err
		}
		candidates[i].stock = stock
	}
	return candidates, ctx.Err()
}

func (s *searcher) spell(ctx context.Context, c trialCase) map[string]string {
	spelt := map[string]string{}
	for _, request := range c.requests {
		spelt[request.ID] = s.keeper.Spell(ctx, request.PromptIDs)
	}
	return spelt
}

// replayOnPatched returns the first candidate that fails, with the text of its prompts.
func (s *searcher) replayOnPatched(ctx context.Context, candidates []candidate) (trial, map[string]string, error) {
	const attempts = 2
	for i, c := range candidates {
		for attempt := range attempts {
			tried, err := s.replayCandidate(ctx, c)
			if err != nil {
				return trial{}, nil, err
			} else if !tried.fails {
				continue
			} else if i+attempt == 0 || s.crashed || s.runs == intermittentRuns {
				return tried, c.spelt, nil
			}
			// The server is no longer fresh. If the smallest case now fails too, the fault comes with age, and the
			// case must send as many requests first.
			served := s.served
			if again, err := s.replayCandidate(ctx, candidates[0]); err == nil && again.fails {
				s.warmup, s.aged = served, true
				return again, candidates[0].spelt, nil
			}
			return tried, c.spelt, nil
		}
	}
	return trial{}, nil, nil
}

func (s *searcher) replayCandidate(ctx context.Context, c candidate) (_ trial, err error) {
	against := ""
	if c.stock == nil {
		if c.stock, err = s.collate(s.stock, c.trialCase, s.runs); err != nil {
			return trial{}, err
		}
		against = ", against stock's earlier answers"
	}
	s.Say("replaying " + s.describe(c.trialCase) + against)
	if err := s.readyPatched(ctx, c.requests[0], c.level); err != nil {
		return trial{}, err
	}
	plan := s.plan()
	plan.Invocation = s.invocation()
	return s.replay(ctx, plan, c.trialCase, c.stock)
}

// withdrawRefuted drops what the search learnt from smaller cases that did not fail again.
func (s *searcher) withdrawRefuted(confirmed trialCase) {
	if confirmed.level > s.narrowed.MinConcurrency {
		s.narrowed.MinConcurrency = 0
	}
	if s.current().cut && !confirmed.cut {
		s.narrowed.MinTokens = 0
	}
}

// confirmEarlyCrash is for a patched server that died on the first requests of the run. It cannot be kept up for a
// search, and any one request is the case.
func (s *searcher) confirmEarlyCrash(ctx context.Context) (*Outcome, error) {
	c := trialCase{requests: upTo(cold(s.current().requests[:1]), 1), level: 1}
	work, err := s.Job, error(nil)
	if work.Plan, err = s.planOf(standAlone(c.requests), c.level); err != nil {
		return nil, err
	}
	work.Plan.Invocation = s.invocation()
	s.Say("replaying " + s.describe(c))
	limited, cancel := s.timeFor(ctx, confirming, confirming.share)
	defer cancel()
	outcome, err := work.Run(limited)
	if err != nil {
		return s.unconfirmed(err)
	} else if outcome.Verdict.Numerics != gate.Different {
		return s.write(s.current(), "the patched server no longer dies on its first requests")
	}
	patched, err := record.Open(work.Patched.Dir)
	if err != nil {
		return nil, err
	}
	return s.handOver(trial{trialCase: c, Variant: outcome, patched: patched, fails: true}, nil)
}
