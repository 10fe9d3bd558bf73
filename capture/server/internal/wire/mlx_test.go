package wire

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// mlxLM answers as 0.32.2 does. Its alternatives come in no order, and the first stands in for the chosen token.
var mlxLM = mock(map[string]string{"/v1/models": listing("")}, func(w http.ResponseWriter, body fields) {
	entry := `{"id":9,"logprob":-3}`
	if body["top_logprobs"] != nil {
		entry = `{"id":9,"logprob":-3,` +
			`"top_logprobs":[{"id":9,"logprob":-3},{"id":8,"logprob":-1},{"id":7,"logprob":-1}]}`
	}
	switch {
	case body["num_draft_tokens"] != nil:
		reply(w, http.StatusBadRequest, `{"error": "num_draft_tokens must be at least 0"}`)
	case body["logprobs"] != nil && body.text("logprobs") != "true":
		reply(w, http.StatusBadRequest, `{"error": "logprobs must be of type bool"}`)
	case body["stream"] != nil:
		generateText(w, body)
	default:
		reply(w, http.StatusOK, `{"choices":[{"text":"x","finish_reason":"length","logprobs":{"content":[`+entry+
			`]}}],"usage":{"prompt_tokens":6,"completion_tokens":1}}`)
	}
})

func TestMLXGivesItsLogprobsAndBatches(t *testing.T) {
	c := serve(t, Options{}, mlxLM)
	got, err := c.Probe(t.Context(), 3)
	expect(t, "probe", fmt.Sprintln(err, got.Dialect, got.Supports.CompletionsLogprobs, got.Supports.ChatLogprobs),
		"<nil> mlx 3 3\n")
	greedy, drawn := testCall(record.Completions, 3), testCall(record.Completions, 3)
	drawn.Request.Sampling = &record.Sampling{Temperature: 1}
	for want, call := range map[string]Call{"[7] [-1] [7 8 9] false": greedy, "[9] [-3] [] true": drawn} {
		body, _ := c.Body(call)
		r, _ := c.Stream(t.Context(), call, nil)
		slices.Sort(r.TopIDs)
		expect(t, "tokens, and whether it was seeded",
			fmt.Sprint(r.IDs, r.Logprobs, r.TopIDs, strings.Contains(string(body), "seed")), want)
	}

	c.ContinueFrom(record.Server{Dialect: "openai"})
	got, _ = c.Probe(t.Context(), 3)
	expect(t, "beside a capture that was not batched", got.Dialect, "openai")
}
