package locate

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

const (
	lengthsPerRound = 11
	// shortestBoundary is the least context that is named as a trigger. Under it, attention has too
	// little to work on for most faults to show.
	shortestBoundary = 8
	// overRounding is how far above the KL of clean lengths a length must be to count as affected.
	overRounding = 100
	leastKL      = 1e-9
)

// lengthSearch cuts every prompt to one length, and searches for the length at which the fault sets in. That can lie
// below the shortest that fails the verdict, if the error builds up.
//
// A length can be judged only when both servers have answered it, so they take turns to go first. Stock answers a
// coarse set of lengths. The patched server finds the two of them between which the fault sets in, and answers every
// length in that gap. Stock then finds the exact one.
type lengthSearch struct {
	prompts      []record.Request // as token ids
	room         int              // tokens that a prompt and its answer may have together
	ladder, grid []int            // the coarse lengths: doubling, and evenly spaced

	// These are known once the patched server has had its turn.
	patched             *answers
	level, tokens, runs int
	tried               map[int]trial
	threshold           float64 // 0 unless some length fails
	beyond              []int   // longer lengths, which tell a boundary from a fault of some lengths only
}

// newLengthSearch is nil if the prompts' ids are not known.
func (s *searcher) newLengthSearch() *lengthSearch {
	worst, _ := s.suspects()
	l, longest := &lengthSearch{room: math.MaxInt, tried: map[int]trial{}}, 0
	for _, request := range worst {
		prompt, answer := s.contexts.promptOf(request), s.contexts.answers[request.ID]
		if len(prompt) == 0 {
			return nil
		}
		prompt = slices.Concat(prompt, answer[:min(s.contexts.worstPosition[request.ID], len(answer))])
		l.prompts, longest = append(l.prompts, withPrompt(request, prompt)), max(longest, len(prompt))
	}
	for _, side := range []*record.Capture{s.Stock, s.Patched} {
		if limit := side.Server.ContextLimit; limit > 0 {
			l.room = min(l.room, limit-1) // llama.cpp ends a request that would fill its context
		}
	}
	longest = min(longest, l.room-1)
	for length := 2; length < longest; length *= 2 {
		l.ladder = append(l.ladder, length)
	}
	// A fault of some lengths only may spare all of those, and is known to strike the worst prompt's.
	l.ladder = append(l.ladder, longest)
	for _, request := range s.worstOf(1) {
		if own := len(s.contexts.promptOf(request)); own > 1 && own < longest {
			l.ladder = append(l.ladder, own)
		}
	}
	l.ladder = slices.Compact(slices.Sorted(slices.Values(l.ladder)))
	// Stock answers every step-th length, and the patched server every length within one step, at about a quarter of
	// the cost each. Twice the square root of the range makes the total cost least. The grid starts at three steps,
	// because below that the ladder's lengths are closer together.
	step := int(2 * math.Sqrt(float64(longest)))
	for length := 3 * step; length < longest; length += step {
		if !slices.Contains(l.ladder, length) {
			l.grid = append(l.grid, length)
		}
	}
	return l
}

// cut is as many prompts of that length as a level needs.
func (l *lengthSearch) cut(length, tokens, level int) []record.Request {
	requests := ofLength(l.prompts, length)
	for i := range requests {
		requests[i].MaxTokens = min(tokens, l.room-length)
	}
	return requests[:min(len(requests), promptsFor(level))]
}

func (l *lengthSearch) caseAt(length int) trialCase {
	return trialCase{requests: l.cut(length, l.tokens, l.level), level: l.level, cut: true}
}

// answeredBy keeps the lengths that a server has answered.
func (l *lengthSearch) answeredBy(server *answers, lengths []int) []int {
	return slices.DeleteFunc(slices.Clone(lengths), func(length int) bool {
		return server.covered(l.caseAt(length).requests) == nil
	})
}

// gap is the shortest affected length so far, and the longest clean one below it.
func (l *lengthSearch) gap() (clean, affected int) {
	clean = 1
	for _, length := range slices.Sorted(maps.Keys(l.tried)) {
		if _, found := firstAffectedPosition(l.tried[length], l.threshold); found {
			return clean, length
		}
		clean = length
	}
	return clean, 0
}

// bracketLength is the patched server's part.
func (s *searcher) bracketLength(ctx context.Context) error {
	l, c := s.lengths, s.current()
	if l == nil || usesCache(c.requests) {
		return nil
	}
	l.patched, l.level, l.tokens, l.runs = newAnswers(s.Patched.Manifest), c.level, mostTokens(c.requests), 1
	if l.tokens > fewTokens || len(l.answeredBy(s.stock, l.ladder)) == 0 {
		l.tokens = fewTokens // as many as stock was asked for
	}
	if s.runs == intermittentRuns {
		l.runs = s.runs
	}
	tryOnPatched := func(lengths []int) error {
		if err := s.askLengthsOfPatched(ctx, l.answeredBy(s.stock, lengths)); err != nil {
			return err
		}
		return s.judgeLengths(lengths)
	}
	if err := tryOnPatched(l.ladder); err != nil {
		return err
	}
	threshold, anyFails := roundingThreshold(l.tried)
	if !anyFails {
		return nil // the fault needs prompts of unequal length, or longer answers
	}
	l.threshold = threshold
	clean, affected := l.gap()
	outside := func(length int) bool { return length <= clean || length >= affected }
	if err := tryOnPatched(slices.DeleteFunc(slices.Clone(l.grid), outside)); err != nil {
		return err
	}
	clean, affected = l.gap()
	l.beyond = l.lengthsBeyond(affected)
	return s.askLengthsOfPatched(ctx, append(between(clean, affected, affected-clean-1), l.beyond...))
}

// askLengthsOfPatched asks in rising order, so that a crash leaves the lengths up to the one that caused it.
func (s *searcher) askLengthsOfPatched(ctx context.Context, lengths []int) error {
	l := s.lengths
	if len(lengths) == 0 {
		return nil
	}
	s.Say("trying " + describeLengths(lengths))
	if err := s.readyPatched(ctx, l.cut(lengths[0], 1, 1)[0], l.level); err != nil {
		return err
	}
	var sets [][]record.Request
	for _, length := range lengths {
		sets = append(sets, l.caseAt(length).requests)
	}
	if err := s.ask(ctx, l.patched, sets, l.level, l.runs); !isCrash(err) {
		return err
	}
	return nil
}

// pending reports whether stock has a part to play.
func (l *lengthSearch) pending() bool { return l != nil && l.threshold > 0 }

func describeLengths(lengths []int) string {
	if count := len(lengths); count > lengthsPerRound+1 {
		return fmt.Sprintf("prompts of %d lengths from %d to %d tokens", count, lengths[0], lengths[count-1])
	}
	return fmt.Sprintf("prompts of %v tokens", lengths)
}

// judgeLengths judges those of some lengths that both servers have answered.
func (s *searcher) judgeLengths(lengths []int) error {
	l := s.lengths
	for _, length := range lengths {
		c := l.caseAt(length)
		if c.requests = s.stock.covered(l.patched.covered(c.requests)); c.requests == nil {
			continue
		}
		tried, err := s.judgeKnown(c, l.patched, l.runs)
		if err != nil {
			return err
		}
		l.tried[length] = tried
	}
	return nil
}

// finishLength is stock's part. Whatever it has time for, the shortest length that was seen to fail is kept.
func (s *searcher) finishLength(ctx context.Context) error {
	const share = 0.25
	ctx, cancel := s.timeFor(ctx, stockReplays, share)
	defer cancel()
	err := s.pinLength(ctx)
	if crossing := s.crossing(); err == nil {
		err = s.ask(ctx, s.stock, [][]record.Request{s.stock.lacking(crossing.requests)}, crossing.level, 1)
	}
	if err != nil {
		s.Say("the search for the exact length stops here: " + cause(err))
	}
	return s.adoptShortest()
}

// pinLength closes the gap and names the boundary, unless the patched server ran out of time before it got there.
func (s *searcher) pinLength(ctx context.Context) error {
	l := s.lengths
	for {
		clean, affected := l.gap()
		open := l.answeredBy(l.patched, between(clean, affected, affected-clean-1))
		if len(open) == 0 {
			return s.nameLengths(ctx)
		}
		var lengths []int
		for _, i := range between(-1, len(open), min(lengthsPerRound, len(open))) {
			lengths = append(lengths, open[i])
		}
		before := len(l.tried)
		if err := s.askLengthsOfStock(ctx, lengths); err != nil || len(l.tried) == before {
			return err
		}
	}
}

func (s *searcher) askLengthsOfStock(ctx context.Context, lengths []int) error {
	if len(lengths) == 0 {
		return nil
	}
	var sets [][]record.Request
	for _, length := range lengths {
		sets = append(sets, s.lengths.caseAt(length).requests)
	}
	s.Say("asking stock " + describeLengths(lengths))
	if err := s.ask(ctx, s.stock, sets, s.lengths.level, 1); err != nil {
		return err
	}
	return s.judgeLengths(lengths)
}

// adoptShortest goes on with the shortest length that fails, and with as few of its requests as fail by themselves.
func (s *searcher) adoptShortest() error {
	l, longest := s.lengths, 0
	for _, request := range s.current().requests {
		longest = max(longest, len(s.contexts.promptOf(request)))
	}
	lengths := slices.Sorted(maps.Keys(l.tried))
	at := slices.IndexFunc(lengths, func(length int) bool { return l.tried[length].fails })
	if at < 0 || lengths[at] >= longest {
		return nil
	}
	s.adopt(l.tried[lengths[at]])
	for _, set := range s.subsets() {
		tried, err := s.judgeKnown(trialCase{requests: set, level: l.level, cut: true}, l.patched, s.runs)
		if err != nil {
			return err
		} else if tried.fails {
			s.adopt(tried)
			break
		}
	}
	return nil
}

// crossing is a prompt just under the boundary that decodes past it, which tells a boundary of the context from one
// of the prompt alone. It has no requests if there is no boundary, or if decoding has been seen to cross it.
func (s *searcher) crossing() trialCase {
	l, boundary := s.lengths, s.narrowed.MinTokens
	if boundary == 0 {
		return trialCase{}
	} else if _, affected := l.gap(); affected < boundary {
		return trialCase{}
	}
	return trialCase{requests: l.cut(boundary-1, fewTokens, l.level), level: l.level, cut: true}
}

func (s *searcher) tryCrossing(ctx context.Context) error {
	crossing := s.crossing()
	if crossing.requests = s.stock.covered(crossing.requests); crossing.requests == nil {
		return nil
	}
	tried, err := s.try(ctx, crossing)
	if err == nil && tried.Result != nil {
		_, affected := firstAffectedPosition(tried, s.lengths.threshold)
		s.narrowed.OfPrompt = !affected
	}
	return err
}

// roundingThreshold is the KL above which a length is affected, going by the lengths that pass.
func roundingThreshold(tried map[int]trial) (threshold float64, anyFails bool) {
	var passing []float64
	for _, trial := range tried {
		anyFails = anyFails || trial.fails
		if kl := trial.cell().Comparison.ObservedKL; kl != nil && !trial.fails {
			passing = append(passing, kl.Mean)
		}
	}
	typical, err := stats.Median(passing)
	if err != nil {
		return leastKL, anyFails
	}
	return max(overRounding*typical, leastKL), anyFails
}

// firstAffectedPosition is the first generated position whose mean KL is over the threshold.
func firstAffectedPosition(t trial, threshold float64) (position int, found bool) {
	byPosition := map[int][]float64{}
	eachKL(t.cell(), func(_ *result.Trace, position int, kl float64) {
		byPosition[position] = append(byPosition[position], kl)
	})
	for _, position := range slices.Sorted(maps.Keys(byPosition)) {
		if mean, _ := stats.Mean(byPosition[position]); mean > threshold {
			return position, true
		}
	}
	return 0, t.fails
}
