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

// finishOwnBody completes a body for one of the server's own routes. The request's further fields were written for
// an OpenAI route, so it takes only those that choose the weights: without them the base model would answer.
func (c *Client) finishOwnBody(body fields, call Call) fields {
	if call.CacheSalt != "" {
		body.set("cache_salt", call.CacheSalt)
	}
	usual := fields{}.set("model", c.server.Model)
	_ = c.addExtras(call, usual) // a request whose fields are not an object has failed on its own route
	body.merge(c.extraBody)
	for _, name := range []string{"model", "lora_path"} {
		if value, given := usual[name]; given {
			body[name] = value
		}
	}
	if c.dialect.prefixesAdapters {
		if _, adapter := c.splitAdapter(body.text("model")); adapter != "" {
			body.set("lora_path", adapter)
		}
		delete(body, "model")
	}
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
