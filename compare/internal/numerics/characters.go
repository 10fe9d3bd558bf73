package numerics

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
)

// A character can take several tokens, and not every server shows which. llama.cpp merges them into one entry with
// the last token's id, and a server without ids gives every part the same key. Equal ids then do not prove equal
// contexts, but equal ids and equal text together do. This file finds how far that holds, so that what follows such
// a character is scored too.

// reach is how much of a response can be scored against another.
type reach struct {
	entries int
	merged  bool // the next entry hides the choice of a part of a character
}

// span is the piece of a response's text that one entry stands for.
type span struct {
	from, to int
	merged   bool // the entry joins several tokens
	parts    int  // if it is one of a run of tokens with ambiguous keys, how many they are; all have the run's span
}

// agrees says that two entries with equal ids are the same tokens, given how many bytes the texts have in common. Two
// entries that both stand for parts of characters agree if they begin at the same byte, even if one goes further.
func (s span) agrees(other span, sameBytes int) bool {
	return (s == other || s.from == other.from && s.parts > 0 && other.parts > 0) && min(s.to, other.to) <= sameBytes
}

// reaches are for two freely generated responses whose first sameIDs entries have equal ids. It also returns how
// many of those are the same tokens, as far as can be told.
func (s *scorer) reaches(a, b *record.Response, sameIDs int) (ofA, ofB reach, prefix int) {
	ofA, ofB = reach{a.Aligned, a.Merged}, reach{b.Aligned, b.Merged}
	plain := min(a.Aligned, b.Aligned, sameIDs)
	doubtful := a.Merged && b.Merged && a.Aligned == b.Aligned && a.Aligned < sameIDs
	for i, id := range a.IDs[:plain] {
		if id < 0 && s.ambiguous(id) {
			ofA, ofB, plain, doubtful = reach{entries: i + 1}, reach{entries: i + 1}, i, true
			break
		}
	}
	if !doubtful {
		return ofA, ofB, sameIDs
	}

	spansA, spansB, sameBytes := s.spans(a), s.spans(b), commonBytes(a.Text, b.Text)
	traced, shared := min(len(spansA), len(spansB)), 0
	for shared < min(traced, sameIDs) && spansA[shared].agrees(spansB[shared], sameBytes) {
		shared++
	}
	if shared < plain {
		return ofA, ofB, sameIDs // the text was rewritten or misspelt before the character
	}
	prefix, ofA, ofB = sameIDs, reach{entries: shared}, reach{entries: shared}
	// An entry that ends within the common text shows no flip: the other side has only skipped it.
	parted := shared < traced && min(spansA[shared].to, spansB[shared].to) > sameBytes
	ofA.extend(spansA, parted)
	ofB.extend(spansB, parted)
	if parted && mayBeFlip(a.Text, b.Text, spansA[shared], spansB[shared]) {
		prefix = shared // or else the check of the text would call them the same tokens, misspelt
	}
	return ofA, ofB, prefix
}

// mayBeFlip says that two entries which look alike can stand for different characters. A flip puts one character in
// place of another, whereas a wrong encoding drops it, escapes it or makes one of each byte.
func mayBeFlip(textA, textB string, a, b span) bool {
	if !a.merged && a.parts == 0 || !b.merged && b.parts == 0 {
		return false
	}
	wideA, wideB := countWide(textA[a.from:a.to]), countWide(textB[b.from:b.to])
	unfinished := a.parts > 0 && a.to == len(textA) && b.to == len(textB) // an answer can end within a character
	return (min(wideA, wideB) > 0 || unfinished) && (wideA == wideB || wideA < a.parts && wideB < b.parts)
}

// extend takes in the first entry that is not shared. Its context still is.
func (r *reach) extend(spans []span, parted bool) {
	switch {
	case r.entries == len(spans):
	case spans[r.entries].merged:
		r.merged = parted
	default:
		r.entries++
	}
}

// spans places a response's entries in its text, as far as they can be found there one after another.
func (s *scorer) spans(response *record.Response) (spans []span) {
	text, end, open := response.Text, 0, 0 // the last open spans are parts whose end is not yet known
	closeAt := func(to int) {
		for i := len(spans) - open; i < len(spans); i++ {
			spans[i].to, spans[i].parts = to, open
		}
		end, open = to, 0
	}
	for i, id := range response.IDs {
		if i == response.Aligned && !response.Merged {
			return spans[:len(spans)-open] // tokens are missing here, and the text need not show which or how many
		}
		word := s.vocabulary[id]
		if end == 0 && open == 0 && !strings.HasPrefix(text, word) {
			word = strings.TrimLeftFunc(word, unicode.IsSpace) // some servers drop the space before the first word
		}
		skipped := indexOfWord(text[end:], word)
		switch unprinted := skipped != 0 && record.IsSpecialToken(word); {
		case id < 0 && s.ambiguous(id), unprinted && open > 0:
			spans, open = append(spans, span{from: end}), open+1
		case unprinted:
			spans = append(spans, span{from: end, to: end})
		case skipped < 0, skipped > 0 && open == 0 && utf8.RuneStart(word[0]):
			return spans[:len(spans)-open]
		case open > 0:
			closeAt(end + skipped)
			spans, end = append(spans, span{from: end, to: end + len(word)}), end+len(word)
		default:
			to := end + skipped + len(word)
			spans, end = append(spans, span{from: end, to: to, merged: skipped > 0}), to
		}
	}
	closeAt(len(text))
	return spans
}

// indexOfWord is where a token's text comes next, or -1. If it does not come at once, it must end with a character:
// the last byte of a character can stand earlier in it too.
func indexOfWord(text, word string) int {
	for from := 0; ; from++ {
		found := strings.Index(text[from:], word)
		if found < 0 {
			return -1
		}
		from += found
		if end := from + len(word); from == 0 || end == len(text) || utf8.RuneStart(text[end]) {
			return from
		}
	}
}

// entryTexts spells each of a response's entries, a merged one by all that it stands for.
func (s *scorer) entryTexts(response *record.Response) (texts []string) {
	for _, id := range response.IDs {
		texts = append(texts, s.vocabulary[id])
	}
	if response.Merged {
		for i, span := range s.spans(response) {
			if span.merged {
				texts[i] = response.Text[span.from:span.to]
			}
		}
	}
	return texts
}

// commonBytes is the length of the whole characters that two texts begin with.
func commonBytes(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	for n > 0 && n < len(a) && !utf8.RuneStart(a[n]) {
		n--
	}
	return n
}

// countWide counts the proper characters of several bytes.
func countWide(text string) (n int) {
	for _, char := range text {
		if char >= utf8.RuneSelf && char != utf8.RuneError {
			n++
		}
	}
	return n
}
