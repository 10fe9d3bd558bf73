package gate

import (
	"cmp"

	"github.com/inferpair/inferpair/compare/internal/stat"
)

// chanceOfExcess is the p of Fisher's test that more of the workload's prompts show something on the patched side.
func (s subject) chanceOfExcess(patched, stock int) float64 {
	prompts := s.evidence().Prompts
	return stat.FisherGreater(patched, prompts, stock, prompts)
}

// chanceOfEvents is the same for events at single positions. Added prompts show those too, and stock may have had
// fewer chances of one, or more.
func (s subject) chanceOfEvents(patched, stock, stockAnswers int) float64 {
	prompts := s.evidence().Prompts + s.evidence().AddedPrompts
	return stat.FisherGreater(patched, prompts, stock, cmp.Or(stockAnswers, prompts))
}
