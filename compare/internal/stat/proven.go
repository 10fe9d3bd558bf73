package stat

import "math"

// Proven gives bounds that one extreme unit cannot undo. A single very slow run widens a t interval so much that it
// no longer shows a loss that every run had. Pulling the extreme units in only understates the change, so whatever
// the interval shows then holds too: the quantity is at least atLeast and at most atMost.
//
// Units that were pulled in look steadier than they are, so the bounds are widened by noiseSE, the standard error
// that chance alone would give. They are too tight for a few noisy units to prove a claim, and serve only to
// refute one.
func (s *LogSpread) Proven(tests int, noiseSE float64) (atLeast, atMost float64) {
	atLeast, atMost = 0, math.Inf(1)
	if s == nil || len(s.Logs) < 2 {
		return atLeast, atMost
	}
	n := float64(len(s.Logs))
	t := s.quantile(n-1, tests)
	bound := func(pull func(a, b float64) float64, to, sign float64) float64 {
		var sum, squares float64
		for _, value := range s.Logs {
			offset := pull(value, to) - to
			sum, squares = sum+offset, squares+offset*offset
		}
		variance := max(squares-sum*sum/n, 0) / (n - 1)
		return math.Exp(to + sum/n + sign*t*(math.Sqrt(variance/n)+noiseSE))
	}
	for _, value := range s.Logs {
		atLeast, atMost = max(atLeast, bound(math.Min, value, -1)), min(atMost, bound(math.Max, value, +1))
	}
	return atLeast, atMost
}
