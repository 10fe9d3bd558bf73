package wire

import (
	"net/http"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestSGLangsLimits(t *testing.T) {
	for _, test := range []struct {
		name, info      string
		context, prompt int
	}{
		{"nothing stated", `{}`, 4096, 0},
		{"1.0.1", `{"max_req_len":4096,"max_req_input_len":4090,"max_total_num_tokens":9000,"page_size":64}`, 4096,
			4090},
		{"a small cache", `{"max_req_len":1000,"max_req_input_len":994,"max_total_num_tokens":1000}`, 1000, 994},
		{"in pages", `{"max_req_len":1024,"max_req_input_len":1018,"max_total_num_tokens":1024,"page_size":64}`, 896,
			1018},
		{"speculation", `{"max_req_len":4096,"max_req_input_len":4082,"speculative_algorithm":"EAGLE"}`, 4088, 4082},
		{"0.5.5", `{"max_req_input_len":4090,"speculative_algorithm":null}`, 4096, 4089},
		{
			"0.5.5 with speculation",
			`{"max_req_input_len":4090,"speculative_algorithm":"EAGLE","speculative_num_draft_tokens":8}`, 4088, 4089,
		},
	} {
		routes := map[string]string{"/v1/models": listing("sglang"), "/server_info": test.info}
		got := probe(t, Options{}, 0, mock(routes, generateText))
		expect(t, test.name, [2]int{got.ContextLimit, got.PromptLimit}, [2]int{test.context, test.prompt})
	}
}

func TestARefusalInsideAStreamKeepsItsStatus(t *testing.T) {
	r := parseAs(t, "sglang", testCall(record.Completions, 0), data(`{"error":{"message":"Input length (9 tokens) `+
		`exceeds the maximum allowed length (8 tokens). Use a shorter input","code":400}}`)+done)
	expectFailure(t, r.Error, record.FailureContext, "maximum allowed length")
	expect(t, "status", r.Error.Status, http.StatusBadRequest)
}
