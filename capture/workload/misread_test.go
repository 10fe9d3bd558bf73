package workload

import (
	"fmt"
	"strings"
	"testing"
)

// offers spells the end of a request that has one function.
func offers(definition string) string {
	return `,"ignore_eos":false,"extra":{"tools":[{"type":"function","function":` + definition + `}]}`
}

func TestFieldsThatShapeARequestAreUsed(t *testing.T) {
	kettle := asks("Warm the kettle to 80 degrees.") + offers(`{"name":"kettle.heat","description":"Heat the kettle.",`+
		`"parameters":{"type":"object","properties":{"celsius":{"type":"number","description":"Target temperature."}},`+
		`"required":["celsius"]}}`)
	ferry := asks("When do boats leave the north pier?") + offers(`{"name":"ferry_times",`+
		`"description":"List ferry departures.","parameters":{"type":"object","properties":{"pier":{"type":"string",`+
		`"description":"Name of the pier."}},"required":["pier"]}}`)
	sum := func(question, answer string) string {
		return `"prompt":"Question: ` + question + `\nAnswer:","stop":["Question:"]` + expects(answer, "number")
	}
	sums := sum("A shelf has 4 jars and gets 7 more. How many jars?", "11") + "\n" +
		sum("A pond has 9 newts and 6 arrive. How many newts?", "15")
	for _, c := range []reading{
		{"function-calls.json", kettle + "\n" + ferry, `taken from "question.0".`},
		{"function-calls-turns.json", kettle, "only the first turn"},
		{"eval-samples.jsonl", sums, `only those of "strict-match"`},
		{"output-length.jsonl", `"prompt":"The ferry left at","max_tokens":7`, `"output_length" gives`},
		{"seed-with-point.jsonl", `"prompt":"The kettle began to whistle and","max_tokens":32,` +
			`"sampling":{"temperature":0.7,"top_p":1,"seed":3}`, ""},
		{"brace-first.txt", `"prompt":"{name} opened the gate and"` + "\n" + `"prompt":"The tide was out when"`, ""},
	} {
		c.file = fixtureText(t, c.file)
		c.check(t, Source{})
	}
	reading{fixtureText(t, "eval-samples.jsonl"), sums, `"target" gives`}.
		check(t, Source{PromptField: "arguments.gen_args_0.arg_0"})

	const function = `{"name":"f","parameters":{}}`
	for _, c := range []reading{
		{`{"prompt":"a","functions":[` + function + "]}", asks("a") + offers(function), ""},
		{`{"conversations":[{"from":"human","value":"a"}],"max_tokens":9,"tools":` + string(quote(function)) + "}",
			asks("a") + `,"max_tokens":9` + offers(function), "human turn"},
		{`{"doc_id":0,"arguments":[["a",{"max_gen_toks":9}]],"resps":[]}`, `"prompt":"a","max_tokens":9`, "gives"},
		{`{"input":"a","target":"(B)"}`, `"prompt":"a"` + expects("B", "choice"), `"target" gives`},
		{`{"max_tokens":9,"name":"n","prompts":["a",{"prompt":"b","max_tokens":3}]}`,
			`"prompt":"a","max_tokens":9` + "\n" + `"prompt":"b","max_tokens":3`, `ignored "name"`},
		{`{"prompt":"a","sampling":{"temperature":1,"top_k":5.0,"seed":9007199254740993}}`,
			`"prompt":"a","sampling":{"temperature":1,"top_p":1,"seed":9007199254740993,"top_k":5}`, ""},
		{"[1, 2] is sorted", `"prompt":"[1, 2] is sorted"`, ""},
		{"{{user}}", `"prompt":"{{user}}"`, ""},
		{"| prompt | topic |\n|---|--:|\n| a | 1 |", `"prompt":"a"`, `ignored "topic"`},
	} {
		c.check(t, Source{})
	}
}

func TestLabelsAndCopiesAreHarmless(t *testing.T) {
	const two = `"prompt":"a"` + "\n" + `"prompt":"b"`
	for _, c := range []reading{
		{`{"prompt":"a","source":"scan.png","split":"test","image_id":7,"image":"","images":[],"function":"sort",` +
			`"context":"finance","grammar":4,"parameters":"7B"}`, `"prompt":"a"`, "ignored"},
		{`{"prompt":"Read: a b","context":"a b","input":""}`, `"prompt":"Read: a b"`, `ignored "context", "input"`},
		{fixtureText(t, "model-per-row.jsonl"), `"prompt":"List the tables of the shop.","model":"sql-adapter"` + "\n" +
			`"prompt":"Greet a new customer.","model":"chat-adapter"`, ""},
		{`{"prompt":"a","model":"m","response":"x"}{"prompt":"b","model":"n","response":"y"}`, two, `ignored "model"`},
		{`{"model":"m","conversation":[` + user + `],"tools":""}{"model":"n","conversations":["b"]}`, two, `"model"`},
		{`{"text":"a","target":1}`, `"prompt":"a"`, `ignored "target"`},
		{`{"prompt":"a","answer":"1,2"}{"prompt":"b","answer":"\\pi"}`, two, `ignored "answer"`},
		{"prompt,answer\na,1.250", `"prompt":"a"` + expects("1.250", "number"), ""},
		{"prompt;answer\na;3.5", `"prompt":"a"` + expects("3.5", "number"), ""},
		{"prompt;answer;check\na;3,5;contains", `"prompt":"a"` + expects("3,5", "contains"), ""},
		{"Not found\nb", `"prompt":"Not found"` + "\n" + `"prompt":"b"`, ""},
	} {
		c.check(t, Source{})
	}
	reading{`{"prompt":"a","context":"b c"}`, `"prompt":"a"`, `ignored "context"`}.
		check(t, Source{PromptField: "prompt"})
}

func TestFieldsThatCannotBeUsedAreRefusedByName(t *testing.T) {
	fixed := func(name string) string { return fixtureText(t, name) }
	const said = `"conversations":[{"from":"human","value":"a"}]`
	for _, c := range [][2]string{
		{fixed("sums-semicolons.csv"), `("1.250" on line 2, "3,5" on line 3)`},
		{fixed("question-input-answer.jsonl"), `could be in any of "input", "question"`},
		{fixed("question-image.jsonl"), "cannot open the image door.png"},

		{"prompt,answer\na,1.25E+03", `"1.25E+03" on line 2`},
		{"prompt;answer\na;1,250", `"1,250" on line 2`},
		{`{"prompt":"a","answer":"1.250"}{"prompt":"b","answer":"2 000"}`, `"2 000" on line 1`},
		{`{"prompt":"a","num_images":2}`, `"num_images"`},
		{`{"prompt":"a","systemPrompt":"Be brief."}`, `"systemPrompt"`},
		{`{"prompt":"a","maxTokens":5}`, `"maxTokens"`},
		{`{"prompt":"a","stop_tokens":["x"]}`, `"stop_tokens"`},
		{`{"prompt":"a","instruction":"Put it in French."}`, `"instruction"`},
		{`{"question":"Which?","opa":"one","opb":"two"}`, `"opa"`},
		{`{"prompt":"a","lora_path":"sql"}`, `"lora_path"`},
		{"{" + said + `,"image":"a.png"}`, "image a.png"},
		{`{"turns":[{"text":"a","audios":["a.wav"]}]}`, `"audios"`},
		{"question,Image 1,answer\na,a.png,7", "image a.png"},
		{`{"image":"a.png","questions":["a"]}`, "image a.png"},
		{`{"question":"a","context":{"sentences":["b"]},"answer":"7"}`, `"context"`},
		{`{"question":"a","article":"b c","options":["x","y"],"answer":"A"}`, `"article"`},
		{`{"instruction":"a","history":[["b","c"]]}`, `"history"`},
		{`{"prompt":"a","input":"b"}`, `"input"`},
		{`{"prompt":"a","choices":["x","y"],"expected":"A"}`, `"choices"`},
		{`{"inputs":"a","parameters":{"max_new_tokens":9}}`, `"parameters"`},
		{`{"text":"a","sampling_params":{"max_new_tokens":9}}`, `"sampling_params"`},
		{`{"prompt":"a","tools":["search"]}`, "tools: want an array of functions"},
		{`{"doc_id":0,"arguments":[["a"," b"]],"resps":[]}`, "arguments: want"},
		{`{"doc_id":0,"arguments":[["a",{},{"visual":["b"]}]],"resps":[]}`, "image b"},
		{`{"prompt":"a","sampling":{"temperature":1,"seed":3.5}}`, "sampling: seed: want a whole number"},
		{`{"prompt":"a","sampling":{"temperature":"NaN"}}`, "sampling: temperature: want a number"},
		{`{prompt: "a"}`, "not valid JSON"},
		{"Sums\n" + `{"question": "a"}`, "line 2: this looks like a JSON request"},
		{fixed("../results/llama-bench/run-1.md"), "line 2: this is a Markdown table"},
	} {
		_, err := readRequests(strings.NewReader(c[0]), Source{})
		wantError(t, err, c[1])
	}
	_, err := readRequests(strings.NewReader(fixed("question-image.jsonl")), Source{PromptField: "question"})
	wantError(t, err, "image door.png")
}

func TestAFileThatStandsInForDataIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n": "git lfs pull",
		"../.git/annex/objects/Xx/MD5E-s9--00.txt":                            "git annex get",
		"outs:\n- md5: 00\n  path: prompts.txt\n":                             "dvc pull",
		"\n<!DOCTYPE html>\n<title>Sign in</title>\nprompt\n":                 "a web page",
		"404: Not Found":                         "a web server's message",
		"Entry not found\n":                      "a web server's message",
		"Found. Redirecting to /cache/data.json": "a web server's message",
		`{\rtf1\ansi Once}`:                      "an RTF or PDF document",
	} {
		for _, name := range []string{"f", "f.txt", "f.csv", "f.jsonl", "f.parquet"} {
			_, err := readRequests(strings.NewReader(content), Source{File: name})
			wantError(t, err, want)
		}
		_, err := Traffic{Trace: traceFile(t, content)}.Prepare(Source{})(Set{}, nil)
		wantError(t, err, want)
	}
}

func TestATraceIsReplayedInItsUnitOrRefused(t *testing.T) {
	bailian := fixtureText(t, "../traces/trace-seconds.jsonl")
	unmarked := strings.ReplaceAll(bailian, "parent_chat_id", "parent")
	twelve := func(header string, first, step float64) string {
		for i := range 12 {
			header += fmt.Sprintf("\n%.1f,20,2", first+float64(i)*step)
		}
		return header
	}
	const inMS, inS = "timestamp,input_length,output_length", "timestamp,request tokens,response tokens"
	for text, want := range map[string]string{
		bailian: "8.276s",
		strings.ReplaceAll(unmarked, "timestamp", "timestamp_s"):  "8.276s",
		strings.ReplaceAll(unmarked, "timestamp", "timestamp_ms"): "8ms",
		twelve(inMS, 0.5, 100):   "1.1s",
		twelve(inMS, 0, 0):       "0s",
		twelve(inMS, 1.7e12, 10): "110ms",
		twelve(inS, 1.7e9, 0.5):  "5.5s",
	} {
		set := replayed(t, Traffic{Trace: traceFile(t, text)}, Source{}, byteTokens)
		if !strings.Contains(set.Notes[0], "12 requests over "+want+",") {
			t.Errorf("%.90q: got %q, want %s", text, set.Notes, want)
		}
	}
	const asksForTheUnit = `rename it to "timestamp_s" or "timestamp_ms"`
	for text, want := range map[string]string{
		unmarked:                     asksForTheUnit,
		twelve(inMS, 0, 1):           asksForTheUnit,
		twelve(inMS, 1.7e9, 60):      asksForTheUnit,
		twelve(inS, 1.7e12, 500):     asksForTheUnit,
		inS + ",NumImages\n0,20,2,1": `"numimages"`,
	} {
		_, err := Traffic{Trace: traceFile(t, text)}.Prepare(Source{})(Set{}, nil)
		wantError(t, err, want)
	}
}
