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
