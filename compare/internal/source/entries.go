package source

import (
	"iter"

	"github.com/inferpair/inferpair/capture/record"
)

// Entry is one position of one response: the chosen token and its alternatives, best first.
type Entry struct {
	ID          int32
	Logprob     float32
	TopIDs      []int32
	TopLogprobs []float32
}

// Cursor walks a response's entries in order. Entries differ in length, so they cannot be indexed.
type Cursor struct {
	Tokens       *record.Tokens
	next, offset int
}

// Next returns the next entry, of which there must be one.
func (c *Cursor) Next() Entry {
	t, i := c.Tokens, c.next
	end := c.offset + int(t.TopCounts[i])
	entry := Entry{t.IDs[i], t.Logprobs[i], t.TopIDs[c.offset:end], t.TopLogprobs[c.offset:end]}
	c.next, c.offset = i+1, end
	return entry
}

// Entries yields so many of the first entries, each with its position.
func Entries(tokens *record.Tokens, count int) iter.Seq2[int, Entry] {
	return func(yield func(int, Entry) bool) {
		cursor := Cursor{Tokens: tokens}
		for position := range count {
			if !yield(position, cursor.Next()) {
				return
			}
		}
	}
}

// EntryAt returns the entry at a position.
func EntryAt(tokens *record.Tokens, position int) (entry Entry) {
	for _, entry = range Entries(tokens, position+1) {
	}
	return entry
}

// AgreedTokens counts the entries before the first whose id differs.
func AgreedTokens(a, b *record.Response) (agreed int) {
	for agreed < min(len(a.IDs), len(b.IDs)) && a.IDs[agreed] == b.IDs[agreed] {
		agreed++
	}
	return agreed
}

// Generated is how many tokens a response to the request has, including those that came without an entry.
func (r *Request) Generated(response *record.Response) int {
	switch {
	case response.OutputTokens != nil:
		return max(len(response.IDs), *response.OutputTokens)
	case response.Finish == "length":
		return max(len(response.IDs), r.MaxTokens)
	}
	return len(response.IDs)
}

// EndsAtStop reports whether a response may have ended at a stop string, whose tokens a server need not show.
func (r *Request) EndsAtStop(response *record.Response) bool {
	return len(r.Stop) > 0 && response.Finish == "stop"
}

// BothEmpty reports whether neither response holds anything. Two empty answers are no evidence.
func (r *Request) BothEmpty(a, b *record.Response) bool {
	return r.Generated(a)+r.Generated(b)+len(a.Text)+len(b.Text) == 0
}
