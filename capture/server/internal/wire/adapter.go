package wire

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// A server lists a LoRA adapter as a model that has a parent. vLLM applies it when a request names it. SGLang answers
// to that name with the base model, and applies the adapter only for "base:adapter" or lora_path.

// adaptersIn names the adapters of a list of models.
func adaptersIn(models []model) (names []string) {
	for _, m := range models {
		if m.Parent != "" {
			names = append(names, m.ID)
		}
	}
	return names
}

// chooseWeights makes a body ask for an adapter, or for record.BaseModel.
func (c *Client) chooseWeights(name string, body fields) {
	switch {
	case name == "":
	case c.dialect.scalesAdapters:
		// An empty list would mean the scales that the server was started with, so every adapter is named.
		scales := make([]map[string]int, len(c.server.Adapters))
		for id, adapter := range c.server.Adapters {
			if scales[id] = map[string]int{"id": id, "scale": 0}; adapter == name {
				scales[id]["scale"] = 1
			}
		}
		body.set("lora", scales)
	case name != record.BaseModel:
		body.set("model", name)
	default:
		base, adapter := c.splitAdapter(c.server.Model)
		for _, m := range c.models {
			if adapter == "" && m.ID == base && m.Parent != "" {
				base = m.Parent
			}
		}
		body.set("model", base)
	}
}

// splitAdapter reads a model's name on a server that prefixes adapters. The adapter is empty if the name is a base
// model's, which may itself hold a colon.
func (c *Client) splitAdapter(name string) (base, adapter string) {
	if !c.dialect.prefixesAdapters {
		return name, ""
	}
	if i := slices.IndexFunc(c.models, func(m model) bool { return m.ID == name }); i >= 0 {
		if parent := c.models[i].Parent; parent != "" {
			return parent, name
		}
		return name, ""
	}
	for _, m := range c.models {
		if adapter, found := strings.CutPrefix(name, m.ID+":"); found && m.Parent == "" {
			return m.ID, adapter
		}
	}
	base, adapter, _ = strings.Cut(name, ":")
	return base, adapter
}

// appliedName is the name under which the OpenAI routes apply the weights that a name stands for.
func (c *Client) appliedName(name string) string {
	if base, adapter := c.splitAdapter(name); adapter != "" {
		return base + ":" + adapter
	}
	return name
}

// checkAdapterApplies is for a server of unknown kind, such as SGLang behind a gateway. If it ignores the adapter,
// both sides answer with the base model, and no fault in the adapter's code can show.
func (c *Client) checkAdapterApplies(ctx context.Context, listed model) error {
	chosenByUser := c.extraBody["model"] != nil || c.extraBody["lora_path"] != nil
	adapted, hasLogprobs := c.uncertainCall()
	if c.dialect != openAI || listed.Parent == "" || chosenByUser || !hasLogprobs {
		return nil
	}
	base := adapted
	base.Request.Extra = fields{}.set("model", listed.Parent).encode()
	for range 2 { // the first round may fill a cache, which can change the rounding
		shifts, err := c.shifts(ctx, base, adapted, false)
		if err != nil {
			return err
		}
		if len(shifts) > 0 && slices.Min(shifts) == 0 && slices.Max(shifts) == 0 {
			return fmt.Errorf("%s gives the same logprobs for the adapter %q as for its base model, so the adapter "+
				"would go untested; if the server is SGLang, add --dialect sglang", c.URL(), listed.ID)
		}
	}
	return nil
}
