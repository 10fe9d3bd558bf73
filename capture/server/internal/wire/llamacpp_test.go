package wire

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestALlamaCppRouterIsAskedAboutItsModel(t *testing.T) {
	const name = "org/tiny:Q8_0 & co"
	files := recorded(t, llamaRecordings)
	var loaded atomic.Bool
	child := mock(map[string]string{"/props": files["props.json"], "/metrics": files["metrics.txt"]}, generateText)
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Get("tenant") != "a":
			reply(w, http.StatusForbidden, `{"error":"the URL's own query was lost"}`)
		case r.URL.Path == "/v1/models":
			meta := "null"
			if loaded.Load() {
				meta = `{"n_vocab":1100}`
			}
			reply(w, http.StatusOK, `{"data":[{"id":"other","owned_by":"llamacpp"},{"id":"`+name+`","meta":`+meta+`}]}`)
		case r.Method == http.MethodPost || query.Get("model") == name:
			loaded.Store(true)
			child(w, r)
		case r.URL.Path == "/props":
			reply(w, http.StatusOK, `{"role":"router","model_path":"none","default_generation_settings":{"n_ctx":0}}`)
		default:
			reply(w, http.StatusBadRequest, `{"error":{"message":"model name is missing from the request"}}`)
		}
	}))
	defer router.Close()
	got, err := newClient(t, Options{URL: router.URL + "?tenant=a", Model: name}).Probe(t.Context(), 0)
	expect(t, "error", err, nil)
	expect(t, "context and slots", [2]int{got.ContextLimit, got.Slots}, [2]int{1024, 4})
	expect(t, "model", got.Settings["model_path"]+" "+got.Settings["n_vocab"], "tiny-f16.gguf 1100")
	expect(t, "fixed length and metrics", got.Supports.IgnoreEOS && got.Supports.Metrics, true)
}

func TestSpeculationOnLlamaCppIsNotTakenFromItsProps(t *testing.T) {
	files := recorded(t, llamaRecordings)
	for _, test := range []struct{ flags, used, slots, want string }{
		{"no flags", "none", `[{"speculative":false}]`, "none"},
		{"--spec-type ngram-simple", "none,ngram-simple", `[{"speculative":true}]`, "ngram-simple"},
		{"--spec-type ngram-simple --no-slots", "none,ngram-simple", "", "ngram-simple"},
		{"--model-draft", "none", `[{"speculative":true}]`, "unnamed"},
		{"--model-draft --no-slots", "none", "", ""},
	} {
		got := probe(t, Options{}, 0, mock(map[string]string{
			"/v1/models": files["models.json"], "/props": files["props.json"], "/slots": test.slots,
			"/completion": fmt.Sprintf(`{"generation_settings":{"speculative.types":%q}}`, test.used),
		}, generateText))
		expect(t, test.flags, got.Settings["speculative.types"], test.want)
	}
}

func TestLlamaCppWithAProjectorTakesIDsOnItsOwnRoute(t *testing.T) {
	files := recorded(t, llamaRecordings)
	routes := map[string]string{"/v1/models": files["models.json"], "/tokenize": `{"tokens":[1,358,517,360,358,824]}`}
	openAI := mock(routes, func(w http.ResponseWriter, body fields) {
		if prompt := body["prompt"]; prompt != nil && prompt[0] == '[' {
			reply(w, http.StatusBadRequest, `{"error":{"message":"type must be string, but is array"}}`)
		} else {
			emit(w, files["completions-logprobs-stream.sse"])
		}
	})
	c := serve(t, Options{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/completion" {
			openAI(w, r)
			return
		}
		emit(w, data(`{"content":" of","stop":false,"tokens_evaluated":6,"completion_probabilities":[{"id":282,"token":" of",`+
			`"logprob":-0.5,"top_logprobs":[{"id":282,"token":" of","logprob":-0.5},{"id":7,"token":"x","logprob":-2}]}]}`)+
			data(`{"content":"","stop":true,"tokens_evaluated":6,"stop_type":"limit","timings":{"cache_n":2,"predicted_n":1}}`))
	}))
	got, err := c.Probe(t.Context(), 2)
	expect(t, "token-id prompts", fmt.Sprint(err, got.Supports.TokenIDPrompts), "<nil> true")
	call := testCall(record.Completions, 2)
	call.Request.Prompt, call.Request.PromptIDs = "", []int32{1, 2, 3, 4, 5, 6}
	r, _ := c.Stream(t.Context(), call, nil)
	expect(t, "answer", fmt.Sprintln(r.Error, r.Text, r.IDs, r.TopIDs, r.Aligned, *r.PromptTokens, *r.CachedTokens, r.Finish),
		"<nil>  of [282] [282 7] 1 6 2 length\n")

	c.ContinueFrom(record.Server{Dialect: "llamacpp"})
	got, _ = c.Probe(t.Context(), 2)
	expect(t, "beside a capture that was taken without them", got.Supports.TokenIDPrompts, false)
}
