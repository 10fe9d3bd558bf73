package wire

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func delta(fields string, counted int) string {
	return data(fmt.Sprintf(`{"choices":[{"delta":{%s}}],"timings":{"predicted_n":%d}}`, fields, counted))
}

func streamed(t *testing.T, stream string) record.Response {
	t.Helper()
	c := serve(t, Options{Dialect: "llamacpp"}, func(w http.ResponseWriter, _ *http.Request) { emit(w, stream) })
	r, _ := c.Stream(t.Context(), testCall(record.Chat, 0), nil)
	return r
}

func TestReasoningAndCallsAreKeptApart(t *testing.T) {
	r := streamed(t, delta(`"reasoning_content":"Hm"`, 2)+delta(`"reasoning_content":"m"`, 3)+
		delta(`"content":"So"`, 4)+
		delta(`"tool_calls":[{"index":0,"id":"x","function":{"name":"f","arguments":"{"}}]`, 5)+
		delta(`"tool_calls":[{"index":1,"function":{"name":"g"}}]`, 6)+
		delta(`"tool_calls":[{"index":0,"function":{"arguments":"}"}}]`, 7)+
		data(`{"choices":[],"timings":{"draft_n":6,"draft_n_accepted":2}}`)+ending("tool_calls", 8))
	expect(t, "parts", fmt.Sprintf("%s %s %v", r.Parts.Reasoning, r.Parts.Content, r.Parts.Calls),
		"Hmm So [{f {} false} {g  true}]")
	expect(t, "reasoning tokens", *r.Parts.ReasoningTokens, 3)
	expect(t, "first visible token", *r.Parts.VisibleUS, r.ArrivalsUS[2])
	expect(t, "draft", *r.Draft, record.Draft{Tokens: 6, Accepted: 2})

	r = streamed(t, delta(`"reasoning":"Hm"`, 16)+ending("length", 16))
	if r.Parts.VisibleUS != nil || *r.Parts.ReasoningTokens != 16 {
		t.Errorf("an answer that never got past its reasoning: %+v", r.Parts)
	}
	if r = streamed(t, delta(`"content":"So"`, 1)+ending("length", 1)); r.Parts != nil || r.Draft != nil {
		t.Errorf("plain text has %+v and %+v", r.Parts, r.Draft)
	}
}

func TestLlamaCppAnswersToolsWithLogprobsWhole(t *testing.T) {
	const entry = `{"id":%d,"token":"a","logprob":-1,"top_logprobs":[{"id":%[1]d,"token":"a","logprob":-1}]}`
	c := serve(t, Options{Dialect: "llamacpp"}, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "stream") {
			reply(w, http.StatusBadRequest, `{"error":{"message":"logprobs is not supported with tools + stream"}}`)
			return
		}
		reply(w, http.StatusOK, `{"choices":[{"finish_reason":"tool_calls","message":{"content":"","tool_calls":[`+
			`{"function":{"name":"f","arguments":"{}"}},{"function":{"name":"g","arguments":"{}"}}]},`+
			`"logprobs":{"content":[`+
			fmt.Sprintf(entry, 1)+","+fmt.Sprintf(entry, 2)+`]}}],"usage":{"completion_tokens":2}}`)
	})
	call := testCall(record.Chat, 1)
	call.Request.Extra = []byte(`{"tools":[{}]}`)
	r, _ := c.Stream(t.Context(), call, nil)
	expect(t, "outline", outline(r), "entries=2 aligned=2 events=[] tokens=2 tool_calls")
	expect(t, "calls", fmt.Sprint(r.Divided().Calls), "[{f {} true} {g {} true}]")
}

func TestEmbeddingAndRerankServersAreRefused(t *testing.T) {
	for name, test := range map[string]struct {
		owner, route, answer string
		status               int
	}{
		"llama.cpp, which also generates": {"llamacpp", "/v1/embeddings", `{"data":[{}]}`, 200},
		"llama.cpp without pooling": {"llamacpp", "/v1/embeddings", `{"error":{"message":"Pooling type 'none'"}}`,
			400},
		"a reranker": {"vllm", "/v1/rerank", `{"results":[{}]}`, 200},
	} {
		c := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/v1/models":
				reply(w, http.StatusOK, `{"data":[{"id":"m","owned_by":"`+test.owner+`"}]}`)
			case r.URL.Path == test.route:
				reply(w, test.status, test.answer)
			case r.URL.Path == "/v1/completions" && test.owner == "llamacpp":
				emit(w, textEvent("a")+ending("length", 1))
			default:
				http.NotFound(w, r)
			}
		})
		if _, err := c.Probe(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "embeddings or reranking") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
