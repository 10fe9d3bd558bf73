package capture

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
)

// More prompts must be like the user's own, or they would thin out a fault that only those meet. So they are grown
// from them: a prompt, the start of stock's answer, and a token that stock nearly chose. From there the answer takes
// another course, in the same kind of text and at the same length of context.

const (
	leastForkProbability = 0.01
	forksAtOnePosition   = 2
)

// branching lays out the branches of one inquiry in one cell.
type branching struct {
	answers map[string]*record.Response // stock's first, by request, of those that can be resumed
	words   map[int32]string
	taken   map[string]bool // the forks of all inquiries
	made    []record.Branch
	reach   []int // for each of them, the tokens that were wanted of it
}

func forkKey(parent string, tokens []int32) string { return fmt.Sprint(tokens, parent) }

// serve adds the branches that a doubt still lacks, taking its requests in turn, until there are so many in all.
func (b *branching) serve(doubt record.Doubt, requests map[string]*record.Request, most int) {
	lacking := doubt.Prompts
	for i, branch := range b.made {
		if wanted, like := doubt.Like[branch.Parent]; like && b.reach[i] >= wanted {
			lacking--
		}
	}
	parents := slices.Sorted(maps.Keys(doubt.Like))
	for len(parents) > 0 && lacking > 0 && len(b.made) < most {
		// Prompts that have fewest branches go first, so that all are used before any is used twice.
		slices.SortStableFunc(parents, func(x, y string) int { return cmp.Compare(b.count(x), b.count(y)) })
		parent := requests[parents[0]]
		tokens := b.fork(parent)
		if tokens == nil {
			parents = parents[1:]
			continue
		}
		b.taken[forkKey(parent.ID, tokens)], lacking = true, lacking-1
		b.reach = append(b.reach, doubt.Like[parent.ID])
		b.made = append(b.made, record.Branch{
			Parent: parent.ID, Level: doubt.Level, Tokens: tokens,
			MaxTokens: min(doubt.Like[parent.ID], parent.MaxTokens-len(tokens)),
		})
	}
}

func (b *branching) count(parent string) (branches int) {
	for _, branch := range b.made {
		if branch.Parent == parent {
			branches++
		}
	}
	return branches
}

// fork is the earliest start of an answer that ends in a likely token which stock did not choose, and that no branch
// has yet. It is nil if the first half of the answer has none.
func (b *branching) fork(parent *record.Request) []int32 {
	answer := b.answers[parent.ID]
	if answer == nil {
		return nil
	}
	offset := 0
	for i := range min(answer.Aligned, parent.MaxTokens/2) {
		forks, end := 0, offset+int(answer.TopCounts[i])
		for j := offset; j < end && forks < forksAtOnePosition; j++ {
			id := answer.TopIDs[j]
			text, spelled := b.words[id] // a server that names tokens by id may never have spelled it
			likely := math.Exp(float64(answer.TopLogprobs[j])) >= leastForkProbability
			if id == answer.IDs[i] || !likely || spelled && record.IsSpecialToken(text) || !utf8.ValidString(text) {
				continue
			}
			forks++
			if tokens := append(slices.Clone(answer.IDs[:i]), id); !b.taken[forkKey(parent.ID, tokens)] {
				return tokens
			}
		}
		offset = end
	}
	return nil
}
