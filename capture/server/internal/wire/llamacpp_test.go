package wire

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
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
