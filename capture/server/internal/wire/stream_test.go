package wire

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

func TestBrokenStreams(t *testing.T) {
	one := tokenEvent(1)
	for _, test := range []struct {
		name, stream string
		kind         record.FailureKind
		words        string
	}{
		{"cut inside an event", one + one[:50], record.FailureCut, "inside an event"},
		{"no finish reason", one, record.FailureCut, "without a finish reason"},
		{"done without a finish reason", one + done, record.FailureCut, "without a finish reason"},
		{"cut inside the usage", one + finishEvent("length") + `data: {"usa`, record.FailureCut, "inside an event"},
		{"abort", one + ending("abort", 1), record.FailureServer, `"abort"`},
		{"old vLLM error", one + data(`{"object":"error","message":"engine dead"}`) + done, record.FailureServer,
			": engine dead"},
		{"TGI error", one + data(`{"error":"CUDA fault","error_type":"generation"}`), record.FailureServer,
			": CUDA fault"},
		{"named error", one + "event: error\ndata: out of memory\n\n", record.FailureServer, ": out of memory"},
		{"error field", one + "error: {\"message\":\"slot gone\"}\n\n" + done, record.FailureServer, ": slot gone"},
		{"bare error", one + `{"error":{"message":"upstream gone"}}`, record.FailureServer, ": upstream gone"},
		{"late overflow", one + data(`{"error":{"message":"maximum context length is 8"}}`), record.FailureContext,
			"shorten"},
		{"not JSON", one + data("hello \x1b[31m") + done, record.FailureProtocol, "hello [31m"},
		{"wrong type", one + data(`{"choices":"many"}`) + done, record.FailureProtocol, "not a valid chunk"},
		{"ragged arrays", one + data(`{"choices":[{"logprobs":{"tokens":["a"],"token_logprobs":[]}}]}`),
			record.FailureProtocol, "one length"},
		{"second choice", one + data(`{"choices":[{"index":1,"text":"x"}]}`), record.FailureProtocol,
			"several choices"},
		{"deep nesting", one + data(`{"x":`+strings.Repeat("[", 1<<20)), record.FailureProtocol, "64 levels"},
		{"a flood of alternatives", one + data(`{"choices":[{"logprobs":{"top_logprobs":[[`+
			strings.Repeat("{},", 1<<20)), record.FailureProtocol, "logprobs in an event"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := parseAs(t, "vllm", testCall(record.Completions, 2), test.stream)
			expectFailure(t, r.Error, test.kind, test.words)
			expect(t, "what came before is kept", fmt.Sprint(r.IDs), "[1]")
		})
	}
}

// endless repeats its text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(buffer []byte) (int, error) {
	n := copy(buffer, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestEndlessStreams(t *testing.T) {
	long := strings.Repeat("x", 1<<16)
	for text, words := range map[string]string{
		tokenEvent(1):          "kept generating",
		textEvent("x"):         "kept generating",
		textEvent(long):        "kept generating",
		long:                   "over the limit of 32 MiB",
		"data: " + long + "\n": "over the limit of 32 MiB",
		":" + long + "\n":      "far longer",
	} {
		r := parse(newClient(t, Options{URL: "127.0.0.1:1"}), testCall(record.Completions, 2), &endless{text: text},
			nil)
		expectFailure(t, r.Error, record.FailureProtocol, words)
	}
}

func TestFailedRequestsAreSentOnce(t *testing.T) {
	const page = "<!DOCTYPE html><html><head><title>Sign in</title></head></html>"
	status := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { reply(w, code, body) }
	}
	for _, test := range []struct {
		name    string
		handler http.HandlerFunc
		kind    record.FailureKind
		words   string
	}{
		{"429", status(429, `{"detail":"slow down"}`), record.FailureHTTP, "HTTP 429: slow down; lower"},
		{"500", status(500, ""), record.FailureHTTP, "HTTP 500: no explanation"},
		{"proxy's error page", status(502, page), record.FailureHTTP, `an HTML page titled "Sign in"`},
		{"page with 200", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) },
			record.FailureProtocol, "an HTML page"},
		{"page as a stream", func(w http.ResponseWriter, _ *http.Request) { emit(w, page) }, record.FailureProtocol,
			"an HTML page"},
		{"error with 200", status(200, `{"error":"no capacity"}`), record.FailureServer, "no capacity"},
		{"not streamed", status(200, `{"choices":[{"text":"x","finish_reason":"stop"}]}`), record.FailureProtocol,
			"all at once"},
		{"dies at once", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			record.FailureConnect, "no answer from"},
		{"dies before the usage", func(w http.ResponseWriter, _ *http.Request) {
			emit(w, tokenEvent(1)+finishEvent("length"))
			panic(http.ErrAbortHandler)
		}, record.FailureCut, "broke off"},
		{"redirect", func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}, record.FailureHTTP, "/elsewhere; inferpair does not follow"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var requests atomic.Int32
			c := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				_, _ = io.Copy(io.Discard, r.Body)
				test.handler(w, r)
			})
			r, _ := c.Stream(t.Context(), testCall(record.Completions, 2), nil)
			expectFailure(t, r.Error, test.kind, test.words)
			expect(t, "requests", requests.Load(), 1)
		})
	}
}

func TestStalledStream(t *testing.T) {
	for _, before := range []string{"", tokenEvent(1), tokenEvent(1)[:20]} {
		c := serve(t, Options{Timeout: 50 * time.Millisecond}, func(w http.ResponseWriter, r *http.Request) {
			if before != "" {
				emit(w, before)
			}
			hang(r)
		})
		r, _ := c.Stream(t.Context(), testCall(record.Completions, 2), nil)
		expectFailure(t, r.Error, record.FailureTimeout, "within 50ms")
	}
}

func TestStoppingEarlyReachesTheServer(t *testing.T) {
	gone := make(chan struct{})
	c := serve(t, Options{Dialect: "vllm"}, func(w http.ResponseWriter, r *http.Request) {
		emit(w, tokenEvent(1)+tokenEvent(2)+tokenEvent(3))
		hang(r)
		close(gone)
	})
	r, _ := c.Stream(t.Context(), testCall(record.Completions, 2),
		func(r *record.Response) bool { return r.Aligned < 2 })
	expect(t, "outline", outline(r), "entries=2 aligned=2 events=[1 1] ")
	<-gone
}

func TestSlowHandlingDoesNotMoveArrivals(t *testing.T) {
	c := serve(t, Options{Dialect: "vllm"}, func(w http.ResponseWriter, _ *http.Request) {
		emit(w, tokenEvent(1)+tokenEvent(2)+ending("length", 2))
	})
	var handled []time.Time
	r, sent := c.Stream(t.Context(), testCall(record.Completions, 2), func(*record.Response) bool {
		handled = append(handled, time.Now())
		time.Sleep(5 * time.Millisecond)
		return true
	})
	if first := handled[0].Sub(sent); r.ArrivalsUS[0] != r.ArrivalsUS[1] || r.ArrivalsUS[1] > first.Microseconds() {
		t.Errorf("events written together arrived at %v µs; the first was handled after %v", r.ArrivalsUS, first)
	}
}

func TestRunningOutOfFilesIsTheClientsFault(t *testing.T) {
	c := newClient(t, Options{URL: "127.0.0.1:1"})
	for _, err := range []error{
		&net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)},
		&net.DNSError{Err: "socket: " + syscall.EMFILE.Error()},
	} {
		expectFailure(t, c.transportFailure(t.Context(), record.FailureConnect, err), record.FailureClient, "ulimit -n")
	}
}

func TestMissingIPv6IsNotALackOfPorts(t *testing.T) {
	c := newClient(t, Options{URL: "localhost:1"})
	for address, want := range map[string]record.FailureKind{"::1": record.FailureConnect,
		"127.0.0.1": record.FailureClient} {
		err := &net.OpError{Op: "dial", Addr: &net.TCPAddr{IP: net.ParseIP(address), Port: 1},
			Err: syscall.EADDRNOTAVAIL}
		expect(t, address, c.transportFailure(t.Context(), record.FailureConnect, err).Kind, want)
	}
}

func TestStreamWithTheWrongContentType(t *testing.T) {
	c := serve(t, Options{}, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, tokenEvent(1)+ending("length", 1))
	})
	r, _ := c.Stream(t.Context(), testCall(record.Completions, 2), nil)
	expect(t, "outline", outline(r), "entries=1 aligned=1 events=[1] tokens=1 length")
}
