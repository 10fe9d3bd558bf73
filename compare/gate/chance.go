package gate

import (
	"cmp"

	"github.com/inferpair/inferpair/compare/internal/stat"
)

// chanceOfExcess is the p of Fisher's test that more of the workload's prompts show something on the patched side.
func (s subject) chanceOfExcess(patched, stock int) float64 {
	prompts := s.evidence().Prompts
	return s.chanceOfMore(patched, prompts, stock, prompts)
}

// chanceOfEvents is chanceOfExcess for events at single positions. Stock's count is out of stockAnswers, unless
// that is 0, since stock may have had more or fewer chances of an event.
func (s subject) chanceOfEvents(patched, stock, stockAnswers int) float64 {
	prompts := s.evidence().Prompts
	return s.chanceOfMore(patched, prompts, stock, cmp.Or(stockAnswers, prompts))
}

// chanceOfMore is that test on any counts, each with its number of trials.
func (s subject) chanceOfMore(patched, patchedTrials, stock, stockTrials int) float64 {
	return stat.FisherGreater(patched, patchedTrials, stock, stockTrials) * float64(s.amongCases(1))
}
