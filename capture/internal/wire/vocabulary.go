package wire

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	maxVocabulary = 1 << 20 // several times the largest in use
	// One call of Vocabulary asks for at most this many tokens, for at most this long. The next goes on from there.
	maxLookups       = 4096
	maxLookupTime    = 3 * time.Second
	lookupsAtOneTime = 4
)

// vocabulary remembers how tokens are spelled.
type vocabulary struct {
	mutex     sync.Mutex
	spellings map[int32][]byte // nil for a token seen by its id alone
	chosen    map[int32]bool   // those of them that were generated
	asked     map[int32]bool
	scratch   []byte
}

func newVocabulary() *vocabulary {
	return &vocabulary{spellings: map[int32][]byte{}, chosen: map[int32]bool{}, asked: map[int32]bool{}}
}

// learn returns the id under which a token is stored. The caller holds the mutex.
func (v *vocabulary) learn(t *token) int32 {
	id := t.id
	if id == absent {
		v.scratch = t.appendBytes(v.scratch[:0])
		id = record.BytesID(v.scratch)
	}
	spelling, seen := v.spellings[id]
	if spelling != nil || seen && !t.spelled() || len(v.spellings) >= maxVocabulary {
		return id
	}
	if t.spelled() {
		if spelling = t.appendBytes([]byte{}); len(spelling) > maxTokenBytes {
			spelling = nil
		}
	}
	v.spellings[id] = spelling
	return id
}

// markChosen moves a token without a spelling to the front of the queue. The caller holds the mutex.
func (v *vocabulary) markChosen(id int32) {
	if id >= 0 && v.spellings[id] == nil && len(v.chosen) < maxVocabulary {
		v.chosen[id] = true
	}
}

// note queues tokens that came as ids alone.
func (v *vocabulary) note(tokens record.Tokens) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for _, id := range tokens.TopIDs {
		v.learn(&token{id: id})
	}
	for _, id := range tokens.IDs {
		v.markChosen(id)
	}
}

// unspelled lists the tokens to ask for, chosen ones first.
func (v *vocabulary) unspelled() []int32 {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	ids := slices.Sorted(maps.Keys(v.chosen))
	for _, id := range slices.Sorted(maps.Keys(v.spellings)) {
		if id >= 0 && !v.chosen[id] {
			ids = append(ids, id)
		}
	}
	ids = slices.DeleteFunc(ids, func(id int32) bool { return v.spellings[id] != nil || v.asked[id] })
	return ids[:min(len(ids), maxLookups)]
}

// Vocabulary returns the bytes of the tokens seen so far. It asks the server for those that came
// as ids alone, so it must not be called while requests are being timed.
func (c *Client) Vocabulary(ctx context.Context) map[int32][]byte {
	if ids := c.vocabulary.unspelled(); len(ids) > 0 && c.dialect.detokenize != nil {
		c.spell(ctx, ids)
	}
	c.vocabulary.mutex.Lock()
	defer c.vocabulary.mutex.Unlock()
	known := make(map[int32][]byte, len(c.vocabulary.spellings))
	for id, spelling := range c.vocabulary.spellings {
		if spelling != nil {
			known[id] = bytes.Clone(spelling)
		}
	}
	return known
}

func (c *Client) spell(ctx context.Context, ids []int32) {
	ctx, cancel := context.WithTimeout(ctx, maxLookupTime)
	defer cancel()
	// SentencePiece drops the leading space of a text, so each token is decoded after another.
	anchor, err := c.Tokenize(ctx, Call{Request: record.Request{Prompt: "a"}, API: record.Completions})
	if err != nil {
		return
	}
	lead, err := c.dialect.detokenize(ctx, c, anchor)
	if err != nil {
		return
	}
	var workers sync.WaitGroup
	for worker := range lookupsAtOneTime {
		workers.Go(func() {
			for i := worker; i < len(ids); i += lookupsAtOneTime {
				text, err := c.dialect.detokenize(ctx, c, append(slices.Clip(anchor), ids[i]))
				if err != nil && failureOf(err).Status == 0 {
					return
				}
				text, follows := strings.CutPrefix(text, lead)
				c.vocabulary.mutex.Lock()
				c.vocabulary.asked[ids[i]] = true
				if err == nil && follows && !strings.Contains(text, "\uFFFD") { // part of a character has no text
					c.vocabulary.spellings[ids[i]] = append([]byte{}, text...)
				}
				c.vocabulary.mutex.Unlock()
			}
		})
	}
	workers.Wait()
}
