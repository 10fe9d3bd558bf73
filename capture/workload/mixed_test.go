package workload

import (
	"fmt"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func reaches() (all []Reach) {
	for _, level := range []int{1, 2, 4, 12, 64, 256} {
		for _, context := range []int{64, 230, 920, 3686, 29490, 117963} {
			for cache := range 3 {
				for _, slowness := range []int{1, 8} {
					all = append(all, Reach{Level: level, Context: context, Room: context, Steps: MostSteps / slowness,
						Prefill: MostPrefill / slowness, Caches: cache > 0, Shares: cache > 1})
				}
			}
		}
	}
	return append(all, Reach{Level: 4, Context: 4000, Room: 1000, Steps: MostSteps, Prefill: MostPrefill, Caches: true})
}

func TestTheMixedPhaseKeepsToItsServer(t *testing.T) {
	for _, reach := range reaches() {
		mix := reach.Fit()
		set, err := Mixed(Source{Seed: 1}, reach.Level, mix, byteTokens)
		if err != nil {
			t.Fatal(err)
		}
		alone, batched := Longest(mix, reach.Level)
		if alone > reach.Context || batched > reach.Room || mix.Steps < 1 {
			t.Fatalf("%+v gives %+v, which needs %d and %d", reach, mix, alone, batched)
		}
		stages, computed := map[int]int{}, 0
		for _, request := range set.Requests {
			stages[request.Stage]++
		}
		slotsFilled := map[string]int{}
		for _, request := range set.Requests {
			if size := len(request.PromptIDs) + request.MaxTokens; size > alone || stages[request.Stage] > 1 && size > batched || request.MaxTokens < 1 {
				t.Fatalf("%+v: %s has %d tokens", reach, request.ID, size)
			}
			key := fmt.Sprint(request.CacheGroup, request.Stage)
			slotsFilled[key]++
			if !request.ReuseCache || !reach.Caches || !reach.Shares && slotsFilled[key] > 1 && slotsFilled[key] <= reach.Level {
				computed += len(request.PromptIDs)
			}
		}
		if fillers := 2 * reach.Level * longestTail; computed > reach.Prefill*8/5+fillers {
			t.Errorf("%+v computes %d prompt tokens", reach, computed)
		}
	}
}

func TestTheMixedPhaseHasEveryPair(t *testing.T) {
	const level, context = 256, 117963 // nine tenths of 128 Ki
	reach := Reach{Level: level, Context: context, Room: context, Steps: MostSteps, Prefill: MostPrefill, Caches: true, Shares: true}
	set, _ := Mixed(Source{Seed: 1}, level, reach.Fit(), byteTokens)
	lengths, deepCached, longTogether, cached := map[int]bool{}, 0, map[int]int{}, 0
	shortest, longest := MostSteps, 0
	for _, request := range set.Requests {
		prompt := len(request.PromptIDs)
		if lengths[prompt] = true; request.ReuseCache {
			cached = max(cached, prompt)
		}
		if prompt > 4096 {
			longTogether[request.Stage]++
		}
		if request.Stage == record.DeepStage {
			shortest, longest = min(shortest, request.MaxTokens), max(longest, request.MaxTokens)
			if request.ReuseCache && prompt > 1000 {
				deepCached++
			}
		}
	}
	for length := 1; length <= 256; length++ {
		if !lengths[length] {
			t.Errorf("no prompt has %d tokens", length)
		}
	}
	full := 0
	for _, count := range longTogether {
		full = max(full, count)
	}
	if shortest < 128 || longest != MostSteps || deepCached != level/4 || full != level || cached < 1<<16-1 {
		t.Errorf("answers of %d to %d tokens, %d of them after a long prefix; %d long prompts at once; %d cached", shortest, longest, deepCached, full, cached)
	}
}

func TestThoroughAsksForMoreThanTheCacheHolds(t *testing.T) {
	reach := Reach{Level: 256, Context: 29490, Room: 29490, CacheTokens: 400_000, Steps: MostSteps, Prefill: MostPrefill, Caches: true, Shares: true}
	if mix := reach.Fit(); mix.ColdPrompts*(mix.ColdPrompt-longestTail) <= reach.CacheTokens {
		t.Errorf("%+v", mix)
	}
}

func TestWithoutACacheTheFullBatchGetsTheLongPrompts(t *testing.T) {
	mix := Reach{Level: 32, Context: 3686, Room: 3686, Steps: MostSteps, Prefill: MostPrefill}.Fit()
	if mix.BatchPrefix != 0 || mix.ColdPrompts < 32 || mix.ColdPrompt < 800 {
		t.Errorf("got %+v", mix)
	}
}
