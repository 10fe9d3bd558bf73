package locate

import (
	"context"
	"maps"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// A length that fails just after one that passes need not be a boundary: the fault may need one remainder of a tile.
// This file looks at longer lengths before either is named.

// lengthsBeyond lists the neighbours of a failing length, the same remainder of each usual tile, and a whole number of
// tiles.
func (l *lengthSearch) lengthsBeyond(failing int) []int {
	const wholeTiles = 64
	lengths := []int{failing + 1, failing + 2, failing + 3, failing + wholeTiles - failing%wholeTiles}
	for tile := threshold.ShortestPeriod / 2; tile <= threshold.LongestPeriod; tile *= 2 {
		lengths = append(lengths, failing+tile)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lengths))), func(length int) bool {
		_, known := l.tried[length]
		return known || length+l.tokens > l.room
	})
}

// nameLengths is stock's last part, once the gap is closed.
func (s *searcher) nameLengths(ctx context.Context) error {
	l := s.lengths
	err := s.askLengthsOfStock(ctx, l.answeredBy(l.patched, l.beyond))
	clean, shortest := l.gap()
	if shortest == 0 {
		return err
	}
	struck, spared := l.outcomesFrom(shortest)
	switch position, _ := firstAffectedPosition(l.tried[shortest], l.threshold); {
	case len(spared) > 0:
		s.narrowed.Lengths = l.pattern(struck, spared)
	case shortest-clean <= 1 && shortest >= shortestBoundary:
		_, checked := l.tried[shortest+1]
		s.narrowed.MinTokens, s.narrowed.LongerUntried = shortest+position, !checked || err != nil
	}
	return err
}

// outcomesFrom sorts the lengths from the shortest affected one up. One that does not fail is spared only if it is also
// much nearer to stock, since a fault may merely fade with length.
func (l *lengthSearch) outcomesFrom(shortest int) (struck, spared []int) {
	meanKL := func(length int) float64 {
		if kl := l.tried[length].cell().Comparison.ObservedKL; kl != nil {
			return kl.Mean
		}
		return 0
	}
	for _, length := range slices.Sorted(maps.Keys(l.tried)) {
		switch _, affected := firstAffectedPosition(l.tried[length], l.threshold); {
		case length < shortest:
		case affected:
			struck = append(struck, length)
		case meanKL(length) <= meanKL(shortest)/threshold.Contrast && l.tried[length].cell().Evidence().UsablePairs > 0:
			spared = append(spared, length)
		}
	}
	return struck, spared
}

// pattern tells lengths of the prompt from those of the context, and looks for their period.
func (l *lengthSearch) pattern(struck, spared []int) *result.Lengths {
	found := &result.Lengths{Failing: struck, Passing: spared, OfPrompt: true}
	var contexts []int
	for _, length := range struck {
		position, _ := firstAffectedPosition(l.tried[length], l.threshold)
		contexts, found.OfPrompt = append(contexts, length+position), found.OfPrompt && position == 0
	}
	clean := spared
	if contexts = slices.Compact(slices.Sorted(slices.Values(contexts))); !found.OfPrompt {
		clean = nil // the contexts that their decoding went through
		for _, length := range spared {
			clean = append(clean, between(length, length+l.tokens, l.tokens-1)...)
		}
	}
	found.Period, found.Remainders = periodOf(contexts, clean, len(spared))
	return found
}

// periodOf is the shortest under which no remainder is both struck and clean, or 0. With many remainders, or few
// lengths that were spared, some period always fits.
func periodOf(struck, clean []int, spared int) (period int, remainders []int) {
	const least = 3
	for period = 2; period <= threshold.LongestPeriod && spared >= least; period++ {
		seen := map[int]int{}
		for _, context := range struck {
			seen[context%period]++
		}
		contradicts := func(length int) bool { return seen[length%period] > 0 }
		if 2*len(seen) <= len(struck) && slices.Max(slices.Collect(maps.Values(seen))) >= least &&
			!slices.ContainsFunc(clean, contradicts) {
			return period, slices.Sorted(maps.Keys(seen))
		}
	}
	return 0, nil
}
