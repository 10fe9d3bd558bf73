package locate

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// questionsAhead lists what the search may need of stock and the failed run does not hold. The most useful come
// first, in case the time runs out.
func (s *searcher) questionsAhead() (sets [][]record.Request) {
	_, suspects := s.suspects()
	suspects = cold(suspects)
	for _, tokens := range []int{1, 2} {
		sets = append(sets, upTo(suspects, tokens))
	}
	sets = append(sets, s.contexts.atWorstPosition(suspects, 1), s.contexts.atWorstPosition(suspects, fewTokens))
	sets = append(sets, upTo(suspects, fewTokens), upTo(suspects, tellingTokens))
	if s.lengths = s.newLengthSearch(); s.lengths != nil {
		level := s.current().level
		for _, length := range slices.Concat(s.lengths.ladder, s.lengths.grid) {
			sets = append(sets, s.lengths.cut(length, fewTokens, level))
			if s.Stock.Workload.TopLogprobs == 0 { // text alone cannot be shortened afterwards
				sets = append(sets, s.lengths.cut(length, 1, level))
			}
		}
	}
	for i := range sets {
		sets[i] = s.stock.lacking(sets[i])
	}
	return slices.DeleteFunc(sets, func(set []record.Request) bool { return len(set) == 0 })
}

func (s *searcher) askAhead(ctx context.Context, sets [][]record.Request) error {
	s.Say(fmt.Sprintf("asking stock %d short requests that the search may need", len(slices.Concat(sets...))))
	return s.ask(ctx, s.stock, sets, s.current().level, 1)
}
