package locate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// contexts are the token ids that stock saw and generated in the failed run, by request id.
// They are empty where the server gives no ids, and prompts are then left as they are.
type contexts struct {
	prompts, answers map[string][]int32
	worstPosition    map[string]int
}

func readContexts(stock, patched *record.Capture, key record.PassKey, cell *result.Cell) (*contexts, error) {
	c := &contexts{prompts: map[string][]int32{}, answers: map[string][]int32{}, worstPosition: map[string]int{}}
	worst := map[string]float64{}
	eachKL(cell, func(trace *result.Trace, position int, kl float64) {
		if kl > worst[trace.Request] {
			worst[trace.Request], c.worstPosition[trace.Request] = kl, position
		}
	})
	generated := stock.Pass(record.PassKey{View: stock.ScriptView(), Phase: key.Phase, Level: key.Level, Run: 1})
	follower := stock
	if firstFollowed(stock, key.Phase) == nil {
		follower = patched // a baseline need not have followed itself
	}
	followed := firstFollowed(follower, key.Phase)
	if generated == nil || followed == nil {
		return c, nil
	}
	err := stock.EachResponse(generated, func(response *record.Response) error {
		c.answers[response.Request] = response.IDs[:response.Aligned]
		return nil
	})
	return c, cmp.Or(err, follower.EachResponse(followed, func(response *record.Response) error {
		if len(response.PromptIDs) > 0 {
			c.prompts[response.Request] = response.PromptIDs
		}
		return nil
	}))
}

// firstFollowed is the followed pass at the lowest level that has one, which is where the prompts' ids are stored.
func firstFollowed(capture *record.Capture, phase string) *record.Pass {
	for _, level := range capture.Workload.LevelsOf(phase, capture.Schedule.Levels) {
		if pass := capture.Pass(record.PassKey{View: record.Followed, Phase: phase, Level: level,
			Run: 1}); pass != nil {
			return pass
		}
	}
	return nil
}

func (c *contexts) longest(count int) []string {
	ids := slices.SortedFunc(maps.Keys(c.prompts), func(a, b string) int {
		return cmp.Or(len(c.prompts[b])-len(c.prompts[a]), cmp.Compare(a, b))
	})
	return ids[:min(count, len(ids))]
}

// promptOf is a request's prompt as ids; nil if they are not known.
func (c *contexts) promptOf(request record.Request) []int32 {
	if len(request.PromptIDs) > 0 {
		return request.PromptIDs
	}
	return c.prompts[request.ID]
}

func withPrompt(request record.Request, ids []int32) record.Request {
	return record.Request{
		ID: request.ID, PromptIDs: ids, MaxTokens: request.MaxTokens, Sampling: request.Sampling, Model: request.Model,
	}
}

// atWorstPosition extends each prompt by stock's tokens, so that its worst position is generated at once. Where there
// is room it comes second, since the first token is not decoded but comes out of the prefill.
func (c *contexts) atWorstPosition(requests []record.Request, tokens int) (moved []record.Request) {
	for _, request := range requests {
		prompt, answer := c.prompts[request.ID], c.answers[request.ID]
		if prompt == nil {
			return nil
		}
		given := min(max(c.worstPosition[request.ID]-min(tokens-1, 1), 0), len(answer))
		request.MaxTokens = max(min(tokens, len(answer)-given), 1) // so the context grows no longer than in the run
		moved = append(moved, withPrompt(request, slices.Concat(prompt, answer[:given])))
	}
	return moved
}

// ofLength gives every request a prompt of exactly so many tokens: the start of its own, continued
// by the others' if need be. A prompt that would then equal another starts further in.
func ofLength(requests []record.Request, length int) (cut []record.Request) {
	for i, request := range requests {
		ids := slices.Clone(request.PromptIDs)
		for next := i + 1; len(ids) < length+len(requests); next++ {
			other := requests[next%len(requests)].PromptIDs
			ids = append(ids, other[min(1, len(other)-1):]...) // without its BOS
		}
		for skip := range requests {
			prompt := slices.Concat(ids[:1], ids[1+skip:skip+length])
			if !slices.ContainsFunc(cut, func(r record.Request) bool { return slices.Equal(r.PromptIDs, prompt) }) {
				cut = append(cut, withPrompt(request, prompt))
				break
			}
		}
	}
	return cut
}
