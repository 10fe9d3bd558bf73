package wire

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func byteList(text string) string {
	return strings.ReplaceAll(fmt.Sprintf("%d", []byte(text)), " ", ",")
}

// llamaEvent has an entry that spells shown, for a token that spells own. More is added to the event.
func llamaEvent(id int, shown, own, more string) string {
	return data(fmt.Sprintf(`{"choices":[{"text":"x","logprobs":{"content":[{"id":%d,"token":"","bytes":%s,`+
		`"logprob":-1,`+
		`"top_logprobs":[{"id":%[1]d,"token":"","bytes":%[3]s,"logprob":-1}]}]}}]%s}`, id, byteList(shown),
		byteList(own), more))
}

func TestAlignment(t *testing.T) {
	a, b := llamaEvent(1, "a", "a", ""), llamaEvent(2, "b", "b", "")
	euro := llamaEvent(3, "€", "\xac", "")
	unranked := data(`{"choices":[{"text":"é","logprobs":{"content":[{"id":4,"bytes":[195,169],"logprob":-9,` +
		`"top_logprobs":[]}]}}]}`)
	counted := func(id, count int) string {
		return llamaEvent(id, "a", "a", fmt.Sprintf(`,"timings":{"predicted_n":%d}`, count))
	}
	running := func(count int) string {
		return data(fmt.Sprintf(`{"choices":[{"text":"x"}],"usage":{"completion_tokens":%d}}`, count))
	}
	one, two := tokenEvent(1), tokenEvent(2)
	for _, test := range []struct {
		name, dialect string
		api           record.API
		stream, want  string
	}{
		{"merged", "llamacpp", record.Completions, a + euro + b + ending("length", 5),
			"entries=3 aligned=1 events=[1 0 1] merged tokens=5 length"},
		{"merged with ASCII", "llamacpp", record.Completions, a + llamaEvent(2, "\xe2b", "b", "") + ending("length", 3),
			"entries=2 aligned=1 events=[1 0] merged tokens=3 length"},
		{"held text released", "llamacpp", record.Completions, llamaEvent(1, "", "é", "") +
			llamaEvent(2, "éb", "b", "") + ending("length", 2), "entries=2 aligned=2 events=[1 1] tokens=2 length"},
		{"doubt cleared by usage", "llamacpp", record.Completions, a + unranked + b + ending("length", 3),
			"entries=3 aligned=3 events=[1 1 1] tokens=3 length"},
		{"doubt kept", "llamacpp", record.Completions, a + unranked + b + ending("length", 4),
			"entries=3 aligned=1 events=[1 0 1] tokens=4 length"},
		{"more than a character missing", "llamacpp", record.Completions, a + b + ending("length", 9),
			"entries=2 aligned=0 events=[0 0] tokens=9 length"},
		{"end of sequence not sent", "llamacpp", record.Chat, a + b + ending("stop", 3),
			"entries=2 aligned=2 events=[1 1] tokens=3 stop"},
		{"end of sequence sent, another not", "llamacpp", record.Chat,
			a + llamaEvent(2, "", "", "") + ending("stop", 3), "entries=2 aligned=0 events=[1 1] tokens=3 stop"},
		{"chat drops a token", "llamacpp", record.Chat, counted(1, 1) + counted(2, 3) + counted(3, 4) +
			ending("length", 4), "entries=3 aligned=1 events=[1 2 1] tokens=4 length"},
		{"chat drops the first token", "llamacpp", record.Chat, counted(1, 2) + ending("length", 2),
			"entries=1 aligned=0 events=[2] tokens=2 length"},
		{"chat drops the last tokens", "llamacpp", record.Chat, counted(1, 1) + counted(2, 2) + ending("length", 9),
			"entries=2 aligned=2 events=[1 1] tokens=9 length"},
		{"gap", "vllm", record.Completions, one + textEvent("x") + two + ending("length", 3),
			"entries=2 aligned=1 events=[1 1 1] tokens=3 length"},
		{"late text is no gap", "vllm", record.Completions, one + textEvent("x") + two + ending("length", 2),
			"entries=2 aligned=2 events=[1 0 1] tokens=2 length"},
		{"unexplained count", "vllm", record.Completions, one + two + ending("length", 3),
			"entries=2 aligned=0 events=[0 0] tokens=3 length"},
		{"unexplained count at a stop", "vllm", record.Completions, one + two + ending("stop", 3),
			"entries=2 aligned=0 events=[0 0] tokens=3 stop"},
		{"no usage", "vllm", record.Completions, one + two + finishEvent("length") + done,
			"entries=2 aligned=2 events=[1 1] tokens=2 length"},
		{"no usage and a gap", "vllm", record.Completions, one + textEvent("x") + finishEvent("length"),
			"entries=1 aligned=1 events=[1 0] length"},
		{"no usage and no entries", "openai", record.Completions, textEvent("x") + finishEvent("eos_token"),
			"entries=0 aligned=0 events=[0] stop"},
		{"running counts", "vllm", record.Completions, running(1) + running(4) + running(5) + ending("length", 5),
			"entries=0 aligned=0 events=[1 3 1] tokens=5 length"},
		{"usage below entries", "vllm", record.Completions, one + two + ending("length", 1),
			"entries=2 aligned=0 events=[1 1] error=protocol"},
		{"usage of zero", "openai", record.Completions, textEvent("x") + ending("length", 0),
			"entries=0 aligned=0 events=[0] error=protocol"},
		{"usage above what was asked", "vllm", record.Completions, one + ending("length", 5000),
			"entries=1 aligned=0 events=[1] error=protocol"},
	} {
		expect(t, test.name, outline(parseAs(t, test.dialect, testCall(test.api, 2), test.stream)), test.want)
	}
}

func TestMergeIsSeenLiveAndNotLearnt(t *testing.T) {
	c := newClient(t, Options{URL: "127.0.0.1:1", Dialect: "llamacpp"})
	stream := llamaEvent(1, "a", "a", "") + llamaEvent(3, "€", "\xac", "") + "data: never read"
	r := parse(c, testCall(record.Completions, 1), strings.NewReader(stream),
		func(r *record.Response) bool { return !r.Merged })
	expect(t, "outline", outline(r), "entries=2 aligned=1 events=[1 0] merged ")
	expect(t, "spelling", string(c.Vocabulary(t.Context())[3]), "\xac")
}

func TestLogprobsThatAreNoNumbers(t *testing.T) {
	r := parseAs(t, "vllm", testCall(record.Completions, 2),
		data(`{"ignored":[NaN,-Infinity],"choices":[{"text":"x","logprobs":{`+
			`"tokens":["a","b","c","d","e","f","g"],`+
			`"token_logprobs":[NaN,Infinity,-Infinity,null,-9999.0,-3.4028234663852886e+38,"NaN"],`+
			`"top_logprobs":[{"a":null},null,{},{},{},{},{}]}}]}`)+ending("length", 7))
	expect(t, "values", fmt.Sprint(r.Error, r.Logprobs), "<nil> [NaN +Inf -Inf NaN -Inf -Inf NaN]")
	expect(t, "null", [3]bool{record.IsNull(r.Logprobs[0]), record.IsNull(r.Logprobs[3]),
		record.IsNull(r.TopLogprobs[0])}, [3]bool{false, true, true})

	r = parseAs(t, "tgi", testCall(record.Chat, 2),
		data(`{"choices":[{"logprobs":{"content":[{"token":"a"}]}}]}`)+ending("length", 1))
	expect(t, "a missing logprob is null, not certainty", record.IsNull(r.Logprobs[0]), true)
}

func TestAlternativesAreTheTrueTop(t *testing.T) {
	nan := float32(math.NaN())
	for _, test := range []struct {
		name   string
		chosen int32
		given  []ranked
		want   string
	}{
		{"unsorted", 1, []ranked{{2, -2}, {1, -1}, {3, -3}}, "[1 2 3]"},
		{"chosen beyond k", 9, []ranked{{9, -9}, {1, -1}, {2, -2}, {3, -3}}, "[1 2 3]"},
		{"chosen in place of the kth", 9, []ranked{{9, -9}, {1, -1}, {2, -2}}, "[1 2]"},
		{"chosen within k", 2, []ranked{{2, -2}, {1, -1}, {3, -3}}, "[1 2 3]"},
		{"equal text", -5, []ranked{{-5, -1}, {-6, -2}, {-6, -3}}, "[-5 -6]"},
		{"chosen overwritten", -5, []ranked{{-6, -2}, {-5, -7}}, "[-5 -6]"},
		{"NaN", 1, []ranked{{3, -3}, {2, nan}, {1, -1}}, "[1 3 2]"},
	} {
		var tokens record.Tokens
		appendEntry(&tokens, test.chosen, -1, test.given, 3)
		expect(t, test.name, fmt.Sprint(tokens.TopIDs), test.want)
	}
}

func TestTokenTextStaysDistinct(t *testing.T) {
	for text, want := range map[string]string{
		`a\"\\\/\n\t`: "a\"\\/\n\t", `\u00e9\ud83d\ude00`: "é😀", "\xe2": "\xe2", `\udce2`: "\xed\xb3\xa2", ``: "",
	} {
		r := parseAs(t, "tgi", testCall(record.Chat, 1),
			data(`{"choices":[{"logprobs":{"content":[{"token":"`+text+`","logprob":-1}]}}]}`))
		expect(t, text, r.IDs[0], record.BytesID([]byte(want)))
	}
}

func TestToolCallsAndReasoning(t *testing.T) {
	delta := func(object string) string { return data(`{"choices":[{"delta":` + object + `}]}`) }
	r := parseAs(t, "openai", testCall(record.Chat, 0), delta(`{"reasoning":"hm ","reasoning_content":"hm "}`)+
		delta(`{"content":"so ","tool_calls":[]}`)+
		delta(`{"tool_calls":[{"id":"call_random","function":{"arguments":"","name":"f"}}]}`)+
		delta(`{"tool_calls":[{"function":{"arguments":"{\"x\":1}"}}]}`)+ending("tool_calls", 4))
	expect(t, "text", r.Text, `hm so f{"x":1}`)
	expect(t, "outline", outline(r), "entries=0 aligned=0 events=[1 1 1 1] tokens=4 tool_calls")
}

func FuzzStream(f *testing.F) {
	for _, archive := range []string{llamaRecordings, ollamaRecordings} {
		for name, stream := range recorded(f, archive) {
			if strings.HasSuffix(name, ".sse") && len(stream) < 3000 {
				f.Add(stream, uint8(0))
			}
		}
	}
	f.Add(tokenEvent(1)+textEvent(`\ud83d`)+tokenEvent(2)+ending("length", 3), uint8(1))
	f.Add(llamaEvent(3, "€", "\xac", `,"timings":{"predicted_n":3}`)+"event: error\r\ndata:{\r\n\r\n", uint8(128))
	f.Add(`{"choices":[{"prompt_logprobs":[null,{"2":{"logprob":-1}}]}],`+
		`"meta_info":{"input_token_logprobs":[[null,1,null],[-1,2,"b"]]}}`, uint8(2))
	f.Fuzz(func(t *testing.T, stream string, choice uint8) {
		call := testCall([]record.API{record.Completions, record.Chat}[choice>>7], 5)
		r := parseAs(t, dialects[int(choice)%len(dialects)].name, call, stream)
		alternatives := 0
		for _, count := range r.TopCounts {
			alternatives += int(count)
		}
		if len(r.Logprobs) != len(r.IDs) || len(r.TopCounts) != len(r.IDs) || len(r.TopIDs) != alternatives ||
			len(r.TopLogprobs) != alternatives ||
			len(r.EventTokens) != len(r.ArrivalsUS) || r.Aligned > len(r.IDs) || r.Merged && r.Aligned == len(r.IDs) ||
			r.Error == nil && (r.Finish == "" || r.OutputTokens != nil && *r.OutputTokens < len(r.IDs)) {
			t.Fatalf("at odds with itself: %+v", r)
		}
		for _, d := range []*dialect{vLLM, sgLang} {
			if positions := d.score.parse(&scanner{data: []byte(stream)}, []int32{1, 2}); len(positions) > 2 {
				t.Fatalf("%d positions for 2 tokens", len(positions))
			}
		}
	})
}

func BenchmarkEvent(b *testing.B) {
	first, _, _ := strings.Cut(recorded(b, llamaRecordings)["completions-logprobs-stream.sse"], "\n\n")
	for dialect, event := range map[string]string{"llamacpp": first + "\n\n", "vllm": tokenEvent(7)} {
		b.Run(dialect, func(b *testing.B) {
			const tokens = 256
			stream := strings.Repeat(event, tokens) + ending("length", tokens)
			c, call := newClient(b, Options{URL: "127.0.0.1:1", Dialect: dialect}), testCall(record.Completions, 5)
			call.Request.MaxTokens = tokens
			b.SetBytes(int64(len(stream)))
			b.ReportAllocs()
			for b.Loop() {
				if r := parse(c, call, strings.NewReader(stream), nil); r.Aligned != tokens {
					b.Fatal(outline(r))
				}
			}
		})
	}
}
