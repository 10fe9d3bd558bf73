package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
)

const (
	// typicalKL is roughly that of any fault at size 1, in nats. It only places the pilot.
	typicalKL = 0.6
	// pilotConcurrency sets off every batch trigger: it is no power of two, and above each threshold.
	pilotConcurrency = 9
)

// resize scales a size that gave some KL to one that gives the target, in margins. KL grows with the square of a small
// error.
func resize(size, kl, target float64) float64 { return size * math.Sqrt(target*floorMargin/kl) }

// aim finds the size that gives a trial its target, from one pass over the workload that inferpair takes no part in.
func aim(ctx context.Context, t trial, stock *record.Capture) (float64, error) {
	requests, err := stock.ReadRequests()
	if err != nil {
		return 0, err
	}
	config := t.config
	config.Size, config.Beneath, config.Gather = resize(1, typicalKL, t.target), "", gather
	if trigger := t.patch.Triggers[0]; trigger == "after_requests" || trigger == "rare_requests" {
		config.Parameter = 1 // one pass would not set it off often enough
	}
	server, err := engine.Start(config)
	if err != nil {
		return 0, err
	}
	defer server.Close()
	// Requests that share a prefix can all arrive before it is cached. The next pass finds it there.
	for pass := 0; pass < attempts && server.Divergence().Positions == 0; pass++ {
		if err := sendStages(ctx, server.URL(), requests); err != nil {
			return 0, err
		}
	}
	kl := meanKL(server.Divergence())
	if !(kl > 0) {
		return 0, fmt.Errorf("the workload never set off %s at threshold %d; narrow its range in plan.go", t.patch.Name,
			config.Parameter)
	}
	return resize(config.Size, kl, t.target), nil
}

func sendStages(ctx context.Context, url string, requests []record.Request) error {
	for len(requests) > 0 {
		end := slices.IndexFunc(requests, func(r record.Request) bool { return r.Stage != requests[0].Stage })
		if end < 0 {
			end = len(requests)
		}
		if err := inParallel(ctx, pilotConcurrency, requests[:end],
			func(_ int, r record.Request) error { return send(ctx, url, r) }); err != nil {
			return err
		}
		requests = requests[end:]
	}
	return nil
}

func send(ctx context.Context, url string, r record.Request) error {
	body := struct {
		Prompt      any     `json:"prompt"`
		MaxTokens   int     `json:"max_tokens"`
		Temperature float64 `json:"temperature"`
		IgnoreEOS   bool    `json:"ignore_eos"`
		CacheSalt   string  `json:"cache_salt"`
	}{Prompt: r.Prompt, MaxTokens: r.MaxTokens, IgnoreEOS: true, CacheSalt: r.CacheGroup}
	if r.PromptIDs != nil {
		body.Prompt = r.PromptIDs
	}
	if r.CacheGroup == "" {
		body.CacheSalt = r.ID
	}
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/completions", bytes.NewReader(data))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the engine refused %s: %s", r.ID, answer)
	}
	return err
}
