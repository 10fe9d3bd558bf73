package locate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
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

// shorterContext cuts every prompt to one length, and searches for the length at which the fault
// sets in. That can lie below the shortest that fails the verdict, if the error builds up.
func (s *searcher) shorterContext(ctx context.Context) error {
	requests, longest := s.current().requests, 0
	for _, request := range requests {
		prompt := s.contexts.promptOf(request)
		if len(prompt) == 0 || request.ReuseCache {
			return nil
		}
		longest = max(longest, len(prompt))
	}
	tried := map[int]trial{}
	defer func() {
		var trials []trial
		for _, length := range slices.Sorted(maps.Keys(tried)) {
			trials = append(trials, tried[length])
		}
		s.adoptFirstFailing(trials)
	}()
	try := func(lengths []int) error {
		var sets [][]record.Request
		for _, length := range lengths {
			sets = append(sets, s.contexts.ofLength(requests, length))
		}
		trials, err := s.try(ctx, fmt.Sprintf("prompts of %v tokens", lengths), sets, s.current().level)
		for i, trial := range trials {
			tried[lengths[i]] = trial
		}
		return err
	}

	var ladder []int
	for length := 2; length < longest; length *= 2 {
		ladder = append(ladder, length)
	}
	if err := try(append(ladder, longest)); err != nil {
		return err
	}
	threshold, anyFails := roundingThreshold(tried)
	if !anyFails {
		return nil // the fault needs prompts of unequal length
	}
	for {
		clean, affected := 1, 0
		for _, length := range slices.Sorted(maps.Keys(tried)) {
			if _, found := firstAffectedPosition(tried[length], threshold); found {
				affected = length
				break
			}
			clean = length
		}
		if affected-clean <= 1 {
			return s.noteBoundary(ctx, affected, tried[affected], threshold)
		}
		if err := try(between(clean, affected, lengthsPerRound)); err != nil {
			return err
		}
	}
}

// roundingThreshold is the KL above which a length is affected, going by the lengths that pass.
func roundingThreshold(tried map[int]trial) (threshold float64, anyFails bool) {
	var passing []float64
	for _, trial := range tried {
		anyFails = anyFails || trial.fails
		if kl := trial.cell.Comparison.ObservedKL; kl != nil && !trial.fails {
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
	eachKL(t.cell, func(_ *compare.Trace, position int, kl float64) {
		byPosition[position] = append(byPosition[position], kl)
	})
	for _, position := range slices.Sorted(maps.Keys(byPosition)) {
		if mean, _ := stats.Mean(byPosition[position]); mean > threshold {
			return position, true
		}
	}
	return 0, t.fails
}

// noteBoundary names the boundary, and finds out whether it is one of the context or of the prompt alone.
func (s *searcher) noteBoundary(ctx context.Context, length int, first trial, threshold float64) error {
	if length < shortestBoundary {
		return nil
	}
	position, _ := firstAffectedPosition(first, threshold)
	if position == 0 {
		const overshoot = 8
		crossing := s.contexts.ofLength(first.requests, length-1)
		for i := range crossing {
			crossing[i].MaxTokens = overshoot
		}
		trials, err := s.try(ctx, "a shorter prompt that decodes past that length", [][]record.Request{crossing}, first.level)
		if err != nil {
			return err
		}
		_, affected := firstAffectedPosition(trials[0], threshold)
		s.narrowed.OfPrompt = !affected
	}
	s.narrowed.MinTokens = length + position
	return nil
}
