package gate

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Doubt is something that further requests could settle. `inferpair run` sends them by itself.
type Doubt = record.Doubt

// doubtsOnSlice asks for further prompts like those that reach a slice.
func doubtsOnSlice(s subject, view *compare.View, slice *compare.Slice, prompts int) []Doubt {
	doubt := Doubt{Level: s.cell.Level, Prompts: prompts, Like: map[string]int{}}
	for i := range view.Traces {
		answer := &view.Traces[i]
		if tokens := tokensToReach(slice, answer); tokens > 0 && !answer.Added {
			doubt.Like[answer.Sent] = max(doubt.Like[answer.Sent], tokens)
		}
	}
	if prompts <= 0 || len(doubt.Like) == 0 || view.Name == record.Rescored {
		return nil // added prompts are not rescored, and would not count there
	}
	return []Doubt{doubt}
}

// morePrompts asks for so many times the workload's prompts, like all of them.
func morePrompts(s subject, view *compare.View, times int) []Doubt {
	if len(view.Slices) == 0 {
		return nil
	}
	return doubtsOnSlice(s, view, view.Slices[0], times*s.evidence().Prompts)
}

// tokensToReach is how long an answer must be to have all that this one has of a slice; 0 if it has nothing of it.
func tokensToReach(slice *compare.Slice, answer *compare.Trace) int {
	const whole = math.MaxInt32
	holds := func(reaches bool, tokens int) int {
		if reaches {
			return tokens
		}
		return 0
	}
	switch context, length := answer.PromptTokens, len(answer.KL); slice.Kind {
	case compare.SliceFirstToken:
		return 1
	case compare.SliceContext:
		return holds(context+length > slice.FromContext, slice.ToContext+1-context)
	case compare.SliceDepth:
		return holds(length > slice.FromDepth, slice.ToDepth+1)
	case compare.SlicePeriodic:
		return holds((slice.Remainder-context%slice.Period+slice.Period)%slice.Period < length, whole)
	case compare.SliceCacheHit:
		return holds(answer.CacheHit, whole)
	case compare.SliceSharedPrefix:
		return holds(answer.SharedPrefix, whole)
	default:
		return whole
	}
}

// suspectOf is an answer's spike if that can be scored again, has not been, and is most of what is wrong with it.
func suspectOf(s subject, view *compare.View, answer *compare.Trace) *record.Suspect {
	spike := answer.Spike
	if spike == nil || spike.Outcome != compare.NotRescored || spike.Answer == nil || view.Name == record.Rescored ||
		spike.GrossNats == 0 && spike.KL < answer.TotalKL/2 {
		return nil
	}
	return &record.Suspect{Request: answer.Sent, Level: s.cell.Level, Answer: slices.Clone(spike.Answer)}
}

// suspectsIn asks for the spikes of a view to be scored again, if stock has spikes that could explain them.
func suspectsIn(s subject, view *compare.View) (doubts []Doubt) {
	for i := range view.Traces {
		if suspect := suspectOf(s, view, &view.Traces[i]); suspect != nil &&
			view.Gross.StockWorstKL > threshold.SpikeKL {
			doubts = append(doubts, Doubt{Level: s.cell.Level, Suspect: suspect})
		}
	}
	return doubts
}

// doubtsOn asks for the spikes of some answers to be scored again. Where that has been done or cannot be, it asks for
// more prompts, which show whether such answers keep turning up. They are like the whole workload's: a prompt may be
// odd because rounding sent one of its tokens to another expert, and all prompts grown from it would share that.
func doubtsOn(s subject, view *compare.View, answers ...*compare.Trace) (doubts []Doubt) {
	for _, answer := range answers {
		if suspect := suspectOf(s, view, answer); suspect != nil {
			doubts = append(doubts, Doubt{Level: s.cell.Level, Suspect: suspect})
		}
	}
	if len(answers) == 0 || len(doubts) < len(answers) {
		doubts = append(doubts, morePrompts(s, view, 1)...)
	}
	return doubts
}
