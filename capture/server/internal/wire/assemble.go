package wire

import (
	"bytes"
	"cmp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	// overshoot is how far past max_tokens a server may go. One that accepts a whole speculative draft can do that.
	overshoot = 32
	// maxTokenBytes is far above the longest token of any vocabulary.
	maxTokenBytes = 1 << 10
	// reservedTokens bounds the room made for a response before its tokens come.
	reservedTokens = 512
)

// assembler builds a Response from events, and keeps track of which entries are consecutive single tokens.
type assembler struct {
	record.Response
	client    *Client
	api       record.API
	top       int
	maxTokens int
	promptIDs int  // how many were sent; 0 for a text or a chat
	repeats   bool // an event may begin with the entries of the earlier ones
	whole     bool // the answer is not streamed
	// choices and choice are the call's.
	choices, choice int

	parts    divider
	text     []byte
	scratch  []byte
	ranked   []ranked
	usage    int  // the server's latest count of output tokens, or absent
	counted  int  // that count at the previous token event, or absent if it had none
	verified int  // entries at the last moment when that count equalled them
	broken   bool // Aligned has stopped growing, at a gap or at an entry that may be several tokens
	endShown bool // the last entry spells nothing, as end-of-sequence does
}

// ranked is an alternative as it is stored.
type ranked struct {
	id      int32
	logprob float32
}

// add takes in one event, which arrived at the given time after sending.
func (a *assembler) add(e *event, at time.Duration) *record.Failure {
	a.takeCounts(e)
	if a.repeats && len(e.chosen) >= e.outputTokens {
		seen := min(len(a.IDs), len(e.chosen))
		e.chosen, e.tops = slices.Delete(e.chosen, 0, seen), slices.Delete(e.tops, 0, min(seen, len(e.tops)))
	}
	if len(e.finish) > 0 {
		a.Finish = finishReason(e.finish, a.client)
	}
	if len(e.text) == 0 && len(e.chosen) == 0 && len(e.calls) == 0 {
		return nil
	}
	if limit := a.maxTokens + overshoot; len(a.IDs)+len(e.chosen) > limit || len(a.ArrivalsUS) >= 4*limit ||
		len(a.text)+len(e.text) > limit*maxTokenBytes {
		return a.client.failure(record.FailureProtocol, "the server kept generating past the %d tokens asked for",
			a.maxTokens)
	}
	if a.ArrivalsUS == nil {
		a.reserve(len(e.chosen) > 0)
	}
	if !a.parts.add(e, a.text, len(a.ArrivalsUS), a.maxTokens+overshoot) {
		return a.client.failure(record.FailureProtocol, "the server sent more tool calls than tokens")
	}
	a.text = append(a.text, e.text...)
	before, tokens := len(a.IDs), len(e.chosen)
	if tokens == 0 {
		a.broken = true
	} else if !a.addEntries(e) {
		tokens = 0
	}
	if counted, skips := a.checkRunningCount(e, before); skips {
		tokens = counted
	}
	a.ArrivalsUS = append(a.ArrivalsUS, at.Microseconds())
	a.EventTokens = append(a.EventTokens, int32(tokens))
	return nil
}

// checkRunningCount compares the number of entries with the server's own count of tokens so far, if the event has one.
// The argument before is the number of entries that preceded the event. If the server has counted more tokens than
// there are entries, the result is how many tokens the event stands for.
func (a *assembler) checkRunningCount(e *event, before int) (tokens int, skips bool) {
	count, previous := e.outputTokens, a.counted
	if count <= 0 { // Ollama sends zeros until the end
		count = absent
	}
	switch a.counted = count; {
	case count == len(a.IDs):
		if a.verified = count; !a.Merged {
			a.Aligned, a.broken = count, false
		}
	case count > len(a.IDs) && previous != absent:
		a.Aligned, a.broken = min(a.Aligned, before), true
		a.Merged = a.Merged && (a.Aligned < before || len(e.chosen) == 1)
		return max(0, count-previous), true
	}
	return 0, false
}

func (a *assembler) takeCounts(e *event) {
	if e.reasoningTokens > 0 {
		a.parts.counted = e.reasoningTokens
	}
	if e.draft.Tokens > 0 {
		a.Draft = new(e.draft)
	}
	if e.outputTokens != absent {
		a.usage = e.outputTokens
	}
	if e.promptTokens > 0 && (a.PromptTokens == nil || *a.PromptTokens != e.promptTokens) {
		a.PromptTokens = new(e.promptTokens)
	}
	if e.cachedTokens != absent && (a.CachedTokens == nil || *a.CachedTokens != e.cachedTokens) {
		a.CachedTokens = new(e.cachedTokens)
	}
}

func finishReason(reason escaped, c *Client) string {
	switch string(reason) {
	case "length":
		return "length"
	case "stop", "eos_token", "stop_sequence": // the last two are TGI's
		return "stop"
	}
	return c.quote(string(reason))
}

func (a *assembler) reserve(entries bool) {
	n := min(a.maxTokens, reservedTokens)
	a.ArrivalsUS, a.EventTokens, a.text = make([]int64, 0, n), make([]int32, 0, n), make([]byte, 0, 4*n)
	if entries {
		alternatives := n * min(a.top, commonTopLimit)
		a.Tokens = record.Tokens{
			IDs: make([]int32, 0, n), Logprobs: make([]float32, 0, n), TopCounts: make([]int32, 0, n),
			TopIDs: make([]int32, 0, alternatives), TopLogprobs: make([]float32, 0, alternatives),
		}
	}
}

// addEntries stores an event's logprobs and reports whether each entry is surely one token.
func (a *assembler) addEntries(e *event) (allSingle bool) {
	words := a.client.vocabulary
	words.mutex.Lock()
	defer words.mutex.Unlock()
	allSingle = true
	for i := range e.chosen {
		chosen := &e.chosen[i]
		a.ranked = a.ranked[:0]
		if len(e.tops) > 0 {
			for j := e.tops[i].from; j < e.tops[i].to; j++ {
				alternative := &e.alternatives[j]
				if a.client.dialect.misnames && alternative.outranks(chosen) {
					*chosen = *alternative
				}
				a.ranked = append(a.ranked, ranked{words.learn(alternative), alternative.logprob})
			}
		}
		if a.client.server.Logprobs == record.LogprobsRestored {
			restoreLogprobs(&chosen.logprob, a.ranked)
		}
		single, merged, id := true, false, chosen.id
		if a.client.dialect.mergesTokens && id != absent && chosen.spelled() {
			a.scratch = chosen.appendBytes(a.scratch[:0])
			single, merged = classify(a.scratch, words.spellings[id])
		} else if last := a.lastPart(chosen); last != nil {
			single, merged, id = false, true, last.id
		} else {
			id = words.learn(chosen)
			if a.client.dialect.hidesEnd {
				a.scratch = chosen.appendBytes(a.scratch[:0])
			}
		}
		words.mark(id, generated)
		a.endShown = len(a.scratch) == 0
		appendEntry(&a.Tokens, id, chosen.logprob, a.ranked, a.top)
		allSingle = allSingle && single
		switch {
		case a.broken:
		case single:
			a.Aligned++
		default:
			a.broken, a.Merged = true, merged
		}
	}
	return allSingle
}

// lastPart is nil unless an entry without an id joins several tokens. Its alternatives are then those of the last, and
// all parts of characters among them are spelled U+FFFD. The chosen one is named by the end of the entry's text, as
// llama.cpp would spell it, and the others by their rank. The caller holds the vocabulary's mutex.
func (a *assembler) lastPart(chosen *token) *ranked {
	if !a.client.dialect.joinsTexts {
		return nil
	}
	a.scratch = chosen.appendBytes(a.scratch[:0])
	words, from := a.client.vocabulary, len(a.scratch)-1
	for from > 0 && utf8.RuneStart(a.scratch[from]) {
		from--
	}
	isPart := func(r ranked) bool { return bytes.HasPrefix(words.spellings[r.id], []byte("\uFFFD")) }
	at := slices.IndexFunc(a.ranked, func(r ranked) bool { return r.logprob == chosen.logprob })
	if from <= 0 || at < 0 || !isPart(a.ranked[at]) || bytes.Equal(words.spellings[a.ranked[at].id], a.scratch) {
		return nil
	}
	unnamed := []byte{}
	for i, alternative := range a.ranked {
		spelling := a.scratch[from:]
		if !isPart(alternative) {
			continue
		} else if i != at {
			unnamed = append(unnamed, 0xff) // no text has this byte
			spelling = unnamed
		}
		a.ranked[i].id = record.BytesID(spelling)
		words.spell(a.ranked[i].id, spelling)
	}
	return &a.ranked[at]
}

// classify tells whether a llama.cpp entry is surely one token, or surely several. It compares the entry's bytes with
// those of the token whose id it bears, which are nil if unknown. A difference alone proves no merge, because text
// that was held back for a stop string causes one too.
func classify(entry, own []byte) (single, merged bool) {
	if own == nil {
		return !slices.ContainsFunc(entry, func(b byte) bool { return b >= utf8.RuneSelf }), false
	}
	if bytes.Equal(entry, own) {
		return true, false
	}
	merged = len(own) > 0 && !utf8.RuneStart(own[0]) || !utf8.Valid(bytes.TrimSuffix(entry, own))
	return !merged, merged
}

// appendEntry stores a token with its top alternatives, best first. What is stored must be the true top of
// the distribution, since the least of them is taken as a bound on every token that is not listed.
func appendEntry(tokens *record.Tokens, id int32, logprob float32, alternatives []ranked, top int) {
	bestFirst := func(a, b ranked) int { return cmp.Compare(b.logprob, a.logprob) }
	// vLLM lists the chosen token first, whatever its rank, and in chat it then takes one of the k places.
	if n := len(alternatives); n > 1 && n == top && alternatives[0].id == id &&
		alternatives[0].logprob < alternatives[n-1].logprob && slices.IsSortedFunc(alternatives[1:], bestFirst) {
		alternatives = alternatives[1:]
	}
	for i, alternative := range alternatives {
		// In an object keyed by text, a worse token of the same text has overwritten the chosen one.
		if id < 0 && alternative.id == id && alternative.logprob < logprob {
			alternatives[i].logprob = logprob
		}
	}
	if !slices.IsSortedFunc(alternatives, bestFirst) {
		slices.SortStableFunc(alternatives, bestFirst)
	}
	start := len(tokens.TopIDs)
	for _, alternative := range alternatives[:min(len(alternatives), top)] {
		// Tokens known only by their text can share it, as all parts of characters share U+FFFD.
		if alternative.id >= 0 || !slices.Contains(tokens.TopIDs[start:], alternative.id) {
			tokens.TopIDs = append(tokens.TopIDs, alternative.id)
			tokens.TopLogprobs = append(tokens.TopLogprobs, alternative.logprob)
		}
	}
	tokens.IDs = append(tokens.IDs, id)
	tokens.Logprobs = append(tokens.Logprobs, logprob)
	tokens.TopCounts = append(tokens.TopCounts, int32(len(tokens.TopIDs)-start))
}

// settle checks a finished stream against the server's own count.
func (a *assembler) settle() *record.Failure {
	c, entries, events := a.client, len(a.IDs), len(a.ArrivalsUS)
	limit := c.server.ContextLimit
	switch {
	case a.Finish == "abort" || a.Finish == "error" || a.Finish == "cancelled" || a.Finish == "timeout":
		return c.failure(record.FailureServer, "the server gave up on the request (finish reason %q); see its log",
			a.Finish)
	case c.dialect.cutsPrompts && a.PromptTokens != nil && limit > 0 && *a.PromptTokens >= limit:
		return c.failure(record.FailureContext, "the server cut the prompt to its context of %d tokens%s", limit,
			contextAdvice)
	case a.PromptTokens != nil && *a.PromptTokens+*cmp.Or(a.CachedTokens, new(0)) < a.promptIDs:
		// The cached tokens are added because a server may leave them out of its count.
		return c.failure(record.FailureContext, "the server cut the prompt from %d tokens to %d%s", a.promptIDs,
			*a.PromptTokens, contextAdvice)
	case a.usage == absent:
		if entries > 0 && !a.broken && !a.dropsSilently() {
			a.OutputTokens = &entries
		}
		return nil
	case a.usage < entries || a.usage == 0 && events > 0 || events > 2*a.usage+overshoot:
		a.Aligned, a.Merged = 0, false
		return c.failure(record.FailureProtocol, "the server counted %d output tokens but sent %d", a.usage,
			max(entries, events))
	case a.usage > a.maxTokens+overshoot:
		a.Aligned, a.Merged = 0, false
		return c.failure(record.FailureProtocol, "the server counted %d output tokens where %d were asked for", a.usage,
			a.maxTokens)
	}
	a.OutputTokens = new(a.usage)
	a.settleAligned()
	a.settleEventTokens()
	return nil
}

// dropsSilently reports whether a token can be missing from the stream without a trace.
func (a *assembler) dropsSilently() bool {
	return a.client.dialect.dropsInChat && a.api == record.Chat && !a.whole
}

// hiddenEnd is 1 if the server has counted an end-of-sequence token that it did not send.
func (a *assembler) hiddenEnd() int {
	if a.client.dialect.hidesEnd && !a.endShown && (a.Finish == "stop" || a.Finish == "tool_calls") {
		return 1
	}
	return 0
}

// settleAligned decides how many entries stay aligned once the final count is known. If some tokens have no entry,
// only the entries that are known to come before all of those do.
func (a *assembler) settleAligned() {
	switch missing := a.usage - len(a.IDs); {
	case missing == 0:
		if !a.Merged {
			a.Aligned = len(a.IDs)
		}
	case a.verified >= a.Aligned: // running counts have confirmed them
	case missing == a.hiddenEnd(): // only end-of-sequence is missing
	case a.client.dialect.joinsTexts && a.Merged && missing < len(a.text)-utf8.RuneCount(a.text)+utf8.UTFMax:
		// Parts of characters account for them.
	case a.dropsSilently():
		a.Aligned, a.Merged = a.verified, false
	case a.broken: // the gap was seen, and Aligned stopped there
	case a.client.dialect.mergesTokens && a.Finish == "length" && missing < utf8.UTFMax: // it ended inside a character
	default:
		a.Aligned = a.verified
		clear(a.EventTokens[min(a.verified, len(a.EventTokens)):])
	}
}

// settleEventTokens gives the events of unknown size one token each, if that is all that the count leaves.
func (a *assembler) settleEventTokens() {
	least := 0
	for _, tokens := range a.EventTokens {
		least += max(1, int(tokens))
	}
	if least == a.usage || least == a.usage-a.hiddenEnd() {
		for i, tokens := range a.EventTokens {
			a.EventTokens[i] = max(1, tokens)
		}
	}
}
