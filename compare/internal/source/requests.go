package source

import (
	"crypto/sha256"
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
)

// Request is a member of the workload, with what is derived from its place there.
type Request struct {
	record.Request
	Index int
	// PromptIndex is the same for requests with the same content. They are one prompt, and one sampling unit.
	PromptIndex  int
	SharedPrefix bool // it is sent together with others of its cache group
	Alone        bool // its stage has no other request
}

// Requests is a whole workload.
type Requests struct {
	All     []*Request
	ByID    map[string]*Request
	Prompts []string // by PromptIndex, the id of the prompt's first request
}

// NewRequests indexes a workload.
func NewRequests(stored []record.Request) *Requests {
	type group struct {
		name, phase string
		stage       int
	}
	set := &Requests{ByID: map[string]*Request{}}
	prompts, members := map[[sha256.Size]byte]int{}, map[group]int{}
	for i, r := range stored {
		content := sha256.Sum256(fmt.Appendf(nil, "%q %v %q", r.Prompt, r.PromptIDs, r.Messages))
		if _, seen := prompts[content]; !seen {
			prompts[content] = len(set.Prompts)
			set.Prompts = append(set.Prompts, r.ID)
		}
		set.All = append(set.All, &Request{Request: r, Index: i, PromptIndex: prompts[content]})
		set.ByID[r.ID] = set.All[i]
		if members[group{"", r.Phase, r.Stage}]++; r.CacheGroup != "" && r.ReuseCache {
			members[group{r.CacheGroup, r.Phase, r.Stage}]++
		}
	}
	for _, r := range set.All {
		r.SharedPrefix = r.CacheGroup != "" && members[group{r.CacheGroup, r.Phase, r.Stage}] > 1
		r.Alone = members[group{"", r.Phase, r.Stage}] == 1
	}
	return set
}

// SentIn counts the requests of a pass, and the distinct prompts among them.
func (s *Requests) SentIn(key record.PassKey) (requests, prompts int) {
	distinct := PromptSet{}
	for _, r := range s.All {
		if r.SentIn(key) {
			requests++
			distinct[r.PromptIndex] = true
		}
	}
	return requests, len(distinct)
}

// PromptSet is a set of prompts, by PromptIndex.
type PromptSet map[int]bool

// IDs lists the prompts that keep returns true for, in the workload's order.
func (s *Requests) IDs(keep func(prompt int) bool) []string {
	ids := []string{}
	for prompt, id := range s.Prompts {
		if keep(prompt) {
			ids = append(ids, id)
		}
	}
	return ids
}
