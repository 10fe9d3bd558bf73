package behaviour

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// These are logged as faults are, and reported apart from them, because they need not be faults.
const (
	hidden     = "hidden logprobs"
	hiddenText = "other text behind hidden logprobs"
	// partedAfterGap is reported as hidden and hiddenText, unless following has scored that prompt on another route.
	partedAfterGap = "other text after a token without text"
)

// hiddenLogprobs is nil if every token came with its logprobs.
func (in *Inspection) hiddenLogprobs() *result.HiddenLogprobs {
	prompts := func(kind result.FaultKind, sides ...*source.Source) []string {
		return in.stock.Sent.IDs(func(prompt int) bool {
			return slices.ContainsFunc(sides, func(side *source.Source) bool {
				log := in.faults[side]
				return log[kind][prompt] != nil || log[partedAfterGap][prompt] != nil && !in.followed[prompt]
			})
		})
	}
	stock, patched := len(prompts(hidden, in.stock)), len(prompts(hidden, in.patched))
	if stock+patched == 0 {
		return nil
	}
	return &result.HiddenLogprobs{Stock: stock, Patched: patched, OtherText: prompts(hiddenText, in.stock, in.patched)}
}

// checkLogprobCount logs an answer that lacks logprobs. To have none is a fault. To have some can be the server's
// way: speculative decoding, or a parser of tool calls, may send tokens without them.
func checkLogprobCount(side *source.Source, log faultLog, request *source.Request, response *record.Response) {
	lacksSome := lacksLogprobs(request, response)
	if mayOmitTextless(side, request) {
		// This server skips tokens without text, so the count proves nothing. The text shows whether any was lost.
		lacksSome = (lacksSome || response.Aligned < len(response.IDs)) && !entriesSpellText(side.Vocabulary, response)
	}
	switch lacksAll := len(response.IDs) == 0 && (response.Text != "" || lacksSome); {
	case lacksAll && !beginsWide(response.Text):
		log.add(result.FaultInvalid, request, response, "has logprobs for 0 of its %d tokens", request.Generated(response))
	case lacksAll, lacksSome:
		log.add(hidden, request, response, "")
	}
}

// beginsWide says that a text begins with a character of several bytes. Speculation never hides the first token's
// logprobs, so an answer with none at all is a fault, unless that token was only part of a character.
func beginsWide(text string) bool {
	text = strings.TrimLeft(text, " ")
	return text != "" && text[0] >= utf8.RuneSelf
}

// lacksLogprobs says that an answer has more tokens than its entries can account for. A stream that ends inside
// a character lacks that character's entries, and a merged entry stands for up to one token a byte.
func lacksLogprobs(request *source.Request, response *record.Response) bool {
	missing := request.Generated(response) - len(response.IDs)
	if request.EndsAtStop(response) && response.Aligned == len(response.IDs) {
		return false // those of the stop string
	}
	if response.Merged {
		missing -= len(response.Text) - utf8.RuneCountInString(response.Text)
	}
	return missing >= utf8.UTFMax
}

// hasGap says that tokens are missing somewhere after an answer's aligned entries, so that equal ids there
// need not be equal tokens.
func hasGap(request *source.Request, response *record.Response) bool {
	unaligned := request.Generated(response) - response.Aligned
	if request.EndsAtStop(response) {
		unaligned = len(response.IDs) - response.Aligned
	}
	return lacksLogprobs(request, response) || !response.Merged && unaligned >= utf8.UTFMax
}

// checkHiddenText logs two answers that part at a token where a side gave no logprobs. Nothing then shows
// whether that was a near-tie or a fault.
func (in *Inspection) checkHiddenText(request *source.Request, stock, patched *record.Response, agreed int) {
	parted := stock.Text != patched.Text
	check := func(side, otherSide *source.Source, r, other *record.Response) {
		// The few tokens that a last, unfinished character takes add no text, so any that do were hidden.
		goesOn := agreed == len(r.IDs) && !r.Merged && request.Generated(r) > agreed &&
			!strings.HasPrefix(other.Text, strings.TrimRight(r.Text, "\uFFFD"))
		if hasUnseen := goesOn && !request.EndsAtStop(r) || agreed >= r.Aligned && hasGap(request, r); !hasUnseen {
			return
		}
		log := in.faults[side]
		switch textless := mayOmitTextless(side, request) && entriesSpellText(side.Vocabulary, r); {
		case textless && request.Sampling != nil: // draws may part anywhere
		case textless && gapIsPlausible(otherSide.Vocabulary, r, other):
			if parted {
				log.add(partedAfterGap, request, r, "")
			}
		case parted:
			log.add(hidden, request, r, "")
			log.add(hiddenText, request, r, "")
		case textless:
			log.add(hidden, request, r, "") // the other side shows the token that this one omits
		}
	}
	check(in.stock, in.patched, stock, patched)
	check(in.patched, in.stock, patched, stock)
}
