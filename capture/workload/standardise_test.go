package workload

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// brief spells requests without their ids and phases, one a line.
func brief(requests []record.Request) string {
	var lines []string
	for _, request := range requests {
		request.ID, request.Phase = "", ""
		lines = append(lines, strings.TrimSuffix(strings.TrimPrefix(string(encodeRequest(request)), `{"id":"",`), "}"))
	}
	return strings.Join(lines, "\n")
}

// A reading is a file with the requests that it should give, and a part of its notes. "" wants no note.
type reading struct{ file, want, note string }

func (r reading) check(t *testing.T, source Source) {
	t.Helper()
	set, err := readRequests(strings.NewReader(r.file), source)
	notes := strings.Join(set.Notes, "\n")
	if got := brief(set.Requests); err != nil || got != r.want || !strings.Contains(notes, r.note) ||
		r.note == "" && notes != "" {
		t.Errorf("%.200q:\n got %s, %v, with notes %q\nwant %s, with %q", r.file, got, err, notes, r.want, r.note)
	}
}

func asks(text string) string { return `"messages":[{"role":"user","content":"` + text + `"}]` }

func expects(answer, check string) string {
	return `,"ignore_eos":false,"expected":"` + answer + `","check":"` + check + `"`
}

func TestFilesInThePublicShapes(t *testing.T) {
	const tides, picnic = "Why do tides come twice a day?", "Plan a picnic for six people."
	for _, c := range []reading{
		{"turns.jsonl", asks(tides) + "\n" + asks(picnic), "only the first turn of each conversation is sent"},
		{"question-answer.jsonl", `"prompt":"A shelf holds 7 jars. How many do 3 shelves hold?"` +
			expects("21", "number") + "\n" + `"prompt":"What is half of 18?"` + expects("9", "number"),
			`taken from "question".`},
		{"instruction.jsonl", `"prompt":"Sort these words.\n\npear, fig"`, `from "instruction", "instances.0.input".`},
		{"prompts.jsonl.gz", `"prompt":"` + tides + `"` + "\n" + `"prompt":"` + picnic + `"`, `ignored "task_id"`},
		{"chat-with-answers.jsonl", asks(tides) + "\n" + asks(picnic), "the assistant's last turn was dropped"},
	} {
		c.file = fixtureText(t, c.file)
		c.check(t, Source{})
	}
}

const (
	user      = `{"role":"user","content":"a"}`
	assistant = `{"role":"assistant","content":"b"}`
	again     = `{"role":"user","content":"c"}`
	chatOf3   = `"messages":[` + user + "," + assistant + "," + again + "]"
	lettered  = `"prompt":"q\nA. x\nB. y\nC. z\nAnswer:"`
)

var shapes = map[string]reading{
	"Alpaca": {`[{"instruction":"a","input":"b","output":"c"},{"instruction":"d","input":"","output":"e"}]`,
		`"prompt":"a\n\nb"` + "\n" + `"prompt":"d"`, `taken from "instruction", "input".`},
	"Alpaca with its training text": {`{"instruction":"a","input":"","output":"c","text":"### a ### c"}`,
		`"prompt":"a"`, `ignored "output", "text"`},
	"Alpaca as a table": {",instruction,input\n0,a,b\n1,d,\n", `"prompt":"a\n\nb"` + "\n" + `"prompt":"d"`, `"input".`},
	"Dolly": {`{"context":"b","instruction":"a","response":"c"}`, `"prompt":"a\n\nb"`,
		`"instruction", "context".`},
	"MBPP":      {`{"text":"a","code":"b","test_list":["c"]}`, `"prompt":"a"`, `taken from "text".`},
	"LongBench": {`{"input":"b","context":"a","answers":["c"]}`, `"prompt":"a\n\nb"`, `"context", "input".`},
	"MATH":      {`{"problem":"a","answer":"4"}`, `"prompt":"a"` + expects("4", "number"), `"problem"`},
	"WikiText": {`{"text":""}{"text":"a"}{"text":" \n"}`, `"prompt":"a"`,
		"whose prompt is empty were skipped"},
	"OpenOrca": {`{"system_prompt":"S","question":"a","response":"b"}`,
		`"messages":[{"role":"system","content":"S"},` + user + "]", `taken from "question".`},
	"MMLU": {`{"question":"q","choices":["x","y","z"],"answer":1}`, lettered + expects("B", "choice"), "where 0 is A"},
	"MMLU-Pro": {`{"question":"q","options":["x","y","z"],"answer":"C"}`, lettered + expects("C", "choice"),
		`"question", "options".`},
	"MMLU as a table": {"question,A,B,C,answer\nq,x,y,z,A", lettered + expects("A", "choice"), `"A", "B", "C".`},
	"ARC": {`{"question":"q","choices":{"text":["x","y","z"],"label":["1","2","3"]},"answerKey":"1"}`,
		lettered + expects("A", "choice"), `"choices".`},
	"an answer by its text": {`{"question":"q","choices":["x","y","z"],"answer":"z"}`,
		lettered + expects("C", "choice"), `"choices".`},
	"columns, answered by position": {"question,A,B,C,answer\nq,x,y,z,1\n", lettered + expects("B", "choice"), "0 is A"},
	"columns, answered in lower case and by text": {"question,option_a,option_b,option_c,answer\nq,x,y,z,b\nq,x,y,z,z\n",
		lettered + expects("B", "choice") + "\n" + lettered + expects("C", "choice"), `"option_A"`},
	"columns with gaps": {"question,A,B,C,answer\nq,x,y,,B\nq,x,,z,C\n", `"prompt":"q\nA. x\nB. y\nAnswer:"` +
		expects("B", "choice") + "\n" + `"prompt":"q\nA. x\nB. \nC. z\nAnswer:"` + expects("C", "choice"), `"A"`},
	"choices beside a prompt": {`{"prompt":"q","choices":["x","y","z"],"answer":1}`, lettered + expects("B", "choice"),
		`"prompt", "choices"`},
	"choices that the prompt has": {`{"prompt":"q (A) x (B) y","A":"x","B":"y","answer":"B"}`,
		`"prompt":"q (A) x (B) y"` + expects("B", "choice"), `ignored "A", "B"`},
	"MedQA": {`{"question":"q","options":{"A":"x","B":"y","C":"z"},"answer":"y"}`, lettered + expects("B", "choice"),
		`"options"`},
	"SVAMP": {`{"Body":"b","Question":"q","Answer":7}`, `"prompt":"b\n\nq"` + expects("7", "number"), `"body", "question"`},
	"a letter that is also a choice": {`{"question":"q","choices":["C","D","A"],"answer":"C"}`,
		`"prompt":"q\nA. C\nB. D\nC. A\nAnswer:"`, "is not scored"},
	"a number that is also a choice": {`{"question":"q","choices":[2,4,5],"answer":2}`,
		`"prompt":"q\nA. 2\nB. 4\nC. 5\nAnswer:"`, "is not scored"},
	"an answer in doubt": {`{"question":"q","choices":["1","2"],"answer":"1"}`, `"prompt":"q\nA. 1\nB. 2\nAnswer:"`,
		"either a choice's text or its position"},
	"a position as text": {`{"question":"q","choices":["x","y","z"],"answer":"1"}`, lettered + expects("B", "choice"),
		"where 0 is A"},
	"terms of a sum": {`{"question":"q","a":1,"b":2,"c":3,"answer":6}`, `"prompt":"q"` + expects("6", "number"),
		`ignored "a", "b", "c"`},
	"UltraChat": {`{"prompt":"a","messages":[` + user + "," + assistant + "," + again + "," + assistant + "]}",
		chatOf3, `taken from "messages".`},
	"UltraChat's first form": {`{"id":"7","data":["a","b","c","d"]}`, chatOf3, "taken to alternate"},
	"Arena-Hard":             {`{"turns":[{"content":"a"}]}`, asks("a"), `"turns.0.content".`},
	"turns with answers":     {`{"turns":[` + user + "," + assistant + "," + again + "]}", chatOf3, `"turns".`},
	"turns of the user":      {`{"turns":[` + user + "," + again + "]}", asks("a"), "only the first turn"},
	"LMSYS": {`{"model":"m","conversation":[` + user + "," + assistant + "," + again + "," + assistant + "]}",
		chatOf3, "up to its last human turn"},
	"messages in ShareGPT's spelling": {`{"messages":[{"from":"human","value":"a"}]}`, `"prompt":"a"`, "human turn"},
	"OpenAI evals":                    {`{"input":[` + user + `],"ideal":"b"}`, asks("a"), `taken from "input".`},

	"aiperf single turn": {`{"text":"a","output_length":9}{"texts":["b"]}{"texts":[{"name":"n","contents":["c"]}]}`,
		`"prompt":"a","max_tokens":9` + "\n" + `"prompt":"b"` + "\n" + `"prompt":"c"`, `"output_length" gives`},
	"aiperf multi-turn": {`{"session_id":"s","turns":[{"text":"a","output_length":9},{"text":"b","delay":5}]}`,
		asks("a") + `,"max_tokens":9`, "only the first turn"},
	"aiperf trace with text": {`{"timestamp":5,"text_input":"a","output_length":9}`, `"prompt":"a","max_tokens":9`,
		`ignored "timestamp"`},
	"aiperf inputs.json": {`{"data":[{"session_id":"s","payloads":[{"prompt":"a","max_tokens":9},{"prompt":"b"}]}]}`,
		`"prompt":"a","max_tokens":9`, "only the first turn"},
	"genai-perf inputs.json": {
		`{"data":[{"payload":[{"model":"m","messages":[` + user + `]}]},{"payload":[{"prompt":["b"]}]}]}`,
		asks("a") + `,"model":"m"` + "\n" + `"prompt":"b"`, `each element of "data" is a request`},
	"guidellm":      {"content,output_tokens_count\na,9", `"prompt":"a","max_tokens":9`, `taken from "content".`},
	"vLLM custom":   {`{"prompt":"a","output_tokens":9}`, `"prompt":"a","max_tokens":9`, `"output_tokens" gives`},
	"SGLang custom": {`{"conversations":[{"content":"a"},{"content":"b"}]}`, `"prompt":"a"`, "taken to alternate"},
	"token ids":     {`{"input_ids":[1,2],"output_tokens":9}`, `"prompt":[1,2],"max_tokens":9`, `"input_ids".`},

	"a word that could name a column": {"Once\ntext\nupon", `"prompt":"Once"` + "\n" + `"prompt":"text"` + "\n" +
		`"prompt":"upon"`, ""},
	"letters that begin Parquet": {"PAR1 is a receptor", `"prompt":"PAR1 is a receptor"`, ""},
	"a prompt beside other texts": {`{"prompt":"a","instruction":"b","data":[{"text":"c"}]}`, `"prompt":"a"`,
		`ignored "data", "instruction"`},
}

func TestThePromptIsFoundInTheUsualFields(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) { shape.check(t, Source{}) })
	}
}

func TestANamedFieldIsThePrompt(t *testing.T) {
	for path, c := range map[string]reading{
		"turns.1":   {`{"turns":["a","b"]}`, `"prompt":"b"`, `taken from "turns.1".`},
		"row[0].q":  {`{"rows":[{"row":[{"q":"a"}]}]}`, `"prompt":"a"`, `each element of "rows"`},
		"User Text": {"Survey\nid;User Text;prompt\n1;a;b", `"prompt":"a"`, `ignored "prompt"`},
		"body":      {`{"title":"t","body":"a"}`, `"prompt":"a"`, `ignored "title"`},
		"chosen":    {`{"prompt":"x","chosen":[` + user + "," + assistant + "]}", asks("a"), "last turn was dropped"},
		"prompt":    {`{"prompt":"a","output_tokens":9}`, `"prompt":"a","max_tokens":9`, `"output_tokens" gives`},
		"question":  {`{"question":"q","choices":["x","y"],"answer":1}`, `"prompt":"q"`, `ignored "answer", "choices"`},
	} {
		c.check(t, Source{PromptField: path})
	}
}

func TestATemplateJoinsFields(t *testing.T) {
	for template, c := range map[string]reading{
		`{b.c}\n\\n{a}`:           {`{"a":7,"b":{"c":"{a}"}}`, `"prompt":"{a}\n\\n7"`, `taken from "b.c", "a".`},
		`{"k":{}} \boxed{{a}}{a}`: {`{"a":["x","y"]}`, `"prompt":"{\"k\":{}} \\boxed{a}x\ny"`, `"a".`},
		"Say {prompt}":            {"one\n", `"prompt":"Say one"`, `"prompt".`},
		"{Left}-{right}":          {"left,right\n,b", `"prompt":"-b"`, "{Left} is left empty"},
		"{prefix}|{suffix}":       {`{"prefix":"a","suffix":"b"}`, `"prompt":"a|b"`, `"prefix", "suffix".`},
		"{subject}: {choices}": {`{"subject":"law","choices":["x","y"],"answer":1}`,
			`"prompt":"law: A. x\nB. y"` + expects("B", "choice") + `,"category":"law"`, "where 0 is A"},
		"{q} A. {A} B. {B} C. {C}": {"q,A,B,C,answer\nq,x,y,z,1\n", `"prompt":"q A. x B. y C. z"` + expects("B", "choice"),
			"0 is A"},
		"{q}":          {`{"q":"q","options":["x","y"],"answer":"B"}`, `"prompt":"q"`, "are not scored"},
		"{choices.0}?": {`{"choices":["x","y"],"answer":1}`, `"prompt":"x?"`, `ignored "answer"`},
	} {
		c.check(t, Source{PromptTemplate: template})
	}
}

func TestDoubtIsRefusedWithTheWayOut(t *testing.T) {
	const nested = `{"title":"t","meta":{"ask":"a"},"steps":[{"say":"b"}]}`
	const itsFields = `"title", "meta.ask", "steps.0.say"`
	for _, c := range []struct {
		source     Source
		file, want string
	}{
		{Source{}, nested, "which has " + itsFields + ": name its field with --prompt-field"},
		{Source{PromptField: "ask"}, nested, `--prompt-field is "ask", but the entry has only ` + itsFields},
		{Source{PromptTemplate: "{title}{ask}"}, nested, "names {ask}, which no entry has; the first has " + itsFields},
		{Source{PromptTemplate: "{meta}"}, nested, "{meta}: want text"},
		{Source{PromptTemplate: "{{title}}"}, nested, "names no field"},
		{Source{PromptTemplate: "{title}", PromptField: "title"}, nested, "both given"},
		{Source{PromptField: "ask"}, "id,text\n1,a", `was not found in "id,text"`},
		{Source{}, `{"question":"why?","text":"b"}`, `could be in any of "question", "text"`},
		{Source{}, `{"texts":["a","b"]}`, `"texts" holds several prompts`},
		{Source{}, `{"prompt":"x","messages":[` + user + "]}", "both messages and prompt"},
		{Source{}, `{"data":[{"text":"a"},{"other":"b"}]}`, "line 1: data.1: no prompt was found"},
		{Source{}, `{"body":{"input":"a"}}`, "such as body.input, with --prompt-field"},
		{Source{}, `{"text":"a","output_length":0}`, "output_length: want a whole number"},
		{Source{File: "f.csv"}, "kind,words\ntext,a\nimage,b", `was not found in "kind,words"`},
		{Source{File: "f.parquet"}, "version https://example.com/spec/v1", "not Parquet, despite its name"},
		{Source{}, fixtureText(t, "../traces/lengths-trace.jsonl"), "give it as --trace FILE"},
		{Source{}, fixtureText(t, "../traces/lengths-trace.csv"), "give it as --trace FILE"},
		{Source{}, fixtureText(t, "parquet/trace.parquet"), "row 1: this is a trace"},
		{Source{}, "Timestamp,Request tokens,Response tokens\n1,2,3", "give it as --trace FILE"},
		{Source{}, `{"input_length":5}`, "--prompt-tokens"},
	} {
		_, err := readRequests(strings.NewReader(c.file), c.source)
		wantError(t, err, c.want)
	}
}

func TestAPrefillIsKeptWhereItIsMeant(t *testing.T) {
	const begun = `"messages":[` + user + "," + assistant + "]"
	const continued = `"extra":{"add_generation_prompt":false,"continue_final_message":true}`
	for _, c := range []reading{
		{`{"body":{` + begun + "}}", begun, ""},
		{"{" + begun + `,"prefill":true}`, begun, ""},
		{"{" + begun + "," + continued + "}", begun + "," + continued, ""},
		{"{" + begun + `,"continue_final_message":true,"add_generation_prompt":false}`, begun + "," + continued, ""},
		{`{"messages":[` + assistant + "]}", `"messages":[` + assistant + "]", ""},
	} {
		c.check(t, Source{})
	}
	reading{"{" + begun + "}", begun, ""}.check(t, Source{KeepPrefill: true})

	// A stored capture's requests go through a file when a failure is located.
	stored := []record.Request{{ID: "a", Phase: filePhase, Messages: []byte("[" + user + "," + assistant + "]")}}
	var file bytes.Buffer
	if err := Write(&file, stored); err != nil {
		t.Fatal(err)
	}
	if set, err := readRequests(&file, Source{}); err != nil || !reflect.DeepEqual(set.Requests, stored) {
		t.Errorf("read back %s, %v", brief(set.Requests), err)
	}
}

// Whatever is accepted under a field or template must survive being written and read again without one.
func FuzzNamedPrompt(f *testing.F) {
	f.Add(`{"a":{"b":["x",{"text":"y"}]},"choices":["x"],"answer":0}`, "a.b.1")
	f.Add(`{"data":[{"a":"x","choices":["y","z"],"answer":1}]}`, `{a}\n{choices}{{a}}`)
	f.Add("a,b\nx,\n", "{a}{b}")
	f.Fuzz(func(t *testing.T, file, named string) {
		source := Source{PromptField: named}
		if strings.Contains(named, "{") {
			source = Source{PromptTemplate: named}
		}
		set, err := readRequests(strings.NewReader(file), source)
		if err != nil {
			return
		}
		var written bytes.Buffer
		if err := Write(&written, set.Requests); err != nil {
			t.Fatal(err)
		}
		if again, err := readRequests(&written, Source{}); err != nil || !reflect.DeepEqual(again.Requests, set.Requests) {
			t.Fatalf("wrote %+v, read %+v, %v", set.Requests, again.Requests, err)
		}
	})
}
