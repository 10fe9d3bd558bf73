package wire

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
)

// Forceable reports whether the server can be made to generate the token with that text. An empty text stands for one
// that is not known. llama.cpp's grammars cannot produce a control token, and build 9222 aborts on part of a character.
func (c *Client) Forceable(text string) bool {
	return c.server.Supports.ForcedDecoding && (!c.dialect.mergesTokens ||
		utf8.ValidString(text) && !record.IsSpecialToken(text))
}

// ForcesPastConstraints reports whether an answer that was held to a schema or to tools can be forced without them,
// and has the same logprobs then.
func (c *Client) ForcesPastConstraints() bool {
	return c.server.Supports.ForcedDecoding && c.dialect.rawLogprobs
}

// probeForcing has the server say the end of a prompt backwards. No model finds that likely, so a server that
// reports it as likely gives the logprobs from after the forcing, which are of no use.
func (c *Client) probeForcing(ctx context.Context, prompt []int32) (bool, error) {
	const tokens, unlikely = 3, -1
	if c.dialect.force == nil && (c.dialect.native == nil || !c.dialect.native.forces) || len(prompt) <= tokens {
		return false, nil
	}
	call := probeCall(record.Completions, "", tokens)
	call.Request.PromptIDs, call.TopLogprobs = prompt, c.server.Supports.CompletionsLogprobs
	call.Force = slices.Clone(prompt[len(prompt)-tokens:])
	slices.Reverse(call.Force)
	r, err := c.try(ctx, call)
	obeyed := r.Error == nil && r.Aligned == tokens && slices.Equal(r.IDs, call.Force)
	// In some versions of vLLM, a token that is not among the best takes the place of one.
	return obeyed && slices.Min(r.Logprobs) < unlikely && mostAlternatives(r) >= max(call.TopLogprobs-1, 1), err
}
