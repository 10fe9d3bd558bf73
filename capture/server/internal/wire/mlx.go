package wire

import (
	"context"
	"strings"
)

var mlx = &dialect{
	name: "mlx",
	// It names no owner. This request has no prompt, so no server computes anything for it.
	recognise: func(ctx context.Context, c *Client) bool {
		_, failure := c.fetch(ctx, "/v1/completions", []byte(`{"num_draft_tokens":-1}`), maxErrorBytes)
		return failure != nil && strings.Contains(failure.Message, "num_draft_tokens must be at least 0")
	},
	wasGeneric: true,
	neutral:    literal(`{"top_k":0,"min_p":0}`),
	adjust: func(c *Client, call Call, body fields) {
		greedy := string(body["temperature"]) == "0" && c.extraBody["temperature"] == nil
		if greedy {
			delete(body, "seed") // a request with one is served alone
		}
		if call.TopLogprobs > 0 {
			body.set("logprobs", true).set("top_logprobs", call.TopLogprobs)
		}
		if !greedy {
			delete(body, "top_logprobs") // only without alternatives does it say which token was drawn
		}
	},
	alwaysEnds:   true,
	neverStreams: true,
	misnames:     true,
}

// outranks reports whether greedy decoding takes this token before another. Of two that tie, it takes the lower id.
func (t *token) outranks(other *token) bool {
	return t.logprob > other.logprob || t.logprob == other.logprob && t.id < other.id
}
