package wire

import (
	"context"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

var ollama = &dialect{
	name: "ollama",
	recognise: func(ctx context.Context, c *Client) bool {
		return c.lookUp(ctx, "/api/version", nil).text("version") != ""
	},
	describe:    describeOllama,
	alwaysEnds:  true,
	joinsTexts:  true, // from 0.30.0, as it wraps llama.cpp
	hidesEnd:    true,
	dropsInChat: true,
	cutsPrompts: true,
}

func describeOllama(ctx context.Context, c *Client, listed model, server *record.Server) {
	server.Version = c.lookUp(ctx, "/api/version", nil).text("version")
	shown := c.lookUp(ctx, "/api/show", fields{}.set("model", server.Model))
	keep(server, shown.object("details"), "family parameter_size quantization_level")
	if server.Settings["quantization_level"] == "unknown" { // as it calls F32
		delete(server.Settings, "quantization_level")
	}
	keepTemplate(server, shown.text("template"))
	var parameters []string // they come in no fixed order
	for line := range strings.Lines(shown.text("parameters")) {
		parameters = append(parameters, strings.Join(strings.Fields(line), " "))
	}
	if slices.Sort(parameters); len(parameters) > 0 {
		server.Settings["parameters"] = strings.Join(parameters, ", ")
	}
	// A model without a template of Ollama's own goes to llama.cpp's chat route, always streamed.
	tools := probeCall(record.Chat, probePrompt, 1)
	tools.TopLogprobs, tools.Request.Extra = 1, []byte(`{"tools":[{"type":"function","function":{"name":"f",`+
		`"parameters":{"type":"object","properties":{"a":{"type":"string"}}}}}]}`)
	r, _ := c.Stream(ctx, tools, nil)
	server.Supports.NoToolLogprobs = r.Error.Refused() && strings.Contains(r.Error.Message, "logprobs")
	// Only a loaded model has a context length; the probe's first requests have loaded it.
	var loaded struct{ Models []fields }
	if c.fetchJSON(ctx, "/api/ps", nil, &loaded) == nil {
		for _, running := range loaded.Models {
			if running.text("name") == listed.ID {
				server.ContextLimit = running.number("context_length")
			}
		}
	}
}
