package workload

import (
	"cmp"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	defaultContext = 4096
	leastContext   = 128
	largestContext = 1 << 21

	// A band is the prompt lengths from one power of two to the next.
	promptsPerBand = 8 // the fewest with which the verdict counts a band as covered
	fullBands      = 3
	// From costlyBand up only the highest band is filled, which halves the prefill work of a pass.
	costlyBand  = 8192
	lowestPower = 16

	warmPairs    = 10
	sharedGroups = 2
	sharedSize   = 6
	cachedTokens = 1024 // longest prefix meant to be cached
)

// A cold prompt shares no prefix with an earlier one. A primer puts a prefix into the server's cache, for a warm
// request to reuse. Primers have a stage of their own, so that long cold prompts do not push them out of the cache.
const (
	coldStage = iota
	primerStage
	reuseStage
	canaryStage
)

// thorough makes requests that can set off each known trigger of kernel bugs.
func thorough(source Source, tokenize Tokenizer) (Set, error) {
	context := thoroughContext(source)
	if context < leastContext {
		return Set{}, fmt.Errorf("the thorough suite needs a context of %d tokens and has %d: raise the limit or "+
			"choose another suite", leastContext, context)
	}
	output := min(source.MaxTokens, context/4)
	// Some servers stop a token or two before their limit, and text may be wrapped in a chat template.
	longest := context - output - 2
	if tokenize == nil {
		longest -= min(64, context/4)
	}

	plan := newPlan("thorough", source, thoroughStream, tokenize)
	plan.output = output
	canary := plan.author.write(min(45, longest))
	plan.add(canary, "canary", record.Request{Stage: coldStage})
	lengths := plan.coldLengths(longest)
	for i, length := range lengths {
		plan.add(plan.author.write(length), fmt.Sprintf("cold-%02d-%d", i+1, length), record.Request{Stage: coldStage})
	}
	prefix := min(cachedTokens, longest/2)
	plan.addWarmPairs(prefix)
	plan.addSharedGroups(prefix)
	plan.add(canary, "canary-again", record.Request{Stage: canaryStage, Repeats: plan.requests[0].ID})

	set := Set{Requests: firstOf(plan.requests, source.Count), Levels: []int{1, 3, 8},
		Notes: plan.author.notes("thorough")}
	if len(set.Requests) < len(plan.requests) {
		set.Notes = append(set.Notes, fmt.Sprintf("Only %d of the thorough suite's %d requests are sent, so it "+
			"does not test all that it is meant to.",
			len(set.Requests), len(plan.requests)))
	}
	if output < source.MaxTokens {
		set.Notes = append(set.Notes, fmt.Sprintf("The thorough suite generates %d tokens a request, not %d, to "+
			"leave room for prompts in a context of %d.",
			output, source.MaxTokens, context))
	}
	if longest > 2*costlyBand {
		set.Notes = append(set.Notes, fmt.Sprintf("The thorough suite sends %d prompts of over %d tokens in every "+
			"run; a lower context limit makes it faster.",
			promptsPerBand, highestBand(longest)-1))
	}
	return set, plan.author.err
}

func thoroughContext(source Source) int {
	return min(cmp.Or(source.MaxContext, defaultContext), largestContext)
}

type thoroughPlan struct {
	phase    string
	author   *author
	random   *rand.Rand
	output   int
	requests []record.Request
}

func newPlan(phase string, source Source, stream uint64, tokenize Tokenizer) thoroughPlan {
	return thoroughPlan{
		phase: phase, author: newAuthor(source.Seed, stream, tokenize),
		random: rand.New(rand.NewPCG(uint64(source.Seed), stream)),
	}
}

func (p *thoroughPlan) add(prompt passage, name string, request record.Request) {
	request.ID, request.Phase, request.MaxTokens = p.phase+"-"+name, p.phase, p.output
	request.Prompt, request.PromptIDs = prompt.text, prompt.ids
	p.requests = append(p.requests, request)
}

// between draws from low to high, both included.
func (p *thoroughPlan) between(low, high int) int {
	return low + p.random.IntN(high-low+1)
}

// highestBand is the start of the last band [2^k, 2^(k+1)) that has room for a set of prompts.
func highestBand(longest int) int {
	return 1 << (bits.Len(uint(longest-promptsPerBand)) - 1)
}

// coldLengths fills the highest context bands, and touches every lower power of two, where tiles,
// pages and prefill chunks end.
func (p *thoroughPlan) coldLengths(longest int) []int {
	var lengths, sparse []int
	highest, filled := highestBand(longest), 0
	for band := highest; band >= lowestPower; band /= 2 {
		if filled == fullBands || (band >= costlyBand && band != highest) {
			sparse = append(sparse, band)
			continue
		}
		filled++
		// The prompt of band-1 tokens tests the edge. It starts in the band below, so it is not one of this band's.
		lengths = append(lengths, band-1, band, band+1)
		drawn := promptsPerBand - 2
		if band == highest {
			lengths = append(lengths, min(longest, 2*band-1))
			drawn--
		}
		for range drawn {
			lengths = append(lengths, p.between(band+2, min(band+min(band/2, cachedTokens), longest)))
		}
	}
	if longest > slices.Max(lengths) {
		lengths = append(lengths, longest)
	}
	for i := 0; len(sparse) > 0 && i < max(len(sparse), min(promptsPerBand, 3*len(sparse))); i++ {
		power, round := i%len(sparse), i/len(sparse)
		lengths = append(lengths, sparse[power]+1-(power+round)%3)
	}
	slices.Sort(lengths)
	return lengths
}

// addWarmPairs adds cold primers, and then requests that extend them and so can hit the prefix cache.
func (p *thoroughPlan) addWarmPairs(prefix int) {
	var primers []passage
	for i := range warmPairs {
		primers = append(primers, p.author.write(p.between(prefix/2, prefix)))
		p.add(primers[i], fmt.Sprintf("primer-%02d", i+1), record.Request{Stage: primerStage, CacheGroup: warmGroup(i)})
	}
	for i, primer := range primers {
		p.add(p.withTail(primer, prefix), fmt.Sprintf("warm-%02d", i+1),
			record.Request{Stage: reuseStage, CacheGroup: warmGroup(i), ReuseCache: true})
	}
}

func warmGroup(i int) string { return fmt.Sprintf("warm-%02d", i+1) }

// addSharedGroups adds requests that are in flight together and have a long prefix in common.
func (p *thoroughPlan) addSharedGroups(prefix int) {
	for g := range sharedGroups {
		group := fmt.Sprintf("shared-%c", 'a'+g)
		common := p.author.write(p.between(prefix*3/4, prefix))
		for i := range sharedSize {
			p.add(p.withTail(common, prefix), fmt.Sprintf("%s%d", group, i+1),
				record.Request{Stage: reuseStage, CacheGroup: group, ReuseCache: true})
		}
	}
}

func (p *thoroughPlan) withTail(start passage, prefix int) passage {
	return p.author.extend(start, p.between(6, min(48, prefix/2)))
}
