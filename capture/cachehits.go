package capture

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// Every run sends the same prompts, so a prefix cache that cannot be bypassed spares the server its prefill. Both
// sides then hit it alike, and no comparison of them shows that. These notes do.
const (
	mayHitCache = "the server's prefix cache cannot be bypassed, so repeated prompts may have been served from it"
	didHitCache = "the server took repeated prompts from its prefix cache, so their prefill was not timed and their " +
		"first-token times are too short; turn that cache off, or name the server's kind with --dialect"
)

// hitCacheUnasked reports whether most of a prompt that should be new came from the cache. A smaller share may be only
// the chat template, which all prompts have in common.
func hitCacheUnasked(request *record.Request, response *record.Response) bool {
	cached, prompt := response.CachedTokens, response.PromptTokens
	return !request.ReuseCache && request.CacheGroup == "" && cached != nil && prompt != nil && *cached > *prompt/2
}

// reportCacheHits replaces the suspicion with the fact.
func (s *Side) reportCacheHits() {
	s.writer.Notes = slices.DeleteFunc(s.writer.Notes, func(note string) bool { return note == mayHitCache })
	s.writer.AddNotes(didHitCache)
	s.session.warn("%s: %s", s.Label(), didHitCache)
}
