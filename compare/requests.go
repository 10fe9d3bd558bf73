package compare

import (
	"crypto/sha256"
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
)

// request is a member of the workload, with what is derived from its place there.
type request struct {
	record.Request
	index        int
	prompt       int  // requests with the same content are one prompt, and one sampling unit
	sharedPrefix bool // it is sent together with others of its cache group
}

type requestSet struct {
	all     []*request
	byID    map[string]*request
	prompts []string // the first request id of each prompt
}

func readRequests(capture *record.Capture) (*requestSet, error) {
	stored, err := capture.ReadRequests()
	if err != nil {
		return nil, err
	}
	type group struct {
		name, phase string
		stage       int
	}
	set := &requestSet{byID: map[string]*request{}}
	prompts, members := map[[sha256.Size]byte]int{}, map[group]int{}
	for i, r := range stored {
		content := sha256.Sum256(fmt.Appendf(nil, "%q %v %q", r.Prompt, r.PromptIDs, r.Messages))
		if _, seen := prompts[content]; !seen {
			prompts[content] = len(set.prompts)
			set.prompts = append(set.prompts, r.ID)
		}
		set.all = append(set.all, &request{Request: r, index: i, prompt: prompts[content]})
		set.byID[r.ID] = set.all[i]
		if r.CacheGroup != "" && r.ReuseCache {
			members[group{r.CacheGroup, r.Phase, r.Stage}]++
		}
	}
	for _, r := range set.all {
		r.sharedPrefix = members[group{r.CacheGroup, r.Phase, r.Stage}] > 1
	}
	return set, nil
}

// sentIn counts the requests of a pass.
func (s *requestSet) sentIn(key record.PassKey) (count int) {
	for _, r := range s.all {
		if r.SentIn(key) {
			count++
		}
	}
	return count
}

// promptSet is a set of prompts, by request.prompt.
type promptSet map[int]bool

// ids lists the prompts that keep returns true for, in the workload's order.
func (s *requestSet) ids(keep func(prompt int) bool) []string {
	ids := []string{}
	for prompt, id := range s.prompts {
		if keep(prompt) {
			ids = append(ids, id)
		}
	}
	return ids
}
