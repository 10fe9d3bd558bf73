package wire

import (
	"context"

	"github.com/inferpair/inferpair/capture/record"
)

var trtLLM = &dialect{
	name:  "trtllm",
	owner: "tensorrt_llm",
	describe: func(ctx context.Context, c *Client, _ model, server *record.Server) {
		server.Version = c.lookUp(ctx, "/version", nil).text("version")
	},
	neutral: literal(`{"top_k":0,"min_p":0,"repetition_penalty":1}`),
	adjust: func(c *Client, call Call, body fields) {
		if !c.server.Supports.BypassesCache(call.API) { // it refuses a field that its version or the route lacks
			call.CacheSalt = ""
		}
		addSaltAndCounts(call, body)
	},
	cacheField:   "cache_salt",
	saltsChat:    true,
	hidesEnd:     true,
	metricsRoute: "/prometheus/metrics",
}
