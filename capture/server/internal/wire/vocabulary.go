package wire

import (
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

// mark is what is known of a token id.
type mark uint8

const (
	seen mark = 1 << iota
	generated
	spelled
	asked
)

// vocabulary remembers how tokens are spelled.
type vocabulary struct {
	mutex     sync.Mutex
	spellings map[int32][]byte
	marks     []mark // by id; every alternative is looked up here, and a map would cost a tenth of the client's time
	scratch   []byte
}

func newVocabulary() *vocabulary { return &vocabulary{spellings: map[int32][]byte{}} }

// mark adds to an id's marks and returns them. An id outside any vocabulary has none. The caller holds the mutex.
func (v *vocabulary) mark(id int32, more mark) mark {
	if id < 0 || id >= maxVocabulary {
		return 0
	}
	if missing := int(id) + 1 - len(v.marks); missing > 0 {
		v.marks = append(v.marks, make([]mark, missing)...)
	}
	v.marks[id] |= more
	return v.marks[id]
}

// learn returns the id under which a token is stored. The caller holds the mutex.
func (v *vocabulary) learn(t *token) int32 {
	id := t.id
	if id != absent && (v.mark(id, seen)&spelled != 0 || !t.spelled()) {
		return id
	}
	v.scratch = t.appendBytes(v.scratch[:0])
	if id == absent {
		id = record.BytesID(v.scratch)
	}
	v.spell(id, v.scratch)
	return id
}

// spell keeps a copy of a token's first spelling. The caller holds the mutex.
func (v *vocabulary) spell(id int32, spelling []byte) {
	if v.spellings[id] == nil && len(spelling) <= maxTokenBytes && len(v.spellings) < maxVocabulary {
		v.spellings[id] = append([]byte{}, spelling...)
		v.mark(id, spelled)
	}
}

// note queues tokens that came as ids alone.
func (v *vocabulary) note(tokens record.Tokens) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for _, id := range tokens.TopIDs {
		v.mark(id, seen)
	}
	for _, id := range tokens.IDs {
		v.mark(id, generated)
	}
}

// unspelled lists the tokens to ask for, generated ones first.
func (v *vocabulary) unspelled() []int32 {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	var first, later []int32
	for id, marks := range v.marks {
		switch marks {
		case generated, generated | seen:
			first = append(first, int32(id))
		case seen:
			later = append(later, int32(id))
		}
	}
	ids := append(first, later...)
	return ids[:min(len(ids), maxLookups)]
}

// Vocabulary returns the bytes of the tokens seen so far. It asks the server for those that came
// as ids alone, so it must not be called while requests are being timed.
func (c *Client) Vocabulary(ctx context.Context) map[int32][]byte {
	if ids := c.vocabulary.unspelled(); len(ids) > 0 && c.dialect.detokenize != nil {
		c.lookUpTokens(ctx, ids)
	}
	c.vocabulary.mutex.Lock()
	defer c.vocabulary.mutex.Unlock()
	return maps.Clone(c.vocabulary.spellings) // a spelling never changes
}

// Spell is the text of some tokens, or empty if the server does not tell.
func (c *Client) Spell(ctx context.Context, ids []int32) string {
	if len(ids) == 0 || c.dialect.detokenize == nil {
		return ""
	}
	text, _ := c.dialect.detokenize(ctx, c, ids)
	return text
}

func (c *Client) lookUpTokens(ctx context.Context, ids []int32) {
	ctx, cancel := context.WithTimeout(ctx, maxLookupTime)
	defer cancel()
	// SentencePiece drops the leading space of a text, so each token is decoded after another.
	before, err := c.Tokenize(ctx, Call{Request: record.Request{Prompt: "a"}, API: record.Completions})
	if err != nil {
		return
	}
	lead, err := c.dialect.detokenize(ctx, c, before)
	if err != nil {
		return
	}
	var workers sync.WaitGroup
	for worker := range lookupsAtOneTime {
		workers.Go(func() {
			for i := worker; i < len(ids); i += lookupsAtOneTime {
				text, err := c.dialect.detokenize(ctx, c, append(slices.Clip(before), ids[i]))
				if err != nil && failureOf(err).Status == 0 {
					return
				}
				text, follows := strings.CutPrefix(text, lead)
				c.vocabulary.mutex.Lock()
				c.vocabulary.mark(ids[i], asked)
				if err == nil && follows && !strings.Contains(text, "\uFFFD") { // part of a character has no text
					c.vocabulary.spell(ids[i], []byte(text))
				}
				c.vocabulary.mutex.Unlock()
			}
		})
	}
	workers.Wait()
}
