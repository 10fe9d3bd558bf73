package behaviour

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// checkText logs a patched answer that makes something else of the tokens which it shares with stock's answer.
func (in *Inspection) checkText(request *source.Request, stock, patched *record.Response, agreed int) {
	log, sameKind := in.faults[in.patched], in.stock.Server.Dialect == in.patched.Server.Dialect
	switch _, moved := otherFieldWithin(in.stock, sameKind, stock, patched, agreed); {
	case moved && in.stock.HasParts && in.patched.HasParts:
		log.add(result.FaultField, request, patched, "has stock's tokens in other fields")
	case sameKind && otherGrammar(in.patched, &request.Request, stock, patched):
		log.add(result.FaultGrammar, request, patched, "parts from stock at token %d, which only one side's grammar allows",
			agreed+1)
	case spellsOtherwise(in.stock, in.patched, request, stock, patched, agreed):
		log.add(result.FaultText, request, patched, "spells the %d tokens that it shares with stock differently", agreed)
	case sameKind && otherFinish(stock, patched):
		log.add(result.FaultFinish, request, patched, "has stock's answer with finish reason «%s»", patched.Finish)
	}
}

// spellsOtherwise says that two sides' answers have different texts for the tokens that they share.
func spellsOtherwise(
	stockSide, patchedSide *source.Source, request *source.Request, stock, patched *record.Response, agreed int,
) bool {
	for _, response := range []*record.Response{stock, patched} {
		if hasGap(request, response) {
			agreed = min(agreed, response.Aligned)
		}
	}
	if agreed == 0 || stock.Text == patched.Text {
		return false
	}
	words := make([]string, agreed)
	for i, id := range stock.IDs[:agreed] {
		words[i] = stockSide.Vocabulary[id]
	}
	plain := plainText(stockSide.Server.Dialect == patchedSide.Server.Dialect, words)
	got, want := plain(patched.Text), plain(stock.Text)
	same := got == want
	if !sameTokens(request, stock, patched, agreed) {
		// What comes after a token can change how its end is shown: white space before a tool call is trimmed, and
		// a stop string is cut off together with its first tokens.
		want = spelledBy(words, stock.Text, len(request.Extra) > 0)
		// A character such as "<" that stock shows as text may, in the other answer, begin the markup of a tool call or
		// of reasoning, which a parser removes. So the comparison ends there.
		parsed := patched.Parts != nil || record.Constrains(request.Extra) ||
			record.Constrains([]byte(patchedSide.Server.ExtraBody))
		if mark := strings.IndexAny(want, "<[{`"); parsed && mark >= 0 {
			want = want[:mark]
		}
		want = plain(strings.TrimRightFunc(want, unicode.IsSpace))
		mayBeCut := patched.Finish == "stop" &&
			(len(request.Extra)+len(request.Stop) > 0 || patchedSide.Server.ExtraBody != "")
		same = strings.HasPrefix(got, want) || mayBeCut && strings.HasPrefix(want, got)
	}
	return !same
}

// sameTokens says that two answers which agree in so many entries are the same tokens to their ends.
func sameTokens(request *source.Request, a, b *record.Response, agreed int) bool {
	// Tokens beyond the entries could differ unseen, unless they are the first parts of merged entries.
	listed := func(r *record.Response) bool {
		return len(r.IDs) == agreed && (r.Merged || request.Generated(r) == agreed)
	}
	return listed(a) && listed(b) && request.Generated(a) == request.Generated(b)
}

// spelledBy is the start of text, as far as it is made of words. Servers leave special tokens out of the text, and
// drop the space before the first word, so a word that does not come next is skipped. If the text may have been
// rewritten, as a tool call is, skipping could match the wrong piece, so the first such word ends the match.
func spelledBy(words []string, text string, rewritten bool) string {
	end := 0
	for _, word := range words {
		if end == 0 && !strings.HasPrefix(text, word) {
			word = strings.TrimLeftFunc(word, unicode.IsSpace)
		}
		if strings.HasPrefix(text[end:], word) {
			end += len(word)
		} else if rewritten {
			break
		}
	}
	for end > 0 && end < len(text) && !utf8.RuneStart(text[end]) {
		end-- // the rest of this character came from later tokens
	}
	return text[:end]
}

// plainText returns a function that removes from a text what the two servers may rightly print differently,
// given the words that it was made of. Two servers of one kind must agree in every byte.
func plainText(sameKind bool, words []string) func(string) string {
	if sameKind {
		return func(text string) string { return text }
	}
	// Engines differ over special tokens, the white space around them, and parts of characters.
	odd := slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		return !record.IsSpecialToken(word) && !isPartOfCharacter(word)
	})
	if len(odd) == 0 {
		return strings.TrimSpace
	}
	return func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || r == utf8.RuneError {
				return -1
			}
			return r
		}, record.WithoutSpecialTokens(text))
	}
}
