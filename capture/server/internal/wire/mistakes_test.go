package wire

// Each test here is a mistake that another load tool has made.

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// arrivalsOf gives each part of a stream its own time: part i comes i milliseconds after sending.
func arrivalsOf(t *testing.T, parts ...string) string {
	t.Helper()
	readers := make([]*strings.Reader, len(parts))
	sources := make([]io.Reader, len(parts))
	for i, part := range parts {
		readers[i] = strings.NewReader(part)
		sources[i] = readers[i]
	}
	arrival := func() (at time.Duration) {
		for _, reader := range readers {
			if reader.Len() == 0 {
				at += time.Millisecond
			}
		}
		return at
	}
	a := newClient(t, Options{URL: "127.0.0.1:1"}).newAssembler(testCall(record.Chat, 0), 0)
	if failure := a.read(t.Context(), io.MultiReader(sources...), arrival, nil); failure != nil {
		t.Fatal(failure)
	}
	return fmt.Sprint(a.ArrivalsUS)
}

func TestRoleOnlyEventIsNotTheFirstToken(t *testing.T) {
	expect(t, "arrivals", arrivalsOf(t,
		data(`{"choices":[{"delta":{"role":"assistant","content":"","tool_calls":null}}]}`),
		data(`{"choices":[{"delta":{"content":"x"}}]}`), ending("stop", 1)), "[2000]")
}

func TestReasoningIsTheFirstToken(t *testing.T) {
	for _, name := range []string{"reasoning", "reasoning_content"} {
		expect(t, name, arrivalsOf(t, data(`{"choices":[{"delta":{"`+name+`":"hm"}}]}`),
			data(`{"choices":[{"delta":{"content":"x"}}]}`), ending("stop", 2)), "[1000 2000]")
	}
}

func TestEventsAreNotCountedAsTokens(t *testing.T) {
	r := parseAs(t, "openai", testCall(record.Completions, 0),
		textEvent("one two three")+textEvent(" four five")+ending("length", 5))
	expect(t, "text only", outline(r), "entries=0 aligned=0 events=[0 0] tokens=5 length")
	r = parseAs(t, "vllm", testCall(record.Completions, 1),
		tokenEvent(1)+data(`{"choices":[{"text":"ab","logprobs":{"token_logprobs":[-1,-2],`+
			`"tokens":["token_id:2","token_id:3"],"top_logprobs":[{"token_id:2":-1},{"token_id:3":-2}]}}]}`)+
			ending("length", 3))
	expect(t, "with logprobs", outline(r), "entries=3 aligned=3 events=[1 2] tokens=3 length")
	expect(t, "entries", fmt.Sprint(r.IDs, r.TopIDs, r.Logprobs), "[1 2 3] [1 2 3] [-0.5 -1 -2]")
}

func TestLongEventLine(t *testing.T) {
	millionIDs := data(`{"prompt_token_ids":[` + strings.Repeat("123456,", 1<<20) + `1],"choices":[]}`)
	r := parseAs(t, "vllm", testCall(record.Completions, 2), millionIDs+tokenEvent(1)+ending("length", 1))
	expect(t, "outline", outline(r), "entries=1 aligned=1 events=[1] tokens=1 length")
}

func TestErrorBeforeDoneIsNoSuccess(t *testing.T) {
	for _, before := range []string{tokenEvent(1), tokenEvent(1) + finishEvent("length")} {
		r := parseAs(t, "vllm", testCall(record.Completions, 2),
			before+data(`{"error":{"message":"EngineCore died"}}`)+done)
		expectFailure(t, r.Error, record.FailureServer, "EngineCore died")
	}
}

func TestNoPoolCapsConcurrency(t *testing.T) {
	const streams = 300
	var open atomic.Int32
	allOpen := make(chan struct{})
	c := serve(t, Options{Timeout: time.Minute}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if open.Add(1) == streams {
			close(allOpen)
		}
		select {
		case <-allOpen:
			emit(w, tokenEvent(1)+ending("length", 1))
		case <-r.Context().Done():
		}
	})
	var clients sync.WaitGroup
	for range streams {
		clients.Go(func() {
			if r, _ := c.Stream(t.Context(), testCall(record.Completions, 2), nil); r.Error != nil {
				t.Error(r.Error)
			}
		})
	}
	clients.Wait()
}

func TestReusedPromptsBypassTheCache(t *testing.T) {
	call := testCall(record.Completions, 0)
	call.CacheSalt = "unique"
	for dialect, want := range map[string]string{"llamacpp": `"cache_prompt":false`, "vllm": `"cache_salt":"unique"`,
		"sglang": `"cache_salt":"unique"`} {
		if body := bodyOf(t, Options{Dialect: dialect}, call); !strings.Contains(body, want) {
			t.Errorf("%s: %s lacks %s", dialect, body, want)
		}
	}
	call.Request.ReuseCache = true
	expect(t, "a warm request", strings.Contains(bodyOf(t, Options{Dialect: "llamacpp"}, call), `"cache_prompt":true`),
		true)
}

// Go never proxies loopback addresses from the environment, so a request cannot show this.
func TestNoProxyFromTheEnvironment(t *testing.T) {
	transport, ok := newClient(t, Options{URL: "127.0.0.1:1"}).http.Transport.(*http.Transport)
	if !ok || transport.Proxy != nil {
		t.Error("the transport may use a proxy that was not asked for")
	}
}

func TestNoIdleConnectionIsReused(t *testing.T) {
	var peers sync.Map
	c := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		if _, seen := peers.LoadOrStore(r.Context().Value(http.LocalAddrContextKey), true); seen || !r.Close {
			t.Error("the connection was kept for another request")
		}
		emit(w, tokenEvent(1)+finishEvent("length"))
	})
	for range 3 {
		r, _ := c.Stream(t.Context(), testCall(record.Completions, 2), nil)
		expect(t, "failure", r.Error, nil)
	}
}

func TestKeepAliveCommentIsNotJSON(t *testing.T) {
	r := parseAs(t, "sglang", testCall(record.Completions, 2),
		": keep-alive\n\n"+tokenEvent(1)+": keep-alive\n"+ending("length", 1))
	expect(t, "outline", outline(r), "entries=1 aligned=1 events=[1] tokens=1 length")
}
