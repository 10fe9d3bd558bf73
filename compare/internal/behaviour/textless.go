package behaviour

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Some servers send no event for a token that adds no text: a control token, or a part of a character. This file
// tells such a gap, which is the server's way, from logprobs that were lost.

// longestHeldText is the most bytes that a server is taken to hold back while tokens end inside characters.
const longestHeldText = 32

// mayOmitTextless reports whether a request went to a route that leaves such gaps.
func mayOmitTextless(side *source.Source, request *source.Request) bool {
	chat := len(request.Messages) > 0 || len(request.PromptIDs) == 0 && side.Workload.API == record.Chat
	return chat && side.Server.OmitsTextlessTokens()
}

func isPartOfCharacter(word string) bool {
	return !utf8.ValidString(word) || strings.ContainsRune(word, utf8.RuneError)
}

// entriesSpellText reports whether all of an answer's text belongs to tokens that have an entry, or to a character
// that such a token completes. White space is ignored, since a token that is spelled alone may lose it.
func entriesSpellText(vocabulary map[int32]string, response *record.Response) bool {
	compact := func(text string) string { return strings.Join(strings.Fields(text), "") }
	text := compact(response.Text)
	ends := []int{0} // the places in the text where the entries so far may end, in order
	for _, id := range response.IDs {
		word := compact(vocabulary[id])
		var next []int
		for _, end := range ends {
			switch rest := text[end:]; {
			case strings.HasPrefix(word, rest):
				return true // a stop string may have been cut from the end
			case isPartOfCharacter(word):
				for held := range min(longestHeldText, len(rest)) + 1 {
					next = append(next, end+held)
				}
			case strings.HasPrefix(rest, word):
				next = append(next, end+len(word))
			case record.IsSpecialToken(word):
				next = append(next, end)
			}
		}
		slices.Sort(next)
		ends = slices.Compact(next)
	}
	return slices.Contains(ends, len(text))
}

// gapIsPlausible is false if, where one answer has its first gap, the other shows that no token without text was
// near the best. The first answer's server has then swallowed a token, text and all.
func gapIsPlausible(vocabulary map[int32]string, gapped, other *record.Response) bool {
	if other.Aligned <= gapped.Aligned {
		return true
	}
	entry := source.EntryAt(&other.Tokens, gapped.Aligned)
	for i, id := range entry.TopIDs {
		near := id != entry.ID && float64(entry.Logprob-entry.TopLogprobs[i]) <= threshold.GrossFlip
		if word := vocabulary[id]; near && (record.IsSpecialToken(word) || isPartOfCharacter(word)) {
			return true
		}
	}
	return mayHaveUnlistedRival(entry)
}
