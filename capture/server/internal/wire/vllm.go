package wire

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
)

// tokenIDPrefix begins a token's name under return_tokens_as_token_ids.
const tokenIDPrefix = "token_id:"

var (
	vLLM = newVLLM("vllm", "vllm")
	// reference is the project's own engine, which speaks vLLM's protocol.
	reference = newVLLM("reference", "inferpair-reference")
)

func newVLLM(name, owner string) *dialect {
	return &dialect{
		name:     name,
		owner:    owner,
		describe: describeVLLM,
		neutral:  literal(`{"top_k":-1,"min_p":0,"repetition_penalty":1}`),
		adjust: func(_ *Client, call Call, body fields) {
			if call.TopLogprobs > 0 {
				body.set("return_tokens_as_token_ids", true) // as text, distinct alternatives collide
			}
			addSaltAndCounts(call, body)
		},
		cacheField: "cache_salt",
		tokenize:   tokenizeVLLM,
		detokenize: func(ctx context.Context, c *Client, ids []int32) (string, error) {
			var answer struct{ Prompt string }
			err := c.fetchJSON(ctx, "/detokenize", fields{}.set("model", c.server.Model).set("tokens", ids), &answer)
			return answer.Prompt, err
		},
		score:        &scoring{route: "/v1/completions", request: scoreRequestVLLM, parse: parseScoresVLLM},
		native:       &native{route: "/inference/v1/generate", forces: true, request: replayRequestVLLM},
		sleep:        &sleeping{sleep: "/sleep", wake: "/wake_up", offered: sleepsVLLM},
		metricsRoute: "/metrics",
		counters: map[string]string{
			"vllm:num_preemptions_total":                 record.CounterPreemptions,
			"vllm:prefix_cache_hits_total":               record.CounterCacheHits,
			"vllm:prefix_cache_queries_total":            record.CounterCacheQueries,
			"vllm:spec_decode_num_draft_tokens_total":    record.CounterDraftTokens,
			"vllm:spec_decode_num_accepted_tokens_total": record.CounterDraftAccepted,
		},
	}
}

// isVLLM recognises vLLM's Rust front end by its name, and a vLLM behind a gateway by what it does: it takes vLLM's
// own request fields, and names tokens as one of them asks.
func isVLLM(ctx context.Context, c *Client, listed model) bool {
	if listed.Owner == "vllm-frontend-rs" {
		return true
	}
	asVLLM := *c
	asVLLM.dialect = vLLM
	return slices.ContainsFunc([]record.API{record.Completions, record.Chat}, func(api record.API) bool {
		call := probeCall(api, probePrompt, 1)
		call.TopLogprobs, call.Whole = 1, true
		body, err := asVLLM.Body(call)
		if err != nil {
			return false
		}
		answer, _ := c.fetch(ctx, routeOf(api), body, maxAnswerBytes) // any other server may refuse those fields
		return bytes.Contains(answer, []byte(`"`+tokenIDPrefix))
	})
}

// addSaltAndCounts asks for a count in every event where the entries may not give one:
// without logprobs, and in chat, whose parsers can drop them.
func addSaltAndCounts(call Call, body fields) {
	if call.CacheSalt != "" {
		body.set("cache_salt", call.CacheSalt)
	}
	if body["stream"] != nil && (call.TopLogprobs == 0 || call.API == record.Chat) {
		body.merge(runningCounts)
	}
}

// sleepsVLLM needs VLLM_SERVER_DEV_MODE=1. Without --enable-sleep-mode too, the server sleeps and frees nothing.
func sleepsVLLM(ctx context.Context, c *Client) bool {
	return c.lookUp(ctx, "/is_sleeping", nil)["is_sleeping"] != nil
}

func describeVLLM(ctx context.Context, c *Client, listed model, server *record.Server) {
	versions := c.lookUp(ctx, "/version", nil)
	if server.Version = versions.text("version"); versions["rust_frontend_version"] != nil {
		server.Version += " (Rust front end " + versions.text("rust_frontend_version") + ")"
	}
	if listed.Root != "" {
		server.Settings["model_path"] = listed.Root
	}
	families, _ := c.metrics(ctx) // optional, like the rest of the description
	for _, metric := range families["vllm:cache_config_info"].GetMetric() {
		labels := fields{}
		for _, label := range metric.GetLabel() {
			labels.set(label.GetName(), label.GetValue())
		}
		keep(server, labels, "block_size cache_dtype enable_prefix_caching gpu_memory_utilization sliding_window")
		// Only the first is right for a model whose layers have caches of several kinds, and older versions lack it.
		server.CacheTokens += cmp.Or(labels.number("kv_cache_size_tokens"),
			labels.number("num_gpu_blocks")*labels.number("block_size"))
	}
}

func tokenizeVLLM(ctx context.Context, c *Client, call Call) ([]int32, error) {
	body, err := c.tokenizeFields(call)
	if err != nil {
		return nil, err
	}
	return c.fetchTokens(ctx, body)
}

// replayRequestVLLM needs a server started with --enable-trace-replay and --enable-scale-out. A grammar would not do,
// since vLLM masks the logits before it takes their logprobs.
func replayRequestVLLM(_ *Client, call Call) fields {
	sampling := literal(`{"temperature":0}`).set("max_tokens", call.Request.MaxTokens).set("logprobs", call.TopLogprobs)
	return literal(`{"stream_options":{"include_usage":true}}`).set("token_ids", call.Request.PromptIDs).
		set("sampling_params", sampling.set("trace_decode_token_ids", call.Force))
}

func scoreRequestVLLM(ids []int32, top int) fields {
	return literal(`{"max_tokens":1,"temperature":0}`).set("prompt", ids).set("prompt_logprobs", top)
}

// parseScoresVLLM reads choices[0].prompt_logprobs: null, then per token an object from id to {logprob}.
func parseScoresVLLM(s *scanner, ids []int32) (positions []position) {
	s.member("choices", func() {
		for more := s.enter('['); more; more = s.next(']') {
			s.member("prompt_logprobs", func() {
				for more := s.enter('['); more; more = s.next(']') {
					if len(positions) == len(ids) {
						s.fail("one position per prompt token")
						return
					}
					positions = append(positions, parsePositionVLLM(s, ids[len(positions)]))
				}
			})
		}
	})
	return positions
}

func parsePositionVLLM(s *scanner, want int32) position {
	scored := position{ranked: ranked{id: absent}}
	for more := s.enter('{'); more; more = s.next('}') {
		id, err := strconv.ParseUint(string(s.key()), 10, 31)
		if err != nil {
			s.fail("a token id")
		}
		alternative := ranked{int32(id), record.Null()}
		s.member("logprob", func() { alternative.logprob = s.logprob() })
		if scored.alternatives = append(scored.alternatives, alternative); alternative.id == want {
			scored.ranked = alternative
		}
	}
	return scored
}
