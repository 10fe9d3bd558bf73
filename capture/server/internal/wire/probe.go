package wire

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// model is an item of /v1/models.
type model struct {
	ID          string   `json:"id"`
	Owner       string   `json:"owned_by"`
	Root        string   `json:"root"`
	Parent      string   `json:"parent"` // of an adapter, the model that it adapts
	Aliases     []string `json:"aliases"`
	MaxModelLen int      `json:"max_model_len"`
	Meta        fields   `json:"meta"`
}

// Probe finds out what the server is and, by small real requests, what it can do. The client then uses the result.
func (c *Client) Probe(ctx context.Context, topLogprobs int) (record.Server, error) {
	trial := *c
	trial.server = record.Server{URL: c.URL(), Settings: map[string]string{}}
	err := trial.refusePooling(ctx, trial.probe(ctx, topLogprobs))
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return record.Server{}, err
	}
	server := trial.server
	if server.Version != "" {
		server.Version = c.quote(server.Version)
	}
	for name, value := range server.Settings {
		server.Settings[name] = c.quote(value)
	}
	c.models = trial.models
	c.Adopt(server)
	return server, nil
}

func (c *Client) probe(ctx context.Context, top int) error {
	models, listErr := c.listModels(ctx)
	status := failureOf(listErr).Status
	if listErr != nil && status != http.StatusNotFound && status != http.StatusMethodNotAllowed {
		return listErr
	}
	c.dialect, c.models = c.recognise(ctx, models), models
	if c.dialect.wasGeneric && c.options.Dialect == "" && c.staysGeneric() {
		c.dialect = openAI
	}
	listed, err := c.chooseModel(models)
	if err != nil && listErr != nil {
		return fmt.Errorf("%w; check the URL, or name the model with --model", listErr)
	} else if err != nil {
		return err
	}
	c.server.Model, c.server.ContextLimit = c.appliedName(cmp.Or(c.options.Model, listed.ID)), listed.MaxModelLen
	if c.dialect == openAI && c.options.Dialect == "" && !c.staysGeneric() && isVLLM(ctx, c, listed) {
		c.dialect = vLLM
	}
	c.server.Dialect, c.server.Adapters = c.dialect.name, adaptersIn(models)
	promptTokens, err := c.probeAPIs(ctx, top)
	if err != nil {
		return err
	}
	if c.dialect.describe != nil {
		c.dialect.describe(ctx, c, listed, &c.server)
	}
	if err := c.checkAdapterApplies(ctx, listed); err != nil {
		return err
	}
	return c.probeFeatures(ctx, promptTokens)
}

func (c *Client) listModels(ctx context.Context) ([]model, error) {
	var list struct{ Data []model }
	err := c.fetchJSON(ctx, "/v1/models", nil, &list)
	return list.Data, err
}

func (c *Client) recognise(ctx context.Context, models []model) *dialect {
	if c.options.Dialect != "" {
		return dialectNamed(c.options.Dialect)
	}
	for _, d := range dialects {
		if d.owner != "" && len(models) > 0 && models[0].Owner == d.owner {
			return d
		}
	}
	c.dialect = openAI
	for _, d := range dialects {
		if d.recognise != nil && d.recognise(ctx, c) {
			return d
		}
	}
	return openAI
}

// chooseModel checks the name against the list, since llama.cpp answers to any name.
func (c *Client) chooseModel(models []model) (model, error) {
	want := c.options.Model
	base, adapter := c.splitAdapter(want)
	if slices.ContainsFunc(models, func(m model) bool { return m.ID == adapter && m.Parent == base && adapter != "" }) {
		want = base // an adapter has the limits of its base, and is listed without them
	}
	names := make([]string, len(models))
	oneModel := len(models) > 0 // perhaps under several names, or with adapters
	for i, m := range models {
		if want != "" && (m.ID == want || m.ID == want+":latest" || slices.Contains(m.Aliases, want)) {
			return m, nil
		}
		names[i] = m.ID
		oneModel = oneModel && (i == 0 || m.Parent != "" || m.Root != "" && m.Root == models[0].Root)
	}
	switch offered := c.quote(strings.Join(names, ", ")); {
	case want != "" && len(models) == 0:
		return model{ID: want}, nil
	case want != "":
		return model{}, fmt.Errorf("%s has no model %q; it serves %s", c.URL(), want, offered)
	case len(models) == 0:
		return model{}, fmt.Errorf("%s lists no model; load one, or name it with --model", c.URL())
	case !oneModel:
		return model{}, fmt.Errorf("%s serves several models (%s); choose one with --model", c.URL(), offered)
	}
	return models[max(slices.IndexFunc(models, func(m model) bool { return m.Parent == "" }), 0)], nil
}
