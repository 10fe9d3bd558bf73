package locate

import (
	"context"
	"errors"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// candidate is a case that waits to be replayed.
type candidate struct {
	trialCase
	stock *record.Capture // taken afresh; nil if stock's known answers must do
}

// confirm replays the smallest case on fresh starts of both servers, as its script would. If it does not fail again,
// the next larger one has its turn. Where the time allows only the patched server's start, it has that.
func (s *searcher) confirm(ctx context.Context) (*Outcome, error) {
	var fresh map[int]*record.Capture
	var err error
	// Stock takes about twice as long over a case as the patched server, since its rounding noise is measured too.
	fits := s.spare(record.Stock, record.Patched) > 3*s.timeOf(s.current(), s.runs)
	if s.affords(stockReplays) && (fits || s.lengths.pending()) {
		if err = s.start(ctx, stockReplays); err == nil {
			fresh, err = s.replayOnStock(ctx)
		}
		if err := s.stop(ctx); err != nil {
			return nil, err
		}
	}
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return s.unconfirmed(err)
	} else if !s.affords(confirming) {
		return s.unconfirmed(context.DeadlineExceeded)
	} else if err := s.start(ctx, confirming); err != nil {
		return s.unconfirmed(err)
	}
	var candidates []candidate
	for i, c := range slices.Backward(s.failing) {
		candidates = append(candidates, candidate{c, fresh[i]})
	}

	limited, cancel := s.timeFor(ctx, confirming, confirming.share)
	defer cancel()
	failed, err := s.replayOnPatched(limited, candidates)
	if failed.fails {
		s.withdrawRefuted(failed.trialCase)
		if err := s.tryCrossing(limited); err != nil {
			s.Say("whether the prompt alone must be that long is left open: " + cause(err))
		}
	}
	if err := s.stop(ctx); err != nil {
		return nil, err
	}
	switch {
	case failed.fails:
		return s.handOver(failed)
	case err != nil:
		return s.unconfirmed(err)
	}
	s.narrowed = result.Narrowed{}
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

// replayOnStock finishes the search for a length. It then captures the smallest case afresh, and those larger ones
// that cost little. The captures are by index in failing, and after an error are those that were finished.
func (s *searcher) replayOnStock(ctx context.Context) (map[int]*record.Capture, error) {
	if s.lengths.pending() {
		if err := s.finishLength(ctx); err != nil {
			return nil, err
		}
	}
	ctx, cancel := s.timeFor(ctx, stockReplays, stockReplays.share)
	defer cancel()
	fresh := map[int]*record.Capture{}
	for i, c := range slices.Backward(s.failing) {
		// Measuring stock's rounding noise costs some 64 tokens a prompt, however short the case's answers are.
		short, few := askedTokens(c.requests) <= enoughPrompts*fewTokens*c.level, len(c.requests) <= 2*c.level
		if len(fresh) > 0 && (!short || len(fresh) > 1 && !few) {
			continue
		}
		s.Say("asking stock " + s.describe(c))
		plan, err := s.planOf(standAlone(c.requests), c.level)
		if err != nil {
			return fresh, err
		}
		plan.Runs, plan.Warmup = s.runs, s.Stock.Schedule.Warmup
		plan.Follow, plan.PromptScoring, plan.RoundingProbe = true, s.scoring, true
		stock, err := s.capture(ctx, plan)
		if err != nil {
			return fresh, err
		}
		fresh[i] = stock
	}
	return fresh, nil
}

// replayOnPatched returns the first candidate that fails.
func (s *searcher) replayOnPatched(ctx context.Context, candidates []candidate) (replay, error) {
	const attempts = 2
	for i, c := range candidates {
		for attempt := range attempts {
			tried, err := s.replayCandidate(ctx, c)
			if err != nil {
				return replay{}, err
			} else if !tried.fails {
				continue
			} else if i+attempt == 0 || s.crashed || s.runs == intermittentRuns {
				return tried, nil
			}
			// The smallest case passed on a fresh server, and this larger one failed later. If the smallest now fails
			// too, the fault appears only after some number of requests, and the case must send that many first.
			served := s.served
			if again, err := s.replayCandidate(ctx, candidates[0]); err == nil && again.fails {
				s.warmup, s.aged = served, true
				return again, nil
			}
			return tried, nil
		}
	}
	return replay{}, nil
}

// replay is the trial of a candidate, with what its hand-over needs.
type replay struct {
	trial
	spelt map[string]string // the text of its token-id prompts, by request
}

func (s *searcher) replayCandidate(ctx context.Context, c candidate) (r replay, err error) {
	against := ""
	if c.stock == nil {
		if c.stock, err = s.collate(s.stock, c.trialCase, s.runs); err != nil {
			return r, err
		}
		against = ", against stock's earlier answers"
	}
	s.Say("replaying " + s.describe(c.trialCase) + against)
	if err := s.readyPatched(ctx, c.requests[0], c.level); err != nil {
		return r, err
	}
	r.spelt = map[string]string{} // asked first, since the case may kill the server
	for _, request := range c.requests {
		r.spelt[request.ID] = s.up.Scrub(s.up.Spell(ctx, request.PromptIDs))
	}
	plan := s.plan()
	plan.Invocation = s.invocation()
	r.trial, err = s.follow(ctx, plan, c.trialCase, c.stock)
	return r, err
}

// withdrawRefuted drops what the search learnt from smaller cases that did not fail again.
func (s *searcher) withdrawRefuted(confirmed trialCase) {
	if confirmed.level > s.narrowed.MinConcurrency {
		s.narrowed.MinConcurrency = 0
	}
	if s.current().cut && !confirmed.cut {
		s.narrowed.MinTokens, s.narrowed.Lengths = 0, nil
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
	} else if outcome.Verdict.Numerics != result.Different {
		return s.write(s.current(), "the patched server no longer dies on its first requests")
	}
	patched, err := record.Open(work.Patched.Dir)
	if err != nil {
		return nil, err
	}
	return s.handOver(replay{trial: trial{trialCase: c, Variant: outcome, patched: patched, fails: true}})
}
