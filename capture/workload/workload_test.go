package workload

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

const testBOS = 256

// byteTokens is the worst case for lengths: one token a byte.
func byteTokens(text string) ([]int32, error) {
	ids := []int32{testBOS}
	for _, b := range []byte(text) {
		ids = append(ids, int32(b))
	}
	return ids, nil
}

// wordTokens gives fewer tokens than the first guess at a text's length expects.
func wordTokens(text string) ([]int32, error) {
	ids := []int32{testBOS}
	for word := range strings.FieldsSeq(text) {
		ids = append(ids, -record.BytesID([]byte(word)))
	}
	return ids, nil
}

func mustBuild(t *testing.T, source Source, tokenize Tokenizer) Set {
	t.Helper()
	set, err := Build(source, tokenize)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestWrittenSuites(t *testing.T) {
	for name, want := range map[string]int{"default": 32, "prose": 24, "code": 24, "chat-sampled": 24} {
		set := mustBuild(t, Source{Suites: []string{name}}, nil)
		distinct := map[string]bool{}
		for _, request := range set.Requests {
			distinct[request.Prompt+string(request.Messages)] = true
			chat := name == "chat-sampled"
			if request.Phase != name || request.MaxTokens != 128 || (request.Sampling != nil) != chat ||
				(request.Prompt == "") != chat {
				t.Errorf("%s: unexpected request %+v", name, request)
			}
		}
		if len(set.Requests) != want || len(distinct) != want {
			t.Errorf("%s has %d requests, %d distinct; want %d", name, len(set.Requests), len(distinct), want)
		}
	}
}

func TestEmptySourceIsTheDefaultSuite(t *testing.T) {
	set := mustBuild(t, Source{}, nil)
	var lengths []int
	for _, request := range set.Requests {
		lengths = append(lengths, len(request.Prompt))
	}
	if !slices.Equal(set.Phases, []string{"default"}) || slices.Min(lengths) > 30 || slices.Max(lengths) < 850 {
		t.Errorf("phases %v, prompt lengths %v", set.Phases, lengths)
	}
}

func TestPhasesKeepTheirOrderAndCount(t *testing.T) {
	set := mustBuild(t, Source{Suites: []string{"code", "prose"}, PromptTokens: []int{9}, File: fixture("prompts.txt"),
		Count: 2}, nil)
	var ids []string
	for _, request := range set.Requests {
		ids = append(ids, request.ID)
	}
	wantIDs := []string{"code-01", "code-02", "prose-01", "prose-02", "synthetic-01-9", "synthetic-02-9", "request-1",
		"request-2"}
	if !slices.Equal(ids, wantIDs) || !slices.Equal(set.Phases, []string{"code", "prose", "synthetic", "requests"}) {
		t.Errorf("got %v in phases %v", ids, set.Phases)
	}
}

func TestSyntheticLengthsAreExact(t *testing.T) {
	lengths := []int{1, 17, 1000}
	for _, tokenize := range []Tokenizer{byteTokens, wordTokens} {
		set := mustBuild(t, Source{PromptTokens: lengths}, tokenize)
		if len(set.Requests) != 32 || set.Notes != nil {
			t.Fatalf("got %d requests, notes %q", len(set.Requests), set.Notes)
		}
		for i, request := range set.Requests {
			if len(request.PromptIDs) != lengths[i%3] || request.PromptIDs[0] != testBOS || request.Prompt != "" {
				t.Errorf("%s has %d tokens", request.ID, len(request.PromptIDs))
			}
		}
	}
}

func TestFillerDoesNotRepeatItself(t *testing.T) {
	set := mustBuild(t, Source{PromptTokens: []int{30000}, Count: 1}, nil)
	text := set.Requests[0].Prompt
	words := strings.Fields(text)
	const window = 8
	seen := map[string]bool{}
	for i := range len(words) - window {
		seen[strings.Join(words[i:i+window], " ")] = true
	}
	if len(seen) < (len(words)-window)*99/100 || strings.ContainsAny(text, "<>|") || len(set.Notes) != 1 {
		t.Errorf("%d of %d runs of %d words are distinct; notes %q", len(seen), len(words)-window, window, set.Notes)
	}
}

func TestBadSources(t *testing.T) {
	refused := errors.New("refused")
	for want, c := range map[string]struct {
		Source
		Tokenizer
	}{
		`no suite "prosa": choose from default, prose`: {Source: Source{Suites: []string{"prosa"}}},
		"named twice":            {Source: Source{Suites: []string{"code", "code"}}},
		"-1 requests":            {Source: Source{Count: -1}},
		"-1 tokens a request":    {Source: Source{MaxTokens: -1}},
		"prompt of 0 tokens":     {Source: Source{PromptTokens: []int{0}}},
		"cannot cover 2":         {Source: Source{PromptTokens: []int{4, 8}, Count: 1}},
		"over the limit":         {Source: Source{PromptTokens: []int{1 << 20}, Count: 1000}},
		"needs a context of 128": {Source: Source{Suites: []string{"thorough"}, MaxContext: 100}},
		"no such file":           {Source: Source{File: fixture("absent")}},
		"is a folder":            {Source: Source{File: fixture("")}},
		"refused": {Source{Suites: []string{"thorough"}},
			func(string) ([]int32, error) { return nil, refused }},
		"may cut long texts": {Source{PromptTokens: []int{9}},
			func(string) ([]int32, error) { return []int32{1}, nil }},
	} {
		_, err := Build(c.Source, c.Tokenizer)
		wantError(t, err, want)
	}
}

func TestFileMayNotClashWithASuite(t *testing.T) {
	for content, want := range map[string]string{
		`{"id": "code-01", "prompt": "a"}`: `the id "code-01"`,
		`{"phase": "code", "prompt": "a"}`: `the phase "code"`,
	} {
		_, err := Build(Source{Suites: []string{"code"}, File: writeFile(t, "mine.jsonl", content)}, nil)
		wantError(t, err, "mine.jsonl", want)
	}
}

func everything(seed int64) Source {
	source := Source{PromptTokens: []int{40}, File: fixture("batch.jsonl"), MaxContext: 512, Seed: seed}
	for _, suite := range Suites() {
		source.Suites = append(source.Suites, suite.Name)
	}
	return source
}

func TestWrittenRequestsAreReadBackUnchanged(t *testing.T) {
	for _, tokenize := range []Tokenizer{nil, byteTokens} {
		set := mustBuild(t, everything(-7), tokenize)
		var file bytes.Buffer
		if err := Write(&file, set.Requests); err != nil {
			t.Fatal(err)
		}
		again := mustBuild(t, Source{File: writeFile(t, "all", file.String()), MaxTokens: 5}, nil)
		if !reflect.DeepEqual(again, Set{Requests: set.Requests, Phases: set.Phases}) {
			t.Errorf("the requests changed; notes %q", again.Notes)
		}
	}
}

// Stored baselines stop comparing when this value changes.
func TestFingerprintIsStable(t *testing.T) {
	const want = "d1b3ddaae3479da18bf4de6042bb48508c4b12cd9261118fa1f9601d8113f2c9"
	released := everything(1)
	released.Suites = slices.DeleteFunc(released.Suites, func(name string) bool { return name == "tasks" })
	requests := mustBuild(t, released, byteTokens).Requests
	// The first release sent a request with tools at a fixed length, and its baselines replay it so.
	requests[slices.IndexFunc(requests, func(r record.Request) bool { return r.ID == "weather" })].MayEnd = false
	for i := range requests {
		requests[i].Model = "" // as a capture does with a name that is no adapter's
	}
	if got := Fingerprint(requests, record.Workload{API: record.Chat, TopLogprobs: 10}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFingerprintCoversEveryField(t *testing.T) {
	seen := map[string]bool{Fingerprint([]record.Request{{}}, record.Workload{}): true}
	differs := func(name string, request record.Request, settings record.Workload) {
		fingerprint := Fingerprint([]record.Request{request}, settings)
		if seen[fingerprint] {
			t.Errorf("%s does not change the fingerprint", name)
		}
		seen[fingerprint] = true
	}
	for i := range reflect.TypeFor[record.Request]().NumField() {
		var request record.Request
		switch field := reflect.ValueOf(&request).Elem().Field(i); field.Kind() {
		case reflect.String:
			field.SetString("a")
		case reflect.Int:
			field.SetInt(1)
		case reflect.Float64:
			field.SetFloat(1)
		case reflect.Bool:
			field.SetBool(true)
		case reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		default:
			field.Set(reflect.New(field.Type().Elem()))
		}
		differs(reflect.TypeFor[record.Request]().Field(i).Name, request, record.Workload{})
	}
	for _, sampling := range []record.Sampling{{Temperature: 1}, {TopP: 1}, {Seed: 1}} {
		differs("sampling", record.Request{Sampling: &sampling}, record.Workload{})
	}
	for _, settings := range []record.Workload{{API: record.Chat}, {TopLogprobs: 1}, {Seed: 1}, {FixedLength: true}} {
		differs("a setting", record.Request{}, settings)
	}
}

func TestFingerprintIgnoresSpelling(t *testing.T) {
	of := func(messages string) string {
		return Fingerprint([]record.Request{{Messages: []byte(messages)}}, record.Workload{})
	}
	if of(`[{"content":"a < é"}]`) != of(`[ {"content": "a \u003c \u00e9"} ]`) || of(`["a b"]`) == of(`["ab"]`) {
		t.Error("the fingerprint must follow the meaning of JSON, not its spelling")
	}
}
