package wire

import (
	"context"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// probeImages asks one question about two pictures and about none. Some servers drop a part that they do not know, or
// put a word in its place. So a picture must lengthen the prompt by more than that would, or matter to the answer.
func (c *Client) probeImages(ctx context.Context) (bool, error) {
	const leastTokens, leastShift = 8, 0.02
	var answers [3]record.Response
	for i, pictures := range [][]workload.Picture{{{Width: 224, Height: 224}}, nil, {{Width: 96, Height: 160}}} {
		call := probeCall(record.Chat, "", 1)
		call.Request.Messages, call.TopLogprobs = workload.Shown(probePrompt, 0, pictures...), c.server.Supports.ChatLogprobs
		r, err := c.try(ctx, call)
		if answers[i] = r; err != nil || r.Error != nil {
			return false, err
		}
		if with := answers[0].PromptTokens; i == 1 && with != nil && r.PromptTokens != nil &&
			*with-*r.PromptTokens >= leastTokens {
			return true, nil
		}
	}
	near := func(a, b float32) bool { return a == b || max(a-b, b-a) < leastShift }
	return !slices.EqualFunc(answers[0].TopLogprobs, answers[2].TopLogprobs, near), nil
}
