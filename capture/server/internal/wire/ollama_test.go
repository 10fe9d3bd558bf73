package wire

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// ollamaEvent is as 0.40.4 sends it. Own is how the alternatives spell the entry's last token.
func ollamaEvent(text, own string) string {
	return data(fmt.Sprintf(`{"choices":[{"delta":{"content":%q},"logprobs":{"content":[{"token":%[1]q,"logprob":-0.5,`+
		`"top_logprobs":[{"token":%q,"logprob":-0.5},{"token":"\ufffd","logprob":-2}]}]}}]}`, text, own))
}

func TestOllamaJoinsTheTokensOfACharacter(t *testing.T) {
	plain, fox := ollamaEvent("a", "a"), ollamaEvent(" 🦊", "\uFFFD")
	for _, test := range []struct{ name, stream, want string }{
		{"joined", plain + fox + plain + ending("length", 5),
			"entries=3 aligned=1 events=[1 0 1] merged tokens=5 length"},
		{"one token", plain + ollamaEvent("é", "é") + ending("length", 2),
			"entries=2 aligned=2 events=[1 1] tokens=2 length"},
		{"a lone part", ollamaEvent("\uFFFD", "\uFFFD") + ending("length", 1),
			"entries=1 aligned=1 events=[1] tokens=1 length"},
		{"more are missing than it has bytes", plain + fox + ending("length", 12),
			"entries=2 aligned=0 events=[1 0] tokens=12 length"},
		{"an error becomes an empty chunk", plain + data(`{"choices":[{"delta":{"content":""},"finish_reason":null}]}`),
			"entries=1 aligned=1 events=[1] error=cut"},
	} {
		expect(t, test.name, outline(parseAs(t, "ollama", testCall(record.Chat, 2), test.stream)), test.want)
	}

	c := newClient(t, Options{URL: "127.0.0.1:1", Dialect: "ollama"})
	rivals := strings.Replace(fox, `-2}`, `-2},{"token":"x","logprob":-3},{"token":"\ufffd","logprob":-4}`, 1)
	r := parse(c, testCall(record.Chat, 4), strings.NewReader(rivals+ending("length", 3)), nil)
	var spellings []string
	for _, id := range append(r.IDs, r.TopIDs...) {
		spellings = append(spellings, string(c.Vocabulary(t.Context())[id]))
	}
	expect(t, "the token and its alternatives", strings.Join(spellings, " "), "\x8a \x8a \xff x \xff\xff")
}

func TestOllamaMayRefuseLogprobsWithTools(t *testing.T) {
	routes := map[string]string{"/v1/models": listing("library"), "/api/version": `{"version":"0.40.4"}`}
	for refusal, want := range map[string]bool{
		"logprobs is not supported with tools + stream": true, "m does not support tools": false, "": false,
	} {
		got := probe(t, Options{}, 2, mock(routes, func(w http.ResponseWriter, body fields) {
			if body["tools"] != nil && !strings.Contains(string(body["tools"]), `"properties":{`) {
				reply(w, http.StatusBadRequest, `{"error":{"message":"properties must be an object"}}`)
				return
			} else if body["tools"] != nil && refusal != "" {
				reply(w, http.StatusBadRequest, `{"error":{"message":"`+refusal+`"}}`)
				return
			}
			emit(w, ollamaEvent("a", "a")+ending("length", 1))
		}))
		expect(t, refusal, got.RefusesLogprobs([]byte(`{"tools": [{"type":"function"}]}`)), want)
		expect(t, "without tools", got.RefusesLogprobs([]byte(`{"tools":[],"response_format":{}}`)), false)
	}
}
