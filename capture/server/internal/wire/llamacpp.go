package wire

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

var llamaCpp = &dialect{
	name:     "llamacpp",
	owner:    "llamacpp",
	describe: describeLlamaCpp,
	neutral: literal(`{"top_k":0,"min_p":0,"typical_p":1,"top_n_sigma":-1,"repeat_penalty":1,"dry_multiplier":0,` +
		`"xtc_probability":0,"dynatemp_range":0,"mirostat":0,"post_sampling_probs":false}`),
	adjust: func(_ *Client, call Call, body fields) {
		body.set("cache_prompt", call.Request.ReuseCache)
		if call.API == record.Chat && call.TopLogprobs > 0 {
			body.set("timings_per_token", true) // its running count shows where the chat parser held a token back
		}
	},
	cacheField:     "cache_prompt",
	mergesTokens:   true,
	hidesEnd:       true,
	dropsInChat:    true,
	listsWhole:     true,
	rawLogprobs:    true,
	mayPool:        true,
	routesByModel:  true,
	scalesAdapters: true,
	tellsOfImages:  true,
	failsWhenFull:  true,
	unseeded:       literal(`{"seed":-1}`),
	tokenize:       tokenizeLlamaCpp,
	detokenize: func(ctx context.Context, c *Client, ids []int32) (string, error) {
		var answer struct{ Content string }
		err := c.fetchJSON(ctx, "/detokenize", fields{}.set("model", c.server.Model).set("tokens", ids), &answer)
		return answer.Content, err
	},
	force:        forceLlamaCpp,
	idsRoute:     "/completion", // with a projector loaded, its OpenAI route takes only text
	metricsRoute: "/metrics",
}

// forceLlamaCpp writes a grammar of token ids. A grammar acts on the sampler alone, so the logprobs stay raw.
func forceLlamaCpp(call Call, body fields) {
	grammar := []byte("root ::=")
	for _, id := range call.Force {
		grammar = fmt.Appendf(grammar, " <[%d]>", id)
	}
	// With ignore_eos, even as the server's default, the end of the grammar leaves no token, and build 9222 aborts.
	body.set("grammar", string(grammar)).set("ignore_eos", false)
}

// parseOwnKeyLlamaCpp reads a member of an event from /completion, or skips one that is not.
func (e *event) parseOwnKeyLlamaCpp(s *scanner, key string) {
	switch {
	case key == "content" && s.peek() == '"':
		e.content = e.addText(s.text())
	case key == "completion_probabilities":
		e.parseEntries(s)
	case key == "tokens_evaluated":
		e.promptTokens = s.count()
	case key == "stop_type":
		if e.finish = escaped("stop"); string(s.skip()) == `"limit"` {
			e.finish = escaped("length")
		}
	default:
		s.skip()
	}
}

func describeLlamaCpp(ctx context.Context, c *Client, listed model, server *record.Server) {
	if listed.Meta == nil { // a router describes a model only once it is loaded, as the probe's requests have done
		models, _ := c.listModels(ctx)
		listed, _ = c.chooseModel(models)
	}
	props := c.lookUp(ctx, "/props", nil)
	defaults := props.object("default_generation_settings")
	server.Version = props.text("build_info")
	server.Slots = props.number("total_slots")
	server.ContextLimit = cmp.Or(defaults.number("n_ctx"), listed.Meta.number("n_ctx"))
	server.Supports.Images = server.Supports.Chat && props.object("modalities").text("vision") == "true"
	server.Adapters = adaptersOfLlamaCpp(ctx, c)
	keep(server, props, "model_path")
	keep(server, listed.Meta, "n_vocab n_params n_ctx_train size")
	keep(server, defaults.object("params"), "ignore_eos speculative.n_max backend_sampling reasoning_format")
	keepTemplate(server, props.text("chat_template"))
	if kinds := speculationOfLlamaCpp(ctx, c); kinds != "" {
		server.Settings["speculative.types"] = kinds
	}
}

// adaptersOfLlamaCpp names them by their files, in the order of their ids.
func adaptersOfLlamaCpp(ctx context.Context, c *Client) (names []string) {
	var listed []struct{ Path string }
	_ = c.fetchJSON(ctx, "/lora-adapters", nil, &listed) // optional, like the rest of the description
	for id, adapter := range listed {
		name := strings.TrimSuffix(path.Base(adapter.Path), ".gguf")
		if slices.Contains(names, name) {
			name = fmt.Sprint(name, "-", id)
		}
		names = append(names, name)
	}
	return names
}

// speculationOfLlamaCpp names the kinds of speculative decoding that are on, or is empty if the server does not tell.
// /props is no help, since it always says "none".
func speculationOfLlamaCpp(ctx context.Context, c *Client) string {
	const none = "none"
	request := literal(`{"n_predict":1,"temperature":0,"cache_prompt":false}`).
		set("model", c.server.Model).set("prompt", probePrompt)
	used := c.lookUp(ctx, "/completion", request).object("generation_settings").text("speculative.types")
	kinds := slices.DeleteFunc(strings.Split(used, ","), func(kind string) bool { return kind == none || kind == "" })
	if len(kinds) > 0 {
		return strings.Join(kinds, ",")
	}
	// A draft model that is given without --spec-type shows only in the slots.
	var slots []struct{ Speculative *bool }
	switch err := c.fetchJSON(ctx, "/slots", nil, &slots); {
	case err != nil || len(slots) == 0 || slots[0].Speculative == nil:
		return ""
	case *slots[0].Speculative:
		return "unnamed"
	}
	return none
}

// keepTemplate records enough of a chat template to show that two differ.
func keepTemplate(server *record.Server, template string) {
	if template != "" {
		sum := sha256.Sum256([]byte(template))
		server.Settings["chat_template_sha256"] = hex.EncodeToString(sum[:6])
	}
}

func tokenizeLlamaCpp(ctx context.Context, c *Client, call Call) ([]int32, error) {
	rendered := struct{ Prompt string }{call.Request.Prompt}
	if call.API == record.Chat {
		body, err := c.tokenizeFields(call)
		if err == nil {
			err = c.fetchJSON(ctx, "/apply-template", body, &rendered)
		}
		if err != nil {
			return nil, err
		}
	}
	body := literal(`{"add_special":true,"parse_special":true}`)
	return c.fetchTokens(ctx, body.set("model", c.server.Model).set("content", rendered.Prompt))
}
