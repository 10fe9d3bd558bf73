package workload

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestRequestsAsUsersSendThem(t *testing.T) {
	const chat = `"messages":[{"role":"system","content":"S"},{"role":"user","content":"a"}`
	const ends = `"prompt":"a","ignore_eos":false`
	const task = ends + `,"expected":`
	for content, want := range map[string]string{
		`{"prompt":"a","stop":"\n"}`:                                `"prompt":"a","stop":["\n"],"ignore_eos":false`,
		`{"body":{"prompt":"a","stop":["x",""],"ignore_eos":true}}`: `"prompt":"a","stop":["x"],"ignore_eos":true`,
		`{"prompt":"a","stop":[],"ignore_eos":true,"tools":[]}`:     `"prompt":"a","extra":{"tools":[]}`,
		"prompt,ignore_eos\na,FALSE":                                `"prompt":"a","ignore_eos":false`,
		`{"body":{"prompt":"a","grammar":"g","ignore_eos":true}}`:   ends + `,"extra":{"grammar":"g"}`,
		`{"prompt":"a","sampling":{"temperature":1,"top_k":5,"min_p":0.1}}`: `"prompt":"a",` +
			`"sampling":{"temperature":1,"top_p":1,"seed":0,"top_k":5,"min_p":0.1}`,
		`{"system":"S","prompt":"a"}`:                               chat + `]`,
		`{"system":"S","messages":[{"role":"user","content":"a"}]}`: chat + `]`,
		`{"conversations":[{"from":"system","value":"S"},{"from":"human","value":"a"},{"from":"gpt","value":"b"},` +
			`{"from":"human","value":"c"},{"from":"human","value":"d"},{"from":"gpt","value":"e"}]}`: chat +
			`,{"role":"assistant","content":"b"},{"role":"user","content":"c\n\nd"}]`,
		`{"conversations":[{"from":"human","value":"a"},{"from":"gpt","value":"b"}]}`: `"prompt":"a"`,

		`{"question":"a","answer":"7*300\n#### 2,100"}`:           task + `"2100","check":"number"`,
		"prompt,answer,subject\na,(B),law":                        task + `"B","check":"choice","category":"law"`,
		"Sums;\nQuestion;Answer\na;7":                             task + `"7","check":"number"`,
		`{"prompt":"a","expected":{"b": 1}}`:                      task + `"{\"b\":1}","check":"json"`,
		`{"prompt":"a","expected":"Rome"}`:                        task + `"Rome","check":"contains"`,
		`{"prompt":"a","answer":"A whole reply.","category":"c"}`: `"prompt":"a"`,
	} {
		want = `{"id":"request-1","phase":"requests",` + want + "}"
		for _, content := range []string{content, want} {
			set, err := readRequests(strings.NewReader(content), Source{})
			if err != nil || string(encodeRequest(set.Requests[0])) != want {
				t.Errorf("%s: got %v, %v", content, set.Requests, err)
			}
		}
	}
}

func TestWrongTasksAndRoutesAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"prompt":"a","expected":"(","check":"regex"}`:    "RE2",
		`{"prompt":"a","expected":"1,5","check":"number"}`: "plain digits",
		`{"prompt":"a","expected":"2","check":"choice"}`:   "a letter",
		`{"prompt":"a","expected":"x","check":"python"}`:   `no check "python"`,
		`{"prompt":"a","expected":" "}`:                    "empty",
		`{"prompt":"a","stop":7}`:                          "stop: want text",
		`{"question":"a","choices":["x"],"answer":1}`:      "past the last of 1 choices",
		`{"url":"/v1/embeddings","body":{"input":"a"}}`:    "embeddings or reranking",
		`{"url":"/v1/rerank","body":{"query":"a"}}`:        "embeddings or reranking",
	} {
		_, err := readRequests(strings.NewReader(content), Source{})
		wantError(t, err, want)
	}
}

func TestTheTasksSuiteHasRightAnswers(t *testing.T) {
	sum := regexp.MustCompile(`(\d+) (.) (\d+) =$`)
	for _, tokenize := range []Tokenizer{nil, byteTokens} {
		set := mustBuild(t, Source{Suites: []string{"tasks"}, MaxContext: 1024, Seed: 3}, tokenize)
		for _, request := range set.Requests {
			text, expected := request.Prompt, request.Task.Expected
			for _, id := range request.PromptIDs {
				text += string(id)
			}
			var right bool
			switch request.Task.Category {
			case "arithmetic":
				parts := sum.FindStringSubmatch(text)
				a, _ := strconv.Atoi(parts[1])
				b, _ := strconv.Atoi(parts[3])
				right = strconv.Itoa(map[string]int{"+": a + b, "-": a - b, "*": a * b}[parts[2]]) == expected
			case "copying":
				right = strings.HasSuffix(text, "Original: "+expected+"\nCopy:")
			case "retrieval":
				_, asked, _ := strings.Cut(text, "above, the code of")
				right = strings.Count(text, fmt.Sprintf("The code of%s %s.", asked, expected)) == 1
			}
			if !right || len(request.PromptIDs)+request.MaxTokens > 1024 {
				t.Errorf("%s expects %q after %q", request.ID, expected, text)
			}
		}
	}
}
