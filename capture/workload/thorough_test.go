package workload

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func thoroughSet(t *testing.T, context int, tokenize Tokenizer) Set {
	t.Helper()
	return mustBuild(t, Source{Suites: []string{"thorough"}, MaxContext: context, Seed: int64(context)}, tokenize)
}

func TestThoroughFillsTheHighestBands(t *testing.T) {
	for context, bands := range map[int][]int{
		128:    {64, 32, 16},
		512:    {256, 128, 64},
		1160:   {512, 256, 128}, // room for only a few prompts past 1024
		4096:   {2048, 1024, 512},
		5000:   {4096, 2048, 1024},
		32768:  {16384, 4096, 2048},
		131072: {65536, 4096, 2048},
	} {
		set := thoroughSet(t, context, wordTokens)
		perBand, lengths, total := map[int]int{}, []int{}, 0
		for _, request := range set.Requests {
			length := len(request.PromptIDs)
			total += length
			if length+request.MaxTokens >= context {
				t.Errorf("context %d: %s has %d + %d tokens", context, request.ID, length, request.MaxTokens)
			}
			if strings.Contains(request.ID, "cold") {
				perBand[1<<(bits.Len(uint(length))-1)]++
				lengths = append(lengths, length)
			}
		}
		for _, band := range bands {
			if perBand[band] < 8 || !slices.Contains(lengths, band-1) || !slices.Contains(lengths, band) ||
				!slices.Contains(lengths, band+1) {
				t.Errorf("context %d: band %d is not covered by %v", context, band, lengths)
			}
		}
		for power := 16; power < bands[0]; power *= 2 {
			if !slices.ContainsFunc(lengths, func(n int) bool { return power-1 <= n && n <= power+1 }) {
				t.Errorf("context %d: no length is next to %d in %v", context, power, lengths)
			}
		}
		if slices.Max(lengths)+set.Requests[0].MaxTokens != context-2 {
			t.Errorf("context %d: the longest prompt has only %d tokens", context, slices.Max(lengths))
		}
		if n := len(set.Requests); n < 60 || n > 72 || (context >= 32768 && total > 9*context) {
			t.Errorf("context %d: %d requests of %d tokens in all", context, n, total)
		}
	}
}

func TestThoroughFitsEveryContext(t *testing.T) {
	for context := leastContext; context < 300; context++ {
		for _, request := range thoroughSet(t, context, byteTokens).Requests {
			if len(request.PromptIDs)+request.MaxTokens >= context {
				t.Fatalf("context %d: %s does not fit", context, request.ID)
			}
		}
		thoroughSet(t, context, nil)
	}
}

func TestThoroughExercisesTheCache(t *testing.T) {
	for _, tokenize := range []Tokenizer{nil, byteTokens} {
		set := thoroughSet(t, 2048, tokenize)
		content := func(r record.Request) string { return r.Prompt + strings.Trim(fmt.Sprint(r.PromptIDs), "[]") }
		groups, stages, distinct := map[string][]record.Request{}, map[int]int{}, map[string]bool{}
		for _, request := range set.Requests {
			groups[request.CacheGroup] = append(groups[request.CacheGroup], request)
			stages[request.Stage]++
			distinct[content(request)] = true
		}
		warm, shared := 0, 0
		for name, group := range groups {
			for _, later := range group[1:] {
				switch first := group[0]; {
				case name == "" && !later.ReuseCache:
				case later.ReuseCache && !first.ReuseCache && later.Stage > first.Stage &&
					strings.HasPrefix(content(later), content(first)):
					warm++
				case later.ReuseCache && first.ReuseCache && later.Stage == first.Stage &&
					content(later)[:2000] == content(first)[:2000]:
					shared++
				default:
					t.Errorf("%s does not belong with %s", later.ID, first.ID)
				}
			}
		}
		first, last := set.Requests[0], set.Requests[len(set.Requests)-1]
		if last.Repeats != first.ID || content(last) != content(first) || len(distinct) != len(set.Requests)-1 {
			t.Errorf("%d distinct prompts in %d; the last repeats %q", len(distinct), len(set.Requests), last.Repeats)
		}
		if warm != 10 || shared != 10 || min(stages[0], stages[1], stages[2]) < 8 || stages[3] != 1 ||
			!slices.Equal(set.Levels, []int{1, 3, 8}) {
			t.Errorf("%d warm, %d sharing a first request's prefix, stages %v, levels %v", warm, shared, stages,
				set.Levels)
		}
	}
}

func TestThoroughSaysWhatItLeavesOut(t *testing.T) {
	set := mustBuild(t, Source{Suites: []string{"thorough"}, MaxContext: 256, Count: 5}, byteTokens)
	if notes := strings.Join(set.Notes, "\n"); len(set.Requests) != 5 || !strings.Contains(notes, "Only 5 of") ||
		!strings.Contains(notes, "64 tokens a request, not 128") {
		t.Errorf("%d requests, notes %q", len(set.Requests), notes)
	}
}
