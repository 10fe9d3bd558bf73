package wire

import (
	"context"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// native is a server's own route from token ids to token ids, for what its OpenAI routes cannot do.
type native struct {
	route  string
	forces bool // it takes Call.Force
	// repeats says that each event may hold all the logprobs so far.
	repeats bool
	request func(*Client, Call) fields
}

// nativeFor is the route that a call must take; nil if an OpenAI one will do.
func (c *Client) nativeFor(call Call) *native {
	if own := c.dialect.native; own != nil && (len(call.Force) > 0 && own.forces ||
		call.ByIDs && !c.server.Supports.TokenIDs) {
		return own
	}
	return nil
}

// nativeBody leaves out the request's own further fields, which were written for another route.
func (c *Client) nativeBody(own *native, call Call) fields {
	body := own.request(c, call).set("stream", true)
	if call.CacheSalt != "" {
		body.set("cache_salt", call.CacheSalt)
	}
	body.merge(c.extraBody)
	return body
}

// probeNativeIDs finds out whether a server whose OpenAI routes name no token ids has a route that does.
func (c *Client) probeNativeIDs(ctx context.Context, prompt []int32) (bool, error) {
	if c.dialect.native == nil {
		return false, nil
	}
	call := probeCall(record.Completions, "", probeTokens)
	call.Request.PromptIDs, call.TopLogprobs, call.ByIDs = prompt, c.server.Supports.CompletionsLogprobs, true
	r, err := c.try(ctx, call)
	return r.Error == nil && r.Aligned > 0 && slices.Min(r.IDs) >= 0 && mostAlternatives(r) == call.TopLogprobs, err
}
