package behaviour

import (
	"fmt"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// narrowSide has a prompt for each letter, which is its answer under that filter. The greedy answer is "a", "b" is at
// a near-tie with it, and "z" is far less likely.
func narrowSide(topK, minP string) *stageSide {
	side := &stageSide{
		Source:  &source.Source{Vocabulary: map[int32]string{1: "a", 2: "b", 3: "z"}},
		answers: map[string]*record.Response{}, seen: map[string]map[string][]*result.WrongAnswer{},
	}
	add := func(id, of string, kind record.TrialKind, text string, sampling *record.Sampling) *record.Response {
		side.answers[id] = &record.Response{Request: id, Text: text, Finish: "length",
			Trial: &record.Trial{Kind: kind, Of: of, Sent: record.Request{Sampling: sampling}}}
		return side.answers[id]
	}
	for i := range topK {
		id := fmt.Sprint(i)
		base := add(id, "", record.TrialBase, "a", nil)
		base.Append(1, -0.7, []int32{1, 2, 3}, []float32{-0.7, -0.8, -5})
		base.Aligned = 1
		add(id+"/"+string(record.TrialPlain), id, record.TrialPlain, "a", nil)
		add(id+"/k", id, record.TrialNarrow, topK[i:i+1], &record.Sampling{Temperature: 2, TopK: 1})
		add(id+"/m", id, record.TrialNarrow, minP[i:i+1], &record.Sampling{Temperature: 2, MinP: 0.9})
	}
	return side
}

func TestAFilterThatStockIgnoresTooIsNotLeftToLuck(t *testing.T) {
	ignored := result.Lean{Kind: result.LeanOther, Stock: 40, Patched: 40, Size: 5, StockAtSize: 40}
	warm, tooFewOthers := ignored, ignored
	warm.Kind, tooFewOthers.Size = result.LeanTemperature, -5
	for name, test := range map[string]struct {
		drawsUnder             string
		lean                   result.Lean
		stockMinP, patchedTopK string
		want                   string // the filters left out, and how many prompts are off on each side
	}{
		"stock had some luck":          {"min_p", result.Lean{}, "zzaab", "aaaaa", "[min_p] 0 0"},
		"stock had all the luck":       {"min_p", ignored, "abbab", "aaaaa", "[min_p] 0 0"},
		"the patch breaks another too": {"min_p", ignored, "zzzzz", "zzzaz", "[min_p] 0 4"},
		"stock ignores another filter": {"top_p", ignored, "abbab", "aaaaa", "[] 0 5"},
		"stock obeys without logprobs": {"min_p", ignored, "aaaaa", "aaaaa", "[] 0 5"},
		"stock has another fault":      {"min_p", warm, "abbab", "aaaaa", "[] 0 5"},
		"stock filters too much":       {"min_p", tooFewOthers, "abbab", "aaaaa", "[] 0 5"},
		"one flip on stock":            {"min_p", result.Lean{}, "zaaaa", "aaaaa", "[] 1 5"},
	} {
		r := &stageReading{stock: narrowSide("aaaaa", test.stockMinP), patched: narrowSide(test.patchedTopK, "zzzzz")}
		r.Sampler = []result.SamplerFit{{Filters: []string{test.drawsUnder}, Leans: []result.Lean{test.lean}}}
		r.checkFilters()
		got := fmt.Sprint(r.IgnoredFilters, len(r.stock.trials(result.StageFilters).Off), len(r.patched.trials(result.StageFilters).Off))
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
