package wire

import (
	"net/http"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// speculatingTRTLLM knows cache_salt only on chat, and refuses logprobs once its stream is open.
var speculatingTRTLLM = mock(map[string]string{"/v1/models": listing("tensorrt_llm")},
	func(w http.ResponseWriter, body fields) {
		switch salt := string(body["cache_salt"]); {
		case salt != "" && (body["messages"] == nil || salt[0] != '"'):
			reply(w, http.StatusBadRequest, `{"object":"error","message":"Extra inputs are not permitted"}`)
		case body["logprobs"] != nil:
			emit(w, data(`{"error":{"message":"The following output options are not supported with speculative `+
				`decoding: logprobs."}}`))
		default:
			generateText(w, body)
		}
	})

func TestTRTLLMIsSaltedOnChatAlone(t *testing.T) {
	for _, unsaltedBaseline := range []bool{false, true} {
		c := serve(t, Options{}, speculatingTRTLLM)
		if unsaltedBaseline {
			c.ContinueFrom(record.Server{Dialect: "trtllm"})
		}
		got, err := c.Probe(t.Context(), 5)
		expect(t, "error", err, nil)
		expect(t, "completions bypass the cache", got.Supports.BypassesCache(record.Completions), false)
		for api, want := range map[record.API]bool{record.Completions: false, record.Chat: !unsaltedBaseline} {
			body, _ := c.Body(probeCall(api, "hello", 1))
			expect(t, "salt on "+string(api), strings.Contains(string(body), "cache_salt"), want)
		}
	}
}
