package wire

import (
	"cmp"
	"context"

	"github.com/inferpair/inferpair/capture/record"
)

var tgi = &dialect{
	name: "tgi",
	recognise: func(ctx context.Context, c *Client) bool {
		return c.lookUp(ctx, "/info", nil).number("max_total_tokens") > 0
	},
	describe: func(ctx context.Context, c *Client, _ model, server *record.Server) {
		info := c.lookUp(ctx, "/info", nil)
		server.Version = info.text("version")
		server.ContextLimit, server.PromptLimit = info.number("max_total_tokens"), info.number("max_input_tokens")
		server.Slots = cmp.Or(info.number("max_batch_size"), info.number("max_concurrent_requests"))
		keep(server, info, "model_sha model_dtype max_input_tokens sha")
	},
	adjust: func(_ *Client, _ Call, body fields) {
		delete(body, "presence_penalty") // it adds 2 and takes that as the repetition penalty
		if string(body["top_p"]) == "1" {
			delete(body, "top_p") // it must be below 1, or left out
		}
	},
	alwaysEnds:   true,
	metricsRoute: "/metrics",
}
