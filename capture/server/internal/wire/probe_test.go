package wire

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// mock answers fixed routes with fixed JSON, and generation requests through generate.
func mock(routes map[string]string, generate func(w http.ResponseWriter, body fields)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		body, _ := parseFields(text)
		if answer, ok := routes[r.URL.Path]; ok && (body["stream"] == nil || generate == nil) {
			reply(w, http.StatusOK, answer)
		} else if strings.HasSuffix(r.URL.Path, "completions") && generate != nil {
			generate(w, body)
		} else {
			http.NotFound(w, r)
		}
	}
}

func listing(owner string) string {
	return `{"data":[{"id":"m","owned_by":"` + owner + `","max_model_len":4096}]}`
}

func generateText(w http.ResponseWriter, _ fields) { emit(w, textEvent("x")+ending("length", 1)) }

func probe(t *testing.T, options Options, top int, handler http.HandlerFunc) record.Server {
	t.Helper()
	server, err := serve(t, options, handler).Probe(t.Context(), top)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func TestProbeLlamaCpp(t *testing.T) {
	files := recorded(t, llamaRecordings)
	routes := map[string]string{
		"/v1/models": files["models.json"], "/props": files["props.json"], "/metrics": files["metrics.txt"],
		"/tokenize": `{"tokens":[1,358,517,360,358,824]}`, "/slots": `[{"id":0,"speculative":false}]`,
	}
	got := probe(t, Options{}, 10, mock(routes, func(w http.ResponseWriter, body fields) {
		if body["messages"] != nil {
			emit(w, files["chat-logprobs-stream.sse"])
		} else {
			emit(w, files["completions-logprobs-stream.sse"])
		}
	}))
	want := record.Server{
		URL: got.URL, Dialect: "llamacpp", Version: "b1-3c585b3", Model: "tiny", ContextLimit: 1024, Slots: 4,
		Logprobs: record.LogprobsSteady,
		Settings: map[string]string{
			"backend_sampling": "false", "chat_template_sha256": got.Settings["chat_template_sha256"],
			"ignore_eos": "false",
			"model_path": "tiny-f16.gguf", "n_ctx_train": "4096", "n_params": "3711232", "n_vocab": "1100",
			"reasoning_format": "none",
			"size":             "7427072", "speculative.types": "none",
		},
		// The recordings have five alternatives and show cache hits, whatever is asked.
		Supports: record.Capabilities{
			Completions: true, Chat: true, CompletionsLogprobs: 5, ChatLogprobs: 5,
			TokenIDs: true, TokenIDPrompts: true, Tokenize: true, IgnoreEOS: true, Metrics: true,
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestProbeOllama(t *testing.T) {
	files := recorded(t, ollamaRecordings)
	routes := map[string]string{
		"/v1/models": files["models.json"], "/api/version": files["version.json"],
		"/api/ps": `{"models":[{"name":"other:latest","context_length":8},{"name":"tiny:latest",` +
			`"context_length":1024}]}`,
	}
	got := probe(t, Options{Model: "tiny"}, 50, mock(routes, func(w http.ResponseWriter, body fields) {
		switch {
		case body.number("top_logprobs") > 20:
			reply(w, http.StatusBadRequest, files["chat-top21.json"])
		case strings.HasPrefix(string(body["prompt"]), "["):
			reply(w, http.StatusBadRequest, files["completions-tokenids.json"])
		case body["messages"] != nil:
			emit(w, files["chat-logprobs-stream.sse"])
		default:
			emit(w, files["completions-logprobs-stream.sse"])
		}
	}))
	expect(t, "identity", fmt.Sprint(got.Dialect, " ", got.Version, " ", got.Model, " ", got.ContextLimit),
		"ollama 0.24.0 tiny 1024")
	expect(t, "capabilities", got.Supports, record.Capabilities{Completions: true, Chat: true, ChatLogprobs: 5})
}

func TestANameGrantsNoCapability(t *testing.T) {
	for owner, dialect := range map[string]string{
		"vllm": "vllm", "inferpair-reference": "reference", "sglang": "sglang", "tensorrt_llm": "trtllm",
		"llamacpp": "llamacpp", "someone": "openai",
	} {
		got := probe(t, Options{}, 10,
			mock(map[string]string{"/v1/models": listing(owner)}, func(w http.ResponseWriter, body fields) {
				if strings.HasPrefix(string(body["prompt"]), "[") {
					reply(w, http.StatusBadRequest, `{"error":"want text"}`)
					return
				}
				generateText(w, body)
			}))
		expect(t, owner, got.Dialect, dialect)
		expect(t, owner, got.Supports, record.Capabilities{Completions: true, Chat: true})
	}
}

func TestProbeDescriptions(t *testing.T) {
	got := probe(t, Options{}, 0, mock(map[string]string{
		"/v1/models": listing("org/m"),
		"/info":      `{"version":"3.3.4","max_total_tokens":2048,"max_concurrent_requests":128,"max_batch_size":null}`,
	}, generateText))
	expect(t, "TGI", fmt.Sprint(got.Dialect, " ", got.Version, " ", got.ContextLimit, got.Slots), "tgi 3.3.4 2048 128")

	got = probe(t, Options{Dialect: "sglang", APIKey: "SECRET"}, 0, mock(map[string]string{
		"/v1/models": listing("gateway"),
		"/get_server_info": `{"version":"0.5","api_key":"other","random_seed":31,"attention_backend":"triton",` +
			`"quantization":null,"tp_size":2,"model_path":"s3://SECRET@m"}`,
	}, generateText))
	expect(t, "SGLang", fmt.Sprint(got.Version, got.Settings),
		"0.5map[attention_backend:triton model_path:s3://[redacted]@m tp_size:2]")
}

func TestIgnoreEOSIsTried(t *testing.T) {
	for _, honoured := range []bool{true, false} {
		got := probe(t, Options{}, 0,
			mock(map[string]string{"/v1/models": listing("x")}, func(w http.ResponseWriter, body fields) {
				if honoured && body["ignore_eos"] != nil {
					generateText(w, body)
				} else {
					emit(w, textEvent("OK")+ending("stop", 1))
				}
			}))
		expect(t, "ignore_eos", got.Supports.IgnoreEOS, honoured)
	}
}

func TestBrokenLogprobsStillCountAsSupported(t *testing.T) {
	got := probe(t, Options{}, 2,
		mock(map[string]string{"/v1/models": listing("vllm")}, func(w http.ResponseWriter, _ fields) {
			emit(w, strings.NewReplacer("-0.5", "NaN", "-1.5", "null").Replace(tokenEvent(1))+ending("length", 1))
		}))
	expect(t, "alternatives", got.Supports.CompletionsLogprobs, 2)
}

func TestProbeErrors(t *testing.T) {
	one := map[string]string{"/v1/models": listing("llamacpp")}
	refuse := func(status int) func(http.ResponseWriter, fields) {
		return func(w http.ResponseWriter, _ fields) { reply(w, status, `{"error":"no"}`) }
	}
	for _, test := range []struct {
		model   string
		handler http.HandlerFunc
		words   string
	}{
		{"typo", mock(one, generateText), `has no model "typo"; it serves m`},
		{"", mock(map[string]string{"/v1/models": `{"data":[{"id":"a"},{"id":"b"}]}`}, generateText),
			"several models (a, b); choose one"},
		{"", mock(map[string]string{"/v1/models": `{"data":null}`}, generateText), "lists no model"},
		{"", mock(nil, nil), "HTTP 404: 404 page not found; check the URL"},
		{"", mock(map[string]string{"/v1/models": "<html><title>Router</title>"}, nil), `an HTML page titled "Router"`},
		{"", mock(map[string]string{"/v1/models": strings.Repeat("[", 1<<20)}, nil), "did not answer as"},
		{"", mock(one, refuse(http.StatusUnauthorized)), "--api-key-env"},
		{"", mock(one, refuse(http.StatusInternalServerError)), "HTTP 500: no"},
		{"", mock(one, func(w http.ResponseWriter, body fields) { // being busy is not a lack of logprobs
			if body["logprobs"] != nil {
				refuse(http.StatusServiceUnavailable)(w, body)
				return
			}
			generateText(w, body)
		}), "HTTP 503"},
	} {
		if _, err := serve(t, Options{Model: test.model}, test.handler).Probe(t.Context(), 5); err == nil ||
			!strings.Contains(err.Error(), test.words) {
			t.Errorf("got %v, want %q", err, test.words)
		}
	}
}

func ofIDs(top int, ids ...int32) Call {
	return Call{Request: record.Request{PromptIDs: ids}, TopLogprobs: top, CacheSalt: "salt"}
}

func TestAServersOwnRoutesAreAskedForTheSameWeights(t *testing.T) {
	for _, test := range []struct{ dialect, model, extra, want string }{
		{"sglang", "base", `{"top_k":3}`, `{}`},
		{"sglang", "base", `{"lora_path":"sql"}`, `{"lora_path":"sql"}`},
		{"sglang", "base:law", `{"lora_path":"sql"}`, `{"lora_path":"law"}`},
		{"sglang", "base", `{"model":"base:law"}`, `{"lora_path":"law"}`},
		{"vllm", "base:8b", ``, `{"model":"base:8b"}`},
		{"vllm", "base", `{"model":"sql","stop":"."}`, `{"model":"sql"}`},
	} {
		c := serve(t, Options{Dialect: test.dialect}, mock(nil, nil))
		c.server.Model = test.model
		body := c.finishOwnBody(fields{}, Call{Request: record.Request{Extra: []byte(test.extra)}})
		expect(t, fmt.Sprint(test), string(body.encode()), test.want)
	}
}

func TestScore(t *testing.T) {
	vllm := `{"choices":[{"text":"x","prompt_logprobs":[null,{"6":{"logprob":-0.1,"rank":1}},` +
		`{"7":{"logprob":-9999,"rank":90,"decoded_token":"a"},"1":{"logprob":-1,"rank":1},"2":{"logprob":-2,` +
		`"rank":2}}]}]}`
	sglang := `{"text":"x","meta_info":{"input_top_logprobs":[null,[[-0.1,6,null]],[[-1,1,null],[-2,2,null]]],` +
		`"input_token_logprobs":[[null,5,null],[-0.1,6,null],[-Infinity,7,"a"]]}}`
	for _, dialect := range []string{"vllm", "sglang"} {
		c := serve(t, Options{Dialect: dialect},
			mock(map[string]string{"/v1/completions": vllm, "/generate": sglang}, nil))
		r := c.Score(t.Context(), ofIDs(2, 5, 6, 7), 2)
		expect(t, dialect, fmt.Sprint(r.Error, r.Aligned, r.Tokens), "<nil> 1 {[7] [-Inf] [2] [1 2] [-1 -2]}")
		expectFailure(t, c.Score(t.Context(), ofIDs(2, 5, 6, 8), 1).Error, record.FailureProtocol, "lack token 2")
		expectFailure(t, c.Score(t.Context(), ofIDs(2, 5, 6, 7, 8), 1).Error, record.FailureProtocol,
			"scored 3 of the prompt's 4")
		expectFailure(t, c.Score(t.Context(), ofIDs(2, 5, 6), 1).Error, record.FailureProtocol, "one position per")
	}
}

func TestTokenizeChatOnLlamaCpp(t *testing.T) {
	files := recorded(t, llamaRecordings)
	bodies := make(chan string, 2)
	c := serve(t, Options{Dialect: "llamacpp", Model: "m"}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		reply(w, http.StatusOK, files[r.URL.Path[1:]+".json"])
	})
	call := testCall(record.Chat, 0)
	call.Request.Extra = []byte(`{"tools":[]}`)
	ids, err := c.Tokenize(t.Context(), call)
	expect(t, "ids", fmt.Sprint(ids, err), "[358 517 360 358 824] <nil>")
	expect(t, "template request", <-bodies, `{"messages":[{"role":"user","content":"hello"}],"model":"m","tools":[]}`)
	expect(t, "tokenize request",
		strings.HasPrefix(<-bodies, `{"add_special":true,"content":"\u003c|im_start|\u003euser`), true)
}

func TestCounters(t *testing.T) {
	c := serve(t, Options{Dialect: "vllm"},
		mock(map[string]string{"/metrics": `# TYPE vllm:num_preemptions_total counter
vllm:num_preemptions_total{engine="0"} 2
vllm:num_preemptions_total{engine="1",model_name="a} 9"} 3
vllm:prefix_cache_hits_total 1.5e3
vllm:prefix_cache_queries_total NaN
`}, nil))
	counters, err := c.Counters(t.Context())
	expect(t, "counters", fmt.Sprint(counters, err), "map[preemptions:5 prefix_cache_hit_tokens:1500] <nil>")
}

func TestVocabularyAsksOnceForIDs(t *testing.T) {
	texts := map[string]string{"[50]": "a", "[50,1]": "a one", "[50,2]": "a\uFFFD", "[50,999]": "a rival"}
	asked := make(chan string, 100)
	c := serve(t, Options{Dialect: "vllm"}, func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		body, _ := parseFields(text)
		asked <- r.URL.Path
		reply(w, http.StatusOK, fmt.Sprintf(`{"tokens":[50],"prompt":%q}`, texts[string(body["tokens"])]))
	})
	parse(c, testCall(record.Completions, 2), strings.NewReader(tokenEvent(2)+tokenEvent(1)), nil)
	expect(t, "order", fmt.Sprint(c.vocabulary.unspelled()), "[1 2 999]")
	for range 2 {
		expect(t, "vocabulary", fmt.Sprintf("%q", []string{string(c.Vocabulary(t.Context())[1]),
			string(c.Vocabulary(t.Context())[999])}), `[" one" " rival"]`)
		expect(t, "size", len(c.Vocabulary(t.Context())), 2)
		expect(t, "requests", len(asked), 5)
	}
}

func TestAServerWithoutLogprobsIsToldHowToGiveThem(t *testing.T) {
	lmDeploy := func(logprob string) http.HandlerFunc {
		return mock(map[string]string{"/v1/models": listing("lmdeploy")}, func(w http.ResponseWriter, body fields) {
			if body["logprobs"] != nil && logprob == "" {
				reply(w, http.StatusBadRequest, `{"message":"logprobs(2) requested but not enabled logprobs_mode"}`)
				return
			}
			emit(w, strings.ReplaceAll(ollamaEvent("a", "a"), "-0.5", cmp.Or(logprob, "-1"))+ending("length", 1))
		})
	}
	for name, test := range map[string]struct {
		server http.HandlerFunc
		advice string
	}{
		"PyTorch":     {lmDeploy(""), "--logprobs-mode raw_logprobs"},
		"TurboMind":   {lmDeploy("0"), "after the sampling filters"},
		"speculation": {speculatingTRTLLM, "turn off speculative decoding"},
	} {
		got := probe(t, Options{}, 2, test.server)
		expect(t, name, fmt.Sprint(got.Supports.Alternatives(record.Completions), got.Supports.Alternatives(record.Chat),
			strings.Contains(got.LogprobsAdvice(), test.advice)), "0 0 true")
	}
	expect(t, "with raw_logprobs", probe(t, Options{}, 2, lmDeploy("-0.5")).Supports.ChatLogprobs, 2)
}
