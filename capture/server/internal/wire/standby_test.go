package wire

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestSGLangSleepsOnlyIfItKeepsItsWeights(t *testing.T) {
	for backup, want := range map[bool]string{
		true: "GET /server_info, POST /v1/chat/completions, POST /release_memory_occupation, POST /resume_memory_occupation, POST /v1/chat/completions, ", false: "GET /server_info, ",
	} {
		var asked strings.Builder
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch fmt.Fprint(&asked, r.Method, " ", r.URL.Path, ", "); r.URL.Path {
			case "/server_info":
				fmt.Fprintf(w, `{"enable_memory_saver":true,"enable_weights_cpu_backup":%t}`, backup)
			case "/v1/chat/completions":
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Paris"},"finish_reason":"length"}]}`+"\n\ndata: [DONE]\n\n")
			default:
				fmt.Fprint(w, "null")
			}
		}))
		client, err := New(Options{URL: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		if client.Adopt(record.Server{Dialect: "sglang"}); client.CanSleep(t.Context()) {
			wake, err := client.Sleep(t.Context())
			if err != nil || wake(t.Context()) != nil {
				t.Errorf("it did not sleep and wake: %v", err)
			}
		}
		if server.Close(); asked.String() != want {
			t.Errorf("with a backup %t it was asked %s", backup, &asked)
		}
	}
}
