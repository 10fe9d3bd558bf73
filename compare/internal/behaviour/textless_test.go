package behaviour

import (
	"fmt"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

const (
	the int32 = iota
	cat
	dog
	control
	lastByte
	replaced
)

var gappedWords = map[int32]string{
	the: "The", cat: " cat", dog: " dog", control: "<|im_end|>", lastByte: "\xac", replaced: "\uFFFD",
}

func TestEntriesSpellText(t *testing.T) {
	for _, test := range []struct {
		name, text string
		ids        []int32
		want       bool
	}{
		{"no text and no entries", "", nil, true},
		{"a control token with an entry", "The cat", []int32{the, control, cat}, true},
		{"a character of several tokens", "The € cat", []int32{the, lastByte, cat}, true},
		{"the same without bytes", "The 中文 cat€", []int32{the, replaced, cat, replaced}, true},
		{"cut at a stop string", "The c", []int32{the, cat, dog}, true},
		{"a word without an entry", "The dog cat", []int32{the, cat}, false},
		{"a last word without one", "The cat dog", []int32{the, cat}, false},
		{"a whole character without one", "The € cat", []int32{the, cat}, false},
		{"too much for one character", "The € is the currency of some twenty countries", []int32{the, lastByte}, false},
	} {
		response := &record.Response{Text: test.text, Tokens: record.Tokens{IDs: test.ids}}
		if got := entriesSpellText(gappedWords, response); got != test.want {
			t.Errorf("%s: got %t", test.name, got)
		}
	}
}

// gapped is an answer of 8 tokens with a gap after so many entries. Its rival is in a near-tie with each entry.
func gapped(aligned int, rival int32, ids ...int32) *record.Response {
	response := &record.Response{Aligned: aligned, OutputTokens: new(8), Finish: "length"}
	for _, id := range ids {
		response.Append(id, -1, []int32{id, rival, 99}, []float32{-1, -1.5, -9})
		if id != control {
			response.Text += gappedWords[id]
		}
	}
	return response
}

func TestWhenAGapHoldsAPatchBack(t *testing.T) {
	early, lost := gapped(1, dog, the, cat, cat), gapped(1, dog, the, cat, cat)
	lost.Text += " dog"
	for _, test := range []struct {
		name, dialect  string
		stock, patched *record.Response
		followed       bool
		want           string
	}{
		{"the same gap", "sglang", early, early, false, "<nil>"},
		{"the same on a server that leaves none", "vllm", early, early, true, "&{1 1 []}"},
		{"parting after it", "sglang", early, gapped(1, cat, the, cat, dog), true, "<nil>"},
		{"that with nothing to score it", "sglang", early, gapped(1, cat, the, cat, dog), false, "&{1 1 [r]}"},
		{"a flip to a control token", "sglang", gapped(2, control, the, dog), early, true, "<nil>"},
		{"a swallowed word", "sglang", gapped(2, cat, the, dog), early, true, "&{0 1 [r]}"},
		{"a token that stock shows", "sglang", gapped(4, dog, the, control, cat, cat), early, true, "&{0 1 []}"},
		{"lost logprobs", "sglang", early, lost, true, "&{0 1 [r]}"},
	} {
		requests := source.NewRequests([]record.Request{{ID: "r", Prompt: "p", MaxTokens: 8}})
		side := func() *source.Source {
			capture := &record.Manifest{}
			capture.Server.Dialect, capture.Workload.API = test.dialect, record.Chat
			return &source.Source{Manifest: capture, Sent: requests, Vocabulary: gappedWords}
		}
		in, request := Inspect(side(), side(), "", 1, &result.Comparison{Evidence: &result.Evidence{}}), requests.All[0]
		in.followed[request.PromptIndex] = test.followed
		checkLogprobCount(in.stock, in.faults[in.stock], request, test.stock)
		checkLogprobCount(in.patched, in.faults[in.patched], request, test.patched)
		in.checkHiddenText(request, test.stock, test.patched, source.AgreedTokens(test.stock, test.patched))
		if got := fmt.Sprint(in.hiddenLogprobs()); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}
