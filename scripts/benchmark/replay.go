//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	json "github.com/goccy/go-json"
)

// load is what a client is asked to do, and how the replay server answers it.
type load struct {
	concurrency, requests, tokens int
	rate                          float64       // requests a second, in place of the concurrency
	firstToken, gap               time.Duration // 0 sends a whole answer at once
	allOpen                       bool          // hold the first tokens until every stream is open
}

func (l load) totalTokens() int { return l.requests * l.tokens }

// served is the truth about one request.
type served struct {
	clientID string // its X-Request-ID
	received time.Time
	written  []time.Time // just before each token was
}

// replay streams prepared events on loopback. A request counts as part of the load
// if it asks for the load's number of tokens; others, such as probes, are answered at once.
type replay struct {
	load
	shape  shape
	events [][]byte
	tagged bool   // the first token of request N reads " #N"
	begin  func() // called at the load's first request
	end    func() // called before its last answer ends

	server   *http.Server
	url      string
	gathered chan struct{}
	finished atomic.Int64

	mutex      sync.Mutex
	log        []*served
	open, peak int
}

func (r *replay) start() error {
	listener, err := listenStamped()
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// Without a stated context, inferpair would try its longest request first, and so send one more than the load.
		_, _ = fmt.Fprintf(w, `{"object":"list","data":[{"id":"model","object":"model","root":"model",`+
			`"owned_by":%q,"max_model_len":4096}]}`, r.shape)
	})
	routes.HandleFunc("POST /v1/completions", r.complete)
	r.url, r.gathered = "http://"+listener.Addr().String(), make(chan struct{})
	r.server = &http.Server{Handler: routes, ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}}
	go func() { _ = r.server.Serve(listener) }() // ends when the server is closed
	return nil
}

type connKey struct{}

func (r *replay) complete(w http.ResponseWriter, request *http.Request) {
	var body struct {
		Prompt    json.RawMessage `json:"prompt"`
		MaxTokens int             `json:"max_tokens"`
	}
	text, err := io.ReadAll(request.Body)
	if err != nil || json.Unmarshal(text, &body) != nil {
		http.Error(w, "not a completions request", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	offset := int(crc32.ChecksumIEEE(body.Prompt))
	if body.MaxTokens == r.tokens {
		r.stream(w, request, offset)
	} else {
		r.burst(w, offset, body.MaxTokens)
	}
	_, _ = fmt.Fprintf(w, `data: {"id":"cmpl-0","object":"text_completion","created":1800000000,"model":"model",`+
		`"choices":[],"usage":{"prompt_tokens":8,"completion_tokens":%d,"total_tokens":%d}}`+"\n\ndata: [DONE]\n\n",
		body.MaxTokens, 8+body.MaxTokens)
}

// event is token i of n. The last carries the finish reason.
func (r *replay) event(offset, i, n int) []byte {
	event := r.events[(offset+i)%len(r.events)]
	if i == n-1 {
		return bytes.Replace(event, []byte(`"finish_reason":null`), []byte(`"finish_reason":"length"`), 1)
	}
	return event
}

func (r *replay) burst(w io.Writer, offset, tokens int) {
	var whole bytes.Buffer
	whole.Grow(tokens * len(r.events[0]) * 5 / 4)
	for i := range tokens {
		whole.Write(r.event(offset, i, tokens))
	}
	_, _ = whole.WriteTo(w) // a client that has gone is noticed by its own result
}

func (r *replay) stream(w http.ResponseWriter, request *http.Request, offset int) {
	truth := &served{clientID: request.Header.Get("X-Request-ID"),
		received: request.Context().Value(connKey{}).(*stampedConn).received()}
	number := r.enter(truth)
	defer r.leave()
	if r.gap == 0 {
		r.burst(w, offset, r.tokens)
		return
	}
	if r.allOpen {
		select {
		case <-r.gathered:
		case <-time.After(30 * time.Second): // the peak will show it
		}
	}
	controller := http.NewResponseController(w)
	_ = controller.Flush() // the headers go first, as a real server's do
	due := time.Now().Add(r.firstToken)
	written := make([]time.Time, r.tokens)
	for i := range written {
		event := r.event(offset, i, r.tokens)
		if i == 0 && r.tagged {
			event = []byte(r.shape.chunk(fmt.Sprintf(" #%d", number), "null", "null"))
		}
		time.Sleep(time.Until(due))
		written[i] = time.Now()
		if _, err := w.Write(event); err != nil || controller.Flush() != nil {
			return
		}
		due = due.Add(r.gap)
	}
	r.mutex.Lock()
	truth.written = written
	r.mutex.Unlock()
}

func (r *replay) enter(truth *served) (number int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.log) == 0 && r.begin != nil {
		r.begin()
	}
	r.log = append(r.log, truth)
	if r.open++; r.open > r.peak {
		if r.peak = r.open; r.peak == r.concurrency {
			close(r.gathered)
		}
	}
	return len(r.log) - 1
}

func (r *replay) leave() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.open--
	if int(r.finished.Add(1)) == r.requests && r.end != nil {
		r.end()
	}
}

// stop closes the server and checks that it was given the whole load.
func (r *replay) stop() error {
	_ = r.server.Close() // only the listener can fail to close
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.log) != r.requests {
		return fmt.Errorf("the server got %d requests of %d", len(r.log), r.requests)
	}
	return nil
}
