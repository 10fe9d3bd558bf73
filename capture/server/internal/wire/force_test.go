package wire

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

func forcing(t *testing.T, dialect string) *Client {
	c := newClient(t, Options{URL: "127.0.0.1:1", ExtraBody: []byte(`{"ignore_eos":true}`)})
	c.Adopt(record.Server{Dialect: dialect, Supports: record.Capabilities{ForcedDecoding: true, TokenIDs: true}})
	return c
}

func TestLlamaCppIsNeverSentWhatAbortsIt(t *testing.T) {
	c, call := forcing(t, "llamacpp"), testCall(record.Completions, 5)
	call.Force, call.FixedLength = []int32{253, 14230}, true
	body, err := c.Body(call)
	if text := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(body)); err != nil ||
		!strings.Contains(text, `"grammar":"root ::= <[253]> <[14230]>"`) ||
		!strings.Contains(text, `"ignore_eos":false`) {
		t.Errorf("got %s, %v", body, err)
	}
	for text, want := range map[string]bool{" the": true, "é": true, "é"[:1]: false, "": false, "<|im_end|>": false} {
		if c.Forceable(text) != want {
			t.Errorf("%q: forceable is %t", text, !want)
		}
	}
}

func TestTraceReplayEventsAreRead(t *testing.T) {
	// The shape is that of vLLM 0.35: the forced token comes first, and is one more if it is not among the best.
	stream := data(`{"output_mode":"tokens","choices":[{"index":0,"finish_reason":"length","token_ids":[7],`+
		`"logprobs":{"content":[{"token_id":7,"logprob":-9,"rank":40,"top_logprobs":[{"token_id":7,"logprob":-9,`+
		`"rank":40},`+
		`{"token_id":3,"logprob":-0.5,"rank":1},{"token_id":4,"logprob":-1.5,"rank":2}]}]}}]}`) + data("[DONE]")
	r := parseAs(t, "vllm", testCall(record.Completions, 2), stream)
	if r.Error != nil || r.Aligned != 1 || r.IDs[0] != 7 || r.Logprobs[0] != -9 ||
		!slices.Equal(r.TopIDs, []int32{3, 4}) {
		t.Errorf("got %+v", r)
	}
}

func TestSGLangEventsMayRepeatOrAddEntries(t *testing.T) {
	event := func(count, finish, chosen, tops string) string {
		return data(`{"text":null,"meta_info":{"prompt_tokens":3,"completion_tokens":` + count + `,"finish_reason":` +
			finish +
			`,"output_token_logprobs":[` + chosen + `],"output_top_logprobs":[` + tops + `]}}`)
	}
	const a, b, c, length = `[-0.1,5,"a"]`, `[-0.2,6,null]`, `[-0.3,7,"c"]`, `{"type":"length","length":3}`
	top := func(items ...string) string { return "[" + strings.Join(items, "],[") + "]" }
	for name, stream := range map[string]string{
		"repeats": event("1", "null", a, top(a)) + event("3", length, a+","+b+","+c, top(a, b, c)),
		"adds":    event("1", "null", a, top(a)) + event("3", length, b+","+c, top(b, c)),
		// The lists are shared with the scheduler, and can be ahead of the count when they are written.
		"runs ahead": event("1", "null", a+","+b, top(a, b)) + event("3", length, a+","+b+","+c, top(a, b, c)),
	} {
		assembler := newClient(t,
			Options{URL: "127.0.0.1:1", Dialect: "sglang"}).newAssembler(testCall(record.Completions,
			1), 0)
		assembler.repeats = true
		failure := assembler.read(t.Context(), strings.NewReader(stream+data("[DONE]")),
			func() time.Duration { return 0 },
			nil)
		if r := assembler.Response; failure != nil || r.Aligned != 3 || !slices.Equal(r.IDs, []int32{5, 6, 7}) ||
			!slices.Equal(r.TopIDs, r.IDs) {
			t.Errorf("%s: got %+v, %v", name, r, failure)
		}
	}
}
