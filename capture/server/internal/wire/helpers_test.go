package wire

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/inferpair/inferpair/capture/record"
)

// recorded returns the files of an archive in fixtures/wire.
func recorded(t testing.TB, name string) map[string]string {
	t.Helper()
	archive, err := txtar.ParseFile("../../../../fixtures/wire/" + name + ".txtar")
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

func newClient(t testing.TB, options Options) *Client {
	t.Helper()
	c, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// serve starts a loopback server and returns a client of it.
func serve(t testing.TB, options Options, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	options.URL = server.URL
	return newClient(t, options)
}

// emit writes part of a stream at once.
func emit(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func reply(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// hang returns when the client has gone.
func hang(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func testCall(api record.API, top int) Call {
	return Call{API: api, TopLogprobs: top, Request: record.Request{ID: "r", Prompt: "hello", MaxTokens: 16}}
}

// parse reads a stream without a server.
func parse(c *Client, call Call, stream io.Reader, keepGoing func(*record.Response) bool) record.Response {
	a := c.newAssembler(call, 0)
	a.Error = a.read(context.Background(), stream, func() time.Duration { return 0 }, keepGoing)
	a.Text = string(a.text)
	return a.Response
}

func parseAs(t testing.TB, dialect string, call Call, stream string) record.Response {
	t.Helper()
	return parse(newClient(t, Options{URL: "127.0.0.1:1", Dialect: dialect}), call, strings.NewReader(stream), nil)
}

func data(object string) string { return "data: " + object + "\n\n" }

// tokenEvent is a vLLM completions event with one token and one rival.
func tokenEvent(id int) string {
	return data(fmt.Sprintf(`{"choices":[{"index":0,"text":"t%d","logprobs":{"tokens":["token_id:%[1]d"],`+
		`"token_logprobs":[-0.5],`+
		`"top_logprobs":[{"token_id:%[1]d":-0.5,"token_id:999":-1.5}]},"finish_reason":null}]}`, id))
}

func textEvent(text string) string { return data(`{"choices":[{"text":"` + text + `"}]}`) }

func finishEvent(reason string) string {
	return data(`{"choices":[{"text":"","finish_reason":"` + reason + `"}]}`)
}

const done = "data: [DONE]\n\n"

func ending(reason string, outputTokens int) string {
	return finishEvent(reason) +
		data(fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":%d}}`, outputTokens)) + done
}

// outline is what most tests check of a response.
func outline(r record.Response) string {
	text := fmt.Sprintf("entries=%d aligned=%d events=%v", len(r.IDs), r.Aligned, r.EventTokens)
	if r.Merged {
		text += " merged"
	}
	if r.OutputTokens != nil {
		text += fmt.Sprintf(" tokens=%d", *r.OutputTokens)
	}
	if r.Error != nil {
		return text + " error=" + string(r.Error.Kind)
	}
	return text + " " + r.Finish
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func expectFailure(t testing.TB, got *record.Failure, kind record.FailureKind, words string) {
	t.Helper()
	if got == nil || got.Kind != kind || !strings.Contains(got.Message, words) {
		t.Errorf("got failure %#v, want kind %s with %q", got, kind, words)
	}
}
