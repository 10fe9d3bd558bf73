package wire

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	llamaRecordings  = "llamacpp-9222"
	ollamaRecordings = "ollama-0.24.0"
	eightOnes        = "events=[1 1 1 1 1 1 1 1]"
)

// recordedCall is the call that got a recorded stream.
func recordedCall(t testing.TB, files map[string]string, stream string) Call {
	t.Helper()
	body, err := parseFields([]byte(files[strings.TrimSuffix(stream, ".sse")+".request.json"]))
	if err != nil || body == nil {
		t.Fatalf("%s has no request: %v", stream, err)
	}
	call := testCall(record.Completions, body.number("logprobs"))
	if body["messages"] != nil {
		call = testCall(record.Chat, body.number("top_logprobs"))
	}
	call.Request.MaxTokens = max(1, body.number("max_tokens"))
	return call
}

func TestRecordedStreams(t *testing.T) {
	type want struct{ outline, ids string }
	for _, server := range []struct {
		dialect, archive string
		streams          map[string]want
	}{
		{"llamacpp", llamaRecordings, map[string]want{
			"completions-logprobs-stream": {"entries=8 aligned=8 " + eightOnes + " tokens=8 length",
				"[327 804 885 1088 397 734 1088 675]"},
			"completions-tokenids-stream": {"entries=8 aligned=8 " + eightOnes + " tokens=8 length",
				"[327 804 885 1088 397 734 1088 675]"},
			"chat-logprobs-stream": {"entries=8 aligned=8 " + eightOnes + " tokens=8 length",
				"[793 676 1014 676 940 1015 330 537]"},
			"completions-stream-nousage": {"entries=0 aligned=0 " + eightOnes + " tokens=8 length", "[]"},
			"chat-stream-nousage":        {"entries=0 aligned=0 " + eightOnes + " tokens=8 length", "[]"},
			"completions-max0-stream":    {"entries=1 aligned=1 events=[1] tokens=1 length", "[327]"},
			"completions-eos-stream":     {"entries=1 aligned=1 events=[1] tokens=1 stop", "[2]"},
			"chat-eos-stream":            {"entries=1 aligned=1 events=[1] tokens=1 stop", "[2]"},
			"completions-stop-stream": {"entries=5 aligned=5 events=[1 1 1 1 1] tokens=5 stop",
				"[327 804 885 1088 397]"},
			"completions-context-full-stream": {"entries=4 aligned=4 events=[1 1 1 1] tokens=4 length",
				"[874 981 643 559]"},
			"completions-utf8-cut-stream": {"entries=1 aligned=1 events=[1] tokens=3 length", "[272]"},
			"completions-utf8-split-stream": {"entries=6 aligned=1 events=[1 0 1 0 1 1] tokens=11 stop",
				"[272 175 101 131 102 260]"},
			// Recorded without running counts, so nothing shows that the chat parser dropped no token before the first.
			"chat-utf8-split-stream": {"entries=5 aligned=0 events=[1 0 1 0 1] tokens=11 stop",
				"[272 175 101 131 102]"},
			"bytes-completions-stream": {"entries=8 aligned=8 " + eightOnes + " error=server",
				"[327 804 885 1088 397 734 1088 675]"},
			"bytes-chat-stream": {"entries=10 aligned=10 events=[1 1 1 1 1 1 1 1 1 1] error=server",
				"[37 825 954 833 1025 997 603 455 757 871]"},
			"server-dies-mid-stream": {"entries=1 aligned=1 events=[1] error=cut", "[272]"},
		}},
		{"ollama", ollamaRecordings, map[string]want{
			"chat-logprobs-stream":        {"entries=8 aligned=8 " + eightOnes + " tokens=8 length", ""},
			"completions-logprobs-stream": {"entries=0 aligned=0 " + eightOnes + " tokens=8 length", ""},
			"overflow-completions-stream": {"entries=0 aligned=0 events=[0 0 0 0 0 0 0 0] error=context", ""},
			// Four tokens were dropped, and nothing says where.
			"bytes-chat-stream":        {"entries=12 aligned=0 events=[1 1 1 1 1 1 1 1 1 1 1 1] tokens=16 length", ""},
			"bytes-completions-stream": {"entries=0 aligned=0 events=[0 0 0 0 0 0 0 0 0 0 0 0] tokens=16 length", ""},
		}},
	} {
		files := recorded(t, server.archive)
		for name, stream := range files {
			if !strings.HasSuffix(name, ".sse") {
				continue
			}
			t.Run(server.dialect+"/"+name, func(t *testing.T) {
				fresh := func() *Client {
					c := newClient(t, Options{URL: "127.0.0.1:1"})
					c.Adopt(record.Server{Dialect: server.dialect, ContextLimit: 1024})
					return c
				}
				call, want := recordedCall(t, files, name), server.streams[strings.TrimSuffix(name, ".sse")]
				got := parse(fresh(), call, strings.NewReader(stream), nil)
				expect(t, "outline", outline(got), want.outline)
				if want.ids != "" {
					expect(t, "ids", fmt.Sprint(got.IDs), want.ids)
				}
				for form, variant := range validForms(stream) {
					if again := parse(fresh(), call, iotest.OneByteReader(strings.NewReader(variant)),
						nil); !reflect.DeepEqual(again, got) {
						t.Errorf("%s, a byte at a time:\n got %+v\nwant %+v", form, again, got)
					}
				}
			})
		}
	}
}

// validForms writes a stream in the other ways that the standard allows.
func validForms(stream string) map[string]string {
	multiLine := strings.ReplaceAll(stream, `,"created"`, ",\ndata: \"created\"")
	return map[string]string{
		"as recorded":     stream,
		"CRLF":            strings.ReplaceAll(multiLine, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(multiLine, "\n", "\r"),
		"no space":        strings.ReplaceAll(stream, "data: ", "data:"),
		"multi-line":      multiLine,
		"byte-order mark": "\uFEFF" + stream,
		"other fields": strings.ReplaceAll(stream, "data: ",
			": ping\n\ndata:\n\nid: 7\nevent: message\nretry: 5\ndata: "),
		"no last newline": strings.TrimRight(stream, "\n"),
	}
}

func TestRecordedValues(t *testing.T) {
	c := newClient(t, Options{URL: "127.0.0.1:1", Dialect: "llamacpp"})
	r := parse(c, testCall(record.Completions, 5),
		strings.NewReader(recorded(t, llamaRecordings)["completions-stop-stream.sse"]), nil)
	expect(t, "text", r.Text, "$ show head")
	expect(t, "counts", fmt.Sprint(*r.PromptTokens, *r.CachedTokens, r.TopCounts), "6 5 [5 5 5 5 5]")
	expect(t, "logprobs", fmt.Sprint(r.Logprobs), "[-0.90556693 -0.29209083 -1.7307222 -0.5077123 -0.30677405]")
	expect(t, "alternatives", fmt.Sprint(r.TopIDs[:5], r.TopLogprobs[:2]),
		"[327 667 997 838 338] [-0.90556693 -1.4245573]")
	expect(t, "a token whose text was held back", string(c.Vocabulary(t.Context())[1088]), " system")

	c = newClient(t, Options{URL: "127.0.0.1:1", Dialect: "ollama"})
	r = parse(c, testCall(record.Chat, 5), strings.NewReader(recorded(t, ollamaRecordings)["chat-logprobs-stream.sse"]),
		nil)
	expect(t, "an id made of bytes", r.IDs[0], record.BytesID([]byte(" bo")))
	expect(t, "its alternative", string(c.Vocabulary(t.Context())[r.TopIDs[1]]), " land")
}

func TestRecordedErrors(t *testing.T) {
	llama, ollama := recorded(t, llamaRecordings), recorded(t, ollamaRecordings)
	for _, test := range []struct {
		status int
		body   string
		kind   record.FailureKind
		words  string
	}{
		{400, llama["error-overflow-completions-stream.json"], record.FailureContext,
			"HTTP 400: request (1102 tokens) exceeds"},
		{401, llama["error-wrong-key.json"], record.FailureAuth, "Invalid API Key; put"},
		{400, llama["error-bad-token-id.json"], record.FailureHTTP, "invalid tokens"},
		{503, llama["health-loading.json"], record.FailureHTTP, "HTTP 503: Loading model"},
		{404, ollama["error-wrong-model.json"], record.FailureHTTP, "model 'nope' not found"},
	} {
		c := serve(t, Options{}, func(w http.ResponseWriter, _ *http.Request) { reply(w, test.status, test.body) })
		r, _ := c.Stream(t.Context(), testCall(record.Completions, 5), nil)
		expectFailure(t, r.Error, test.kind, test.words)
		expect(t, "status", r.Error.Status, test.status)
	}
}
