package workload

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/inferpair/inferpair/capture/record"
)

func fixture(name string) string { return filepath.Join("..", "..", "fixtures", "requests", name) }

func fixtureText(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(fixture(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var threePrompts = []record.Request{
	{ID: "tide", Phase: filePhase, Prompt: "Why are there two tides a day, not one?", MaxTokens: 32},
	{ID: "café", Phase: filePhase, Prompt: `The café's sign said "closed; back soon", so`, MaxTokens: 48},
	{ID: "list", Phase: filePhase, Prompt: "Things to pack:\n1. a map\n2.", MaxTokens: 16},
}

var formats = map[string][]record.Request{
	"prompts.jsonl": threePrompts,
	"prompts.csv":   threePrompts,
	"prompts.txt": {
		{ID: "request-1", Phase: filePhase, Prompt: threePrompts[0].Prompt},
		{ID: "request-2", Phase: filePhase, Prompt: threePrompts[1].Prompt},
		{ID: "request-3", Phase: filePhase, Prompt: "[INST] Name a bird. [/INST]"},
	},
	"bodies.json": {
		{ID: "1", Phase: filePhase, PromptIDs: []int32{1, 4521, 263, 11199}, MaxTokens: 256, Model: "stock"},
		{ID: "2", Phase: filePhase, PromptIDs: []int32{1, 4521, 263, 9427}, MaxTokens: 256, Model: "stock"},
	},
	"batch.jsonl": {
		{
			ID: "weather", Phase: filePhase, MaxTokens: 64, Model: "stock",
			Messages: []byte(`[{"role":"user","content":"Is it raining in Bergen?"}]`),
			Extra:    []byte(`{"tools":[{"type":"function","function":{"name":"forecast"}}]}`),
			MayEnd:   true,
		},
		{ID: "story", Phase: filePhase, Prompt: "It began with a wrong number.", Model: "stock"},
	},
	"sharegpt.json": {
		{ID: "a_0", Phase: filePhase, Messages: []byte(`[{"role":"user","content":"How do kites stay up?"},` +
			`{"role":"assistant","content":"The wind pushes on them."},` +
			`{"role":"user","content":"And with no wind?"}]`)},
		{ID: "c_3", Phase: filePhase, Prompt: "Name a knot."},
	},
}

func TestEveryFormatInEveryEncoding(t *testing.T) {
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
			return encoded
		}
	}
	savings := map[string]func(string) string{
		"as it is": func(text string) string { return text },
		"BOM":      func(text string) string { return "\ufeff" + text },
		"CRLF":     strings.NewReplacer("\n", "\r\n").Replace,
		"CR":       strings.NewReplacer("\n", "\r").Replace,
		"blank lines": func(text string) string {
			return "\n \n" + strings.Replace(text, "\n", "\n\n",
				1) + "\n\n"
		},
		"no last newline": strings.TrimSpace,
		"UTF-16LE":        utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":        utf16(unicode.BigEndian, unicode.UseBOM),
	}
	for name, want := range formats {
		for saving, save := range savings {
			file := iotest.OneByteReader(strings.NewReader(save(fixtureText(t, name))))
			set, err := readRequests(file, Source{File: "no-extension"})
			if err != nil || !reflect.DeepEqual(set.Requests, want) {
				t.Errorf("%s, %s: got %+v, %v", name, saving, set.Requests, err)
			}
		}
		for encoding, order := range map[string]unicode.Endianness{"utf-16le": unicode.LittleEndian, "utf-16be": unicode.BigEndian} {
			unmarked := utf16(order, unicode.IgnoreBOM)(fixtureText(t, name))
			set, err := readRequests(strings.NewReader(unmarked), Source{Encoding: encoding})
			if err != nil || !reflect.DeepEqual(set.Requests, want) {
				t.Errorf("%s, %s: got %+v, %v", name, encoding, set.Requests, err)
			}
			_, err = readRequests(strings.NewReader(unmarked), Source{})
			wantError(t, err, "line ", "--encoding")
		}
	}
}

func TestOtherSpellingsOfOneRequest(t *testing.T) {
	for want, contents := range map[string][]string{
		`{"id":"a","phase":"requests","prompt":"One, two","max_tokens":8}`: {
			"id;prompt;max_tokens\na;One, two;8",
			"ID\tPrompt\tMax Tokens\na\tOne, two\t8.0",
			"id | prompt | max-tokens\na | One, two | 8",
			"My prompts,,\nMarch\n,,\nid,prompt,max_tokens,\n,,,\na,\"One, two\",8,\nid,prompt,max_tokens,",
			"sep=;\nid;prompt;max_tokens\na;One, two;8",
			",id,prompt,max_tokens,topic\n0,a, \"One, two\",8,counting",
			"# mine\n{\n  \"ID\": \"a\",\n  \"prompt\": [\"One, two\"],\n  \"max_new_tokens\": \"8\", " +
				"\"messages\": null\n}",
			"```json\n{\"id\": \"a\", \"prompt\": \"One, two\", \"max_tokens\": 8}\n```",
			`[{"id": "a", "max_tokens": 4, "body": {"prompt": "One, two", "max_tokens": 8}},]`,
		},
		`{"id":"request-1","phase":"requests","prompt":"One, two"}`: {
			"prompt\nOne, two", "\"Prompt\"\n\"One, two\"", `["One, two"]`, "  One, two  ",
		},
		`{"id":"request-1","phase":"requests","prompt":[1,2]}`: {
			`[[1, 2]]`, `{"prompt": [[1, 2.0]]}`, `{"prompt_token_ids": [1, 2]}`,
		},
		`{"id":"request-1","phase":"requests","messages":[{"role":"user","content":"é"}],"extra":{"tools":[]}}`: {
			`{"messages": [{"content": "\u00e9", "role": "user"}], "tools": [ ], "source": "web"}`,
			`{"prompt": [{"role": "user", "content": "é"}], "extra": {"tools": [], "stream": false}}`,
		},
	} {
		for _, content := range contents {
			set, err := readRequests(strings.NewReader(content), Source{})
			if err != nil || len(set.Requests) != 1 || string(encodeRequest(set.Requests[0])) != want {
				t.Errorf("%q: got %+v, %v; want %s", content, set.Requests, err, want)
			}
		}
	}
}

func TestRefusalsNameFileLineAndCause(t *testing.T) {
	const good = `{"id": "a", "prompt": "x"}` + "\n"
	for _, c := range []struct{ name, content, want string }{
		{"f", " \n", "the file holds no request"},
		{"f", "[]", "the file holds no request"},
		{"f", good + "\n" + good, `line 3: the id "a" is already used on line 1`},
		{"f", good + `{"prompt": "x"` + "\n" + good,
			"line 2: the request that begins here is not valid JSON (seen on line 3)"},
		{"f", good + `{"prompt": "x` + "\n" + good, "line 2: the request that begins here is not valid JSON"},
		{"f", good + `{'prompt': 'x'}`, "line 2: the request that begins here is not valid JSON"},
		{"f", good + "oops\x1b[2J",
			`line 2: want a request such as {"id": "a", "prompt": "Hello"}, found "oops\x1b[2J"`},
		{"f", "[\n" + good, "line 3: the file ends before the array's closing ]"},
		{"f", "[" + good + "]\n[]", "line 3: more follows"},
		{"f", `{"topic": "x"}`, `line 1: no prompt was found in the entry, which has "topic"`},
		{"f", `{"prompt": "x", "messages": []}`, "line 1: the request has both messages and prompt"},
		{"f", `{"prompt": "x", "prompt": "y"}`, `line 1: the field "prompt" is given twice`},
		{"f", `{"prompt": ""}`, "line 1: prompt: it is empty"},
		{"f", `{"prompt": ["x", "y"]}`, "line 1: prompt: it is a batch"},
		{"f", `{"prompt": [[[1]]]}`, "line 1: prompt: want text or an array of token ids"},
		{"f", `{"prompt": [1, null]}`, "line 1: prompt: token id number 2 is not"},
		{"f", `{"prompt": [2147483648]}`, "line 1: prompt: token id number 1 is not"},
		{"f", `{"messages": [{"content": "x"}]}`, "line 1: messages: message 1 has no role"},
		{"f", `{"conversations": [{"from": "me", "value": "x"}, {"from": "human", "value": "y"}]}`,
			`line 1: conversations: cannot tell who "me" is`},
		{"f", `{"prompt": "x", "max_tokens": 0}`, "line 1: max_tokens: want a whole number from 1"},
		{"f", `{"prompt": "x", "sampling": {"temp": 1}}`, "line 1: sampling: want an object with only"},
		{"f", `{"prompt": "x", "sampling": {"temperature": 1, "seed": -1}}`,
			"line 1: sampling: want a seed of 0 or more"},
		{"f", `{"prompt": "x", "phase": "../up"}`, "line 1: phase: want up to 40"},
		{"f", `{"prompt": "x", "id": "a\u001b"}`, "line 1: id: want one line"},
		{"f", `{"prompt": "x", "extra": {"prompt": "y"}}`, "line 1: extra holds a prompt"},
		{"f", good + `{"prompt": "x", "repeats": "b"}`, `line 2: repeats "b": no request has that id`},
		{"f", good + `{"prompt": "x", "repeats": "a"}`,
			`line 2: repeats "a": that request must be in the same phase and an earlier stage`},
		{"f", good + `{"prompt": "y", "repeats": "a", "stage": 1}`,
			`line 2: repeats "a": that request must have the same prompt`},
		{"f", "My prompts\n" + good, "line 2: this looks like a JSON request"},
		{"f.jsonl", "Hello\n", "line 1: want a request such as"},
		{"f.csv", "Hello there\n", "line 1: this looks like a table, but the prompt's column was not found"},
		{"f", "id,topic\n1,Why?\n", "line 1: this looks like a table, but the prompt's column was not found"},
		{"f", "Title\nid,prompt\na,\"x\ny\"\nb,one, two\n",
			"line 5: the header on line 2 names 2 columns and this row has 3"},
		{"f", "prompt,id\nx,a\nExported today\n", "line 3: the header on line 1 names 2 columns and this row has 1"},
		{"f", "id,prompt\na,\"x\nb,y\n", `line 2: extraneous or missing " in quoted-field`},
		{"f", "id,prompt\na,\n", "line 2: the prompt cell is empty"},
		{"f", "prompt,Prompt\nx,y\n", `line 1: two columns are named "prompt"`},
		{"f", "prompt;max_tokens\nx;1.000\n", "line 2: max_tokens: want a whole number"},
		{"f", "one\nthé\ncaf\xe9 au lait\n", "line 3: the text is not valid UTF-8 here"},
		{"f", "PK\x03\x04\x14\x00", "line 1: the file is not text"},
		{"f", "PAR1\x15\x00", "row 1: the Parquet file is damaged or cut short"},
		{"f", "\x1f\x8b\x08", "line 1: the gzip file is damaged or cut short"},
	} {
		path := writeFile(t, c.name, c.content)
		_, err := Build(Source{File: path}, nil)
		wantError(t, err, path+": "+c.want)
	}
}

func TestNotes(t *testing.T) {
	for _, c := range []struct {
		source    Source
		maxTokens int
		note      string
	}{
		{Source{File: fixture("bodies.json"), MaxTokens: 9}, 256, ""},
		{Source{File: fixture("bodies.json"), MaxTokens: 9, ForceMaxTokens: true}, 9,
			"bodies.json: every request generates 9 tokens"},
		{Source{File: fixture("batch.jsonl")}, 64, `batch.jsonl: overrode "temperature".`},
		{Source{File: fixture("sharegpt.json"), MaxTokens: 9}, 9, "missing or empty were skipped"},
		{Source{File: writeFile(t, "f", `{"prompt": "x", "max_token": 5}`)}, 128, `ignored "max_token"`},
		{Source{File: writeFile(t, "f", `["x", "y", broken`), Count: 1}, 128, "only the first 1 requests"},
	} {
		set := mustBuild(t, c.source, nil)
		notes := strings.Join(set.Notes, "\n")
		if first := set.Requests[0]; first.MaxTokens != c.maxTokens || first.Sampling != nil ||
			!strings.Contains(notes, c.note) || (c.note == "") != (notes == "") {
			t.Errorf("%+v: got %+v with notes %q", c.source, first, notes)
		}
	}
}

func TestMillionTokenPromptIsOrdinary(t *testing.T) {
	set, err := readRequests(strings.NewReader(`{"prompt": [`+strings.Repeat("151000, ", 1<<20)+"7]}"), Source{})
	if err != nil || len(set.Requests[0].PromptIDs) != 1<<20+1 {
		t.Fatal(err)
	}
}

// The decoder is fed in pieces, and an entry may end anywhere in one.
func TestJSONEntriesOfEveryLengthAreKeptApart(t *testing.T) {
	const longest = 2100
	for _, layout := range []string{`{"prompt":"%s"}`, `"%s"`, "{\"prompt\":\n\"%s\"}, # note\n"} {
		var file strings.Builder
		for length := 1; length <= longest; length++ {
			fmt.Fprintf(&file, layout, strings.Repeat("a", length))
		}
		set, err := readRequests(strings.NewReader("["+file.String()+"]"), Source{})
		if err != nil || len(set.Requests) != longest {
			t.Fatalf("%s: got %d requests, %v", layout, len(set.Requests), err)
		}
		for i, request := range set.Requests {
			if len(request.Prompt) != i+1 {
				t.Fatalf("%s: prompt %d has %d bytes", layout, i+1, len(request.Prompt))
			}
		}
		_, err = readRequests(strings.NewReader("["+file.String()+"{}]"), Source{})
		wantError(t, err, fmt.Sprintf("line %d: no prompt", 1+strings.Count(file.String(), "\n")))
	}
}

func TestNestingIsLimitedTo64Levels(t *testing.T) {
	nested := func(levels int) string {
		return `{"prompt":"a","meta":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
	}
	reading{nested(64), `"prompt":"a"`, `ignored "meta"`}.check(t, Source{})
	_, err := readRequests(strings.NewReader(nested(65)), Source{})
	wantError(t, err, "line 1: the request nests over 64 levels deep")
}

// endless repeats a byte and counts what is read.
type endless struct {
	fill byte
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	e.read += copy(p, bytes.Repeat([]byte{e.fill}, len(p)))
	return len(p), nil
}

func TestLimitsStopTheReading(t *testing.T) {
	for _, c := range []struct {
		start  string
		fill   byte
		want   string
		within int
	}{
		{"one\n", 'a', "line 2: the line or request is over 32 MiB", maxEntryBytes},
		{"\n" + `{"prompt": "`, 'a', "line 2: the line or request is over 32 MiB", maxEntryBytes},
		{"id,prompt\na,\"", 'a', "line 2: the line or request is over 32 MiB", maxEntryBytes},
		{"id,prompt\n", ',', "line 2: the row has over 1048576 separators", maxSeparators},
		{`{"prompt": `, '[', "line 1: the request nests over 64 levels deep", 0},
	} {
		rest := &endless{fill: c.fill}
		_, err := readRequests(io.MultiReader(strings.NewReader(c.start), rest), Source{})
		wantError(t, err, c.want)
		if rest.read > c.within+4*headBytes {
			t.Errorf("%q: read %d bytes", c.start, rest.read)
		}
	}

	sparse := writeFile(t, "huge", "")
	if err := os.Truncate(sparse, maxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	_, err := Build(Source{File: sparse}, nil)
	wantError(t, err, "over 1 GiB")
}

// Whatever is accepted must survive being written and read again.
func FuzzRead(f *testing.F) {
	for name := range formats {
		f.Add([]byte(fixtureText(f, name)))
	}
	f.Add([]byte(`{"prompt":"a","id":"a"}` +
		`{"prompt":"a","stage":1,"repeats":"a","cache_group":"g","reuse_cache":true,"from_level":4}`))
	f.Add([]byte(`{"messages":[{"role":"u","tool_calls":[]}],"sampling":{"temperature":1e-9},"extra":{"a":"\ud800"}}`))
	for _, name := range []string{"prompts.jsonl.gz", "excel-windows-1252.csv", "chat-with-answers.jsonl"} {
		f.Add([]byte(fixtureText(f, name)))
	}
	for _, shape := range shapes {
		f.Add([]byte(shape.file))
	}
	f.Add([]byte(zstdOf(f, "One\nTwo\n")))
	f.Add([]byte("\xff\xfep\x00r\x00o\x00m\x00p\x00t\x00\r\x00a\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := readRequests(bytes.NewReader(data), Source{})
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\n") {
				t.Fatalf("the error %q is not plain text", err)
			}
			return
		}
		var file bytes.Buffer
		if err := Write(&file, set.Requests); err != nil {
			t.Fatal(err)
		}
		if again, err := readRequests(&file, Source{}); err != nil || !reflect.DeepEqual(again.Requests, set.Requests) {
			t.Fatalf("wrote %+v, read %+v, %v", set.Requests, again.Requests, err)
		}
	})
}
