package wire

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestURLForms(t *testing.T) {
	for given, want := range map[string]string{
		"localhost:8000":                          "http://localhost:8000 localhost:8000",
		":8000":                                   "http://localhost:8000 localhost:8000",
		" HTTP://LocalHost:8000/v1/ ":             "http://localhost:8000 localhost:8000",
		"localhost/v1/chat/completions":           "http://localhost localhost:80",
		"[::1]:8000/v1/completions":               "http://[::1]:8000 [::1]:8000",
		"https://me:pw@localhost/api/v1?key=k#ok": "https://localhost/api localhost:443",
	} {
		c := newClient(t, Options{URL: given})
		expect(t, given, c.URL()+" "+c.HostPort(), want)
	}
}

func TestBadOptions(t *testing.T) {
	for words, options := range map[string]Options{
		"is empty":             {},
		"must use http":        {URL: "ftp://me:hunter2@localhost"},
		"is not valid":         {URL: "http://me:hunter2@localhost:port"},
		"percent-encoded":      {URL: "http://me:12/hunter2@localhost"},
		"port outside":         {URL: "localhost:70000"},
		"the proxy URL":        {URL: "localhost", Proxy: "gopher://me:hunter2@localhost"},
		"choose one of":        {URL: "localhost", Dialect: "vlm"},
		"not a JSON object":    {URL: "localhost", ExtraBody: []byte(`["hunter2"]`)},
		"read the CA file":     {URL: "localhost", CAFile: filepath.Join(t.TempDir(), "none")},
		"holds no certificate": {URL: "localhost", CAFile: "client.go"},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), words) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, words)
		}
	}
}

func TestCredentialsAreSentAndNeverShown(t *testing.T) {
	sent := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		seen := fmt.Sprintf("%s %s %s:%s %s", r.URL, r.Header.Get("Authorization"), user, password,
			r.Header.Get("X-Team"))
		sent <- seen
		reply(w, http.StatusUnauthorized,
			fmt.Sprintf(`{"error":%q}`, seen+" from-command "+strings.Repeat("sk-\"SECRET\"", 100)))
	}))
	defer server.Close()
	options := Options{
		URL:     strings.Replace(server.URL, "//", "//me:SECRET%2Fa@", 1) + "/v1?token=SECRET%2Bb",
		Headers: http.Header{"x-team": {"SECRET-c"}}, Secrets: []string{"from-command", `sk-"SECRET"`},
	}
	for key, want := range map[string]string{
		"":         "/v1/completions?token=SECRET%2Bb Basic bWU6U0VDUkVUL2E= me:SECRET/a SECRET-c",
		"SECRET-d": "/v1/completions?token=SECRET%2Bb Bearer SECRET-d : SECRET-c",
	} {
		options.APIKey = key
		r, _ := newClient(t, options).Stream(t.Context(), testCall(record.Completions, 0), nil)
		expect(t, "sent", <-sent, want)
		expectFailure(t, r.Error, record.FailureAuth, "[redacted]")
		for _, part := range []string{"SEC", "sk-", "bWU6", "from-command"} {
			if strings.Contains(r.Error.Message, part) {
				t.Errorf("%q shows %s", r.Error.Message, part)
			}
		}
	}
	server.Close()
	if _, err := newClient(t, options).Probe(t.Context(), 0); failureOf(err).Kind != record.FailureConnect ||
		strings.Contains(err.Error(), "SECRET") {
		t.Errorf("an unreachable server gave %v", err)
	}
}

func TestScrubLeavesOtherTextAlone(t *testing.T) {
	c := newClient(t, Options{URL: "127.0.0.1:1", APIKey: "key", Headers: http.Header{"X-Priority": {"1"}}})
	expect(t, "text", c.Scrub("monkey at 127.0.0.1 said key"), "monkey at 127.0.0.1 said [redacted]")
}

func TestRedirectCarriesNothingAway(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter,
		*http.Request) {
		t.Error("the redirect was followed")
	}))
	defer other.Close()
	c := serve(t, Options{APIKey: "SECRET"}, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+r.URL.Path+"?session=PRIVATE", http.StatusTemporaryRedirect)
	})
	_, err := c.Probe(t.Context(), 0)
	expectFailure(t, new(failureOf(err)), record.FailureHTTP, other.URL+"/v1/models; inferpair does not follow")
}

func TestCustomCA(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter,
		_ *http.Request) {
		emit(w, tokenEvent(1)+ending("length", 1))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	r, _ := newClient(t, Options{URL: server.URL}).Stream(t.Context(), testCall(record.Completions, 2), nil)
	expectFailure(t, r.Error, record.FailureConnect, "give its CA file")

	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		0o600); err != nil {
		t.Fatal(err)
	}
	r, _ = newClient(t, Options{URL: server.URL, CAFile: file}).Stream(t.Context(), testCall(record.Completions, 2),
		nil)
	expect(t, "outline", outline(r), "entries=1 aligned=1 events=[1] tokens=1 length")
	expect(t, "timed", r.ArrivalsUS[0] > 0 && r.E2ES > 0, true)
}

func TestProxyWhenAskedFor(t *testing.T) {
	target := serve(t, Options{}, func(http.ResponseWriter, *http.Request) { t.Error("the proxy was bypassed") })
	proxy := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		expect(t, "target", r.URL.String(), target.URL()+"/health")
		w.WriteHeader(http.StatusOK)
	})
	expect(t, "error", newClient(t, Options{URL: target.URL(), Proxy: proxy.HostPort()}).Ready(t.Context()), nil)
}

func TestReady(t *testing.T) {
	for _, test := range []struct {
		health, models int
		ready          bool
	}{{200, 503, true}, {503, 200, false}, {404, 200, true}, {404, 502, false}, {401, 401, true}, {404, 403, true}} {
		c := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
			reply(w, map[string]int{"/health": test.health, "/v1/models": test.models}[r.URL.Path], "{}")
		})
		expect(t, fmt.Sprint(test), c.Ready(t.Context()) == nil, test.ready)
	}
}

func TestDynamoIsReadyOnceItListsAModel(t *testing.T) {
	const dynamo, none = `{"status":"healthy","endpoints":[],"instances":[]}`, `{"object":"list","data":[]}`
	for _, test := range []struct {
		health, models string
		ready          bool
	}{{dynamo, none, false}, {dynamo, listing("nvidia"), true}, {`{"status":"ok"}`, none, true}} {
		c := serve(t, Options{}, mock(map[string]string{"/health": test.health, "/v1/models": test.models}, nil))
		expect(t, fmt.Sprint(test), c.Ready(t.Context()) == nil, test.ready)
	}
}

func bodyOf(t *testing.T, options Options, call Call) string {
	t.Helper()
	options.URL, options.Model = "127.0.0.1:1", "m"
	body, err := newClient(t, options).Body(call)
	if err != nil {
		return err.Error()
	}
	return string(body)
}

func TestBodies(t *testing.T) {
	call := testCall(record.Completions, 10)
	call.Seed, call.FixedLength, call.CacheSalt = 7, true, "s"
	expect(t, "vllm", bodyOf(t, Options{Dialect: "vllm"}, call),
		`{"cache_salt":"s","frequency_penalty":0,"ignore_eos":true,"logprobs":10,"max_tokens":16,"min_p":0,`+
			`"model":"m","presence_penalty":0,"prompt":"hello",`+
			`"repetition_penalty":1,"return_tokens_as_token_ids":true,"seed":7,"stream":true,`+
			`"stream_options":{"include_usage":true},"temperature":0,"top_k":-1,"top_p":1}`)
	expect(t, "trtllm gets no salt unless it took one",
		strings.Contains(bodyOf(t, Options{Dialect: "trtllm"}, call), "cache_salt"), false)

	call.API = record.Chat
	expect(t, "tgi", bodyOf(t, Options{Dialect: "tgi"}, call),
		`{"frequency_penalty":0,"logprobs":true,"max_tokens":16,"messages":[{"role":"user","content":"hello"}],`+
			`"model":"m","seed":7,`+
			`"stream":true,"stream_options":{"include_usage":true},"temperature":0,"top_logprobs":10}`)

	call = Call{API: record.Completions, Request: record.Request{
		PromptIDs: []int32{1, 2}, MaxTokens: 3, Sampling: &record.Sampling{Temperature: 0.7, TopP: 0.9, Seed: 5},
		Extra: []byte(`{"user":"request","big":12345678901234567890}`),
	}}
	expect(t, "extras", bodyOf(t, Options{ExtraBody: []byte(`{"user":"side","stream_options":null}`)}, call),
		`{"big":12345678901234567890,"frequency_penalty":0,"max_tokens":3,"model":"m","presence_penalty":0,`+
			`"prompt":[1,2],"seed":5,`+
			`"stream":true,"temperature":0.7,"top_p":0.9,"user":"side"}`)
}

func TestBodiesThatCannotBeSent(t *testing.T) {
	for words, call := range map[string]Call{
		"use --api chat": {API: record.Completions,
			Request: record.Request{Messages: []byte(`[]`), MaxTokens: 1}},
		"use --api completions": {API: record.Chat, Request: record.Request{PromptIDs: []int32{1}, MaxTokens: 1}},
		"at least 1":            {API: record.Chat, Request: record.Request{Prompt: "x"}},
		"not a JSON object": {API: record.Chat,
			Request: record.Request{Prompt: "x", MaxTokens: 1, Extra: []byte(`3`)}},
	} {
		if got := bodyOf(t, Options{}, call); !strings.Contains(got, words) {
			t.Errorf("got %s, want an error with %q", got, words)
		}
	}
}
