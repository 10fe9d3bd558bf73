package wire

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// recordedVLLM returns the responses that a real vLLM gave.
func recordedVLLM(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../../../../fixtures/wire/vllm-0.32.0/*")
	files := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = string(content)
	}
	return files
}

func TestRecordedVLLMStreams(t *testing.T) {
	const whole = "entries=8 aligned=8 " + eightOnes + " tokens=8 "
	files := recordedVLLM(t)
	for name, want := range map[string]struct{ outline, ids string }{
		"completions-ids-stream":       {whole + "length", "[7042 30 7042 314 260 3995 2240 281]"},
		"completions-id-prompt-stream": {whole + "length", "[7042 30 7042 314 260 3995 2240 281]"},
		"bytes-completions-ids-stream": {whole + "length", "[10813 116 228 10813 230 231 10813 116]"},
		"chat-ids-stream":              {whole + "length", "[504 4626"},
		"completions-logprobs-stream":  {whole + "length", fmt.Sprint("[", record.BytesID([]byte(" Paris")))},
		"bytes-completions-stream":     {whole + "length", "["},
		"chat-logprobs-stream":         {whole + "length", fmt.Sprint("[", record.BytesID([]byte("The")))},
		"chat-eos-stream":              {whole + "stop", "["},
		"chat-past-eos-stream": {"entries=12 aligned=12 events=[1 1 1 1 1 1 1 1 1 1 1 1] tokens=12 length",
			"["},
		"completions-no-logprobs-stream": {"entries=0 aligned=0 " + eightOnes + " tokens=8 length", "[]"},
	} {
		r := parseAs(t, "vllm", recordedCall(t, files, name), files[name+".sse"])
		expect(t, name, outline(r), want.outline)
		if ids := fmt.Sprint(r.IDs); !strings.HasPrefix(ids, want.ids) {
			t.Errorf("%s: ids %s, want %s", name, ids, want.ids)
		}
	}
}

func TestRecordedVLLMAnswers(t *testing.T) {
	files := recordedVLLM(t)
	c := serve(t, Options{}, mock(map[string]string{
		"/v1/models": files["models.json"], "/version": files["version.json"], "/metrics": files["metrics.txt"],
		"/tokenize": files["tokenize.json"], "/v1/completions": files["prompt-logprobs.json"],
	}, func(w http.ResponseWriter, body fields) {
		switch {
		case string(body["ignore_eos"]) == "[]" || string(body["cache_salt"]) == "[]":
			reply(w, http.StatusBadRequest, `{"error":{"message":"validation error"}}`)
		case body.text("prompt") == "too long":
			reply(w, http.StatusBadRequest, files["overflow-prompt-stream.json"])
		case body["messages"] != nil:
			emit(w, files["chat-ids-stream.sse"])
		default:
			emit(w, files["completions-ids-stream.sse"])
		}
	}))
	server, err := c.Probe(t.Context(), 3)
	expect(t, "identity", fmt.Sprintln(server.Dialect, server.Version, server.ContextLimit,
		server.Settings["enable_prefix_caching"], err), "vllm 0.32.0+cpu 2048 True <nil>\n")
	expect(t, "capabilities", server.Supports, record.Capabilities{
		Completions: true, Chat: true, CompletionsLogprobs: 3, ChatLogprobs: 3, TokenIDs: true, TokenIDPrompts: true,
		Tokenize: true, PromptScoring: true, IgnoreEOS: true, CacheControl: true, Metrics: true,
	})

	scored := c.Score(t.Context(), ofIDs(3, 504, 3575, 282, 4649, 314), 1)
	expect(t, "scores", fmt.Sprint(scored.IDs, scored.Logprobs[:2], scored.TopIDs[:9]),
		"[3575 282 4649 314] [-10.723056 -1.0515289] [198 260 28 282 2240 314 260 4649 7476]")

	counters, err := c.Counters(t.Context())
	expect(t, "counters", fmt.Sprint(len(counters), counters[record.CounterCacheQueries] > 0, err), "3 true <nil>")

	r, _ := c.Stream(t.Context(), probeCall(record.Completions, "too long", 1), nil)
	expectFailure(t, r.Error, record.FailureContext, "maximum context length is 2048")
}

func TestVLLMIsRecognisedUnderOtherNames(t *testing.T) {
	rust := probe(t, Options{}, 0, mock(map[string]string{
		"/v1/models": listing("vllm-frontend-rs"), "/version": `{"version":"0.36.0","rust_frontend_version":"0.36.0"}`,
	}, generateText))
	expect(t, "the Rust front end", rust.Dialect+" "+rust.Version, "vllm 0.36.0 (Rust front end 0.36.0)")

	for token, want := range map[string]string{`"token":"token_id:7"`: "vllm", `"token":"a","id":7`: "openai"} {
		chatOnly := map[string]string{
			"/v1/models":           listing("gateway"),
			"/v1/chat/completions": `{"choices":[{"logprobs":{"content":[{` + token + `,"logprob":-1}]}}]}`,
		}
		expect(t, token, probe(t, Options{}, 0, mock(chatOnly, generateText)).Dialect, want)
	}
}
