package wire

import (
	"cmp"
	"context"

	"github.com/inferpair/inferpair/capture/record"
)

var sgLang = &dialect{
	name:         "sglang",
	owner:        "sglang",
	describe:     describeSGLang,
	neutral:      literal(`{"top_k":-1,"min_p":0,"repetition_penalty":1}`),
	adjust:       func(_ *Client, call Call, body fields) { addSaltAndCounts(call, body) },
	cacheField:   "cache_salt",
	hidesEnd:     true,
	tokenize:     tokenizeVLLM,
	score:        &scoring{route: "/generate", request: scoreRequestSGLang, parse: parseScoresSGLang},
	native:       &native{route: "/generate", repeats: true, request: generateRequestSGLang},
	sleep:        &sleeping{sleep: "/release_memory_occupation", wake: "/resume_memory_occupation", offered: sleepsSGLang},
	metricsRoute: "/metrics",
	counters: map[string]string{
		"sglang:num_retracted_requests_total": record.CounterPreemptions,
		"sglang:cached_tokens_total":          record.CounterCacheHits,
		"sglang:prompt_tokens_total":          record.CounterCacheQueries,
	},
	prefixesAdapters: true,
}

func infoOfSGLang(ctx context.Context, c *Client) fields {
	if info := c.lookUp(ctx, "/server_info", nil); info != nil {
		return info
	}
	return c.lookUp(ctx, "/get_server_info", nil)
}

// sleepsSGLang needs the backup too, since the server would otherwise wake up without its weights.
func sleepsSGLang(ctx context.Context, c *Client) bool {
	info := infoOfSGLang(ctx, c)
	return info.text("enable_memory_saver") == "true" && info.text("enable_weights_cpu_backup") == "true"
}

func describeSGLang(ctx context.Context, c *Client, _ model, server *record.Server) {
	info := infoOfSGLang(ctx, c)
	server.Version = info.text("version")
	server.Slots, server.CacheTokens = info.number("max_running_requests"), info.number("max_total_num_tokens")
	server.ContextLimit = cmp.Or(server.ContextLimit, info.number("context_length"))
	limitLengthsSGLang(server, info)
	keep(server, info, `model_path dtype quantization kv_cache_dtype attention_backend prefill_attention_backend
		decode_attention_backend sampling_backend moe_runner_backend tp_size dp_size pp_size ep_size page_size
		chunked_prefill_size mem_fraction_static schedule_policy stream_interval disable_radix_cache disable_cuda_graph
		disable_overlap_schedule enable_torch_compile enable_deterministic_inference speculative_algorithm
		speculative_num_draft_tokens`)
}

// limitLengthsSGLang lowers the limits to what the server takes, which is less than the model's context if its cache
// is small or speculation reserves tokens.
func limitLengthsSGLang(server *record.Server, info fields) {
	const promptMargin = 6 // SGLang keeps a prompt this far under its limit for a prompt and its answer
	longest := info.number("max_req_input_len")
	if longest == 0 {
		return
	}
	total := longest + promptMargin
	if info["max_req_len"] == nil {
		// Older versions, which do not state that, refuse a prompt of the stated length and leave the drafts out of it.
		longest--
		if info.text("speculative_algorithm") != "" {
			total -= info.number("speculative_num_draft_tokens")
		}
	}
	// It cuts an answer short unless the cache has a page to spare after rounding the prompt up to whole pages.
	if cache, page := info.number("max_total_num_tokens"), info.number("page_size"); cache > 2*page && page > 1 {
		total = min(total, cache-2*page)
	}
	server.ContextLimit, server.PromptLimit = min(cmp.Or(server.ContextLimit, total), total), longest
}

func generateRequestSGLang(c *Client, call Call) fields {
	sampling := literal(`{"temperature":0,"top_p":1,"frequency_penalty":0,"presence_penalty":0}`).
		set("max_new_tokens", call.Request.MaxTokens).set("ignore_eos", call.FixedLength)
	if sampling.merge(c.dialect.neutral); len(call.Request.Stop) > 0 {
		sampling.set("stop", call.Request.Stop)
	}
	return literal(`{"return_logprob":true,"return_text_in_logprobs":true}`).set("input_ids", call.Request.PromptIDs).
		set("top_logprobs_num", call.TopLogprobs).set("sampling_params", sampling)
}

// parseMetaInfo reads an event of /generate.
func (e *event) parseMetaInfo(s *scanner) {
	for more := s.enter('{'); more; more = s.next('}') {
		switch string(s.key()) {
		case "prompt_tokens":
			e.promptTokens = s.count()
		case "completion_tokens":
			e.outputTokens = s.count()
		case "cached_tokens":
			e.cachedTokens = s.count()
		case "finish_reason":
			s.member("type", func() { e.finish = s.text() })
		case "output_token_logprobs":
			for more := s.enter('['); more; more = s.next(']') {
				*e.chosenAt(s, len(e.chosen)) = parseTripleSGLang(s)
			}
		case "output_top_logprobs":
			for more := s.enter('['); more; more = s.next(']') {
				from := len(e.alternatives)
				for more := s.enter('['); more; more = s.next(']') {
					e.alternatives = append(e.alternatives, parseTripleSGLang(s))
					e.checkSize(s)
				}
				e.tops = append(e.tops, span{from, len(e.alternatives)})
			}
		default:
			s.skip()
		}
	}
	if len(e.tops) != len(e.chosen) {
		s.fail("a list of alternatives for each token")
	}
}

func scoreRequestSGLang(ids []int32, top int) fields {
	return literal(`{"return_logprob":true,"logprob_start_len":0}`).set("input_ids", ids).set("top_logprobs_num", top).
		set("sampling_params", literal(`{"max_new_tokens":1,"temperature":0}`))
}

// parseScoresSGLang reads two parallel arrays of meta_info, whose items are [logprob, id, text].
func parseScoresSGLang(s *scanner, ids []int32) (positions []position) {
	each := func(read func(*position)) {
		for i, more := 0, s.enter('['); more; i, more = i+1, s.next(']') {
			if i == len(ids) {
				s.fail("one position per prompt token")
				return
			}
			if i == len(positions) {
				positions = append(positions, position{ranked: ranked{id: absent}})
			}
			read(&positions[i])
		}
	}
	s.member("meta_info", func() {
		for more := s.enter('{'); more; more = s.next('}') {
			switch string(s.key()) {
			case "input_token_logprobs":
				each(func(p *position) { p.ranked = parseTripleSGLang(s).ranked() })
			case "input_top_logprobs":
				each(func(p *position) {
					for more := s.enter('['); more; more = s.next(']') {
						p.alternatives = append(p.alternatives, parseTripleSGLang(s).ranked())
					}
				})
			default:
				s.skip()
			}
		}
	})
	return positions
}

func (t token) ranked() ranked { return ranked{t.id, t.logprob} }

func parseTripleSGLang(s *scanner) token {
	item := token{id: absent}
	for i, more := 0, s.enter('['); more; i, more = i+1, s.next(']') {
		switch i {
		case 0:
			item.logprob = s.logprob()
		case 1:
			item.id = int32(s.count())
		case 2:
			item.text = s.text()
		default:
			s.skip()
		}
	}
	if item.id == absent {
		s.fail("a logprob and a token id")
	}
	return item
}
