package behaviour

import (
	"strings"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// These are logged as faults are, and reported apart from them, because they need not be faults.
const (
	hidden     = "hidden logprobs"
	hiddenText = "other text behind hidden logprobs"
)

// Hidden counts the prompts with an answer that has logprobs for only some of its tokens.
// compare.HiddenLogprobs has the same fields.
type Hidden struct {
	Stock, Patched int
	OtherText      []string
}

// Hidden is nil if every token came with its logprobs.
func (in *Inspection) Hidden() *Hidden {
	stock, patched := in.faults[in.stock], in.faults[in.patched]
	if len(stock[hidden])+len(patched[hidden]) == 0 {
		return nil
	}
	return &Hidden{len(stock[hidden]), len(patched[hidden]), in.stock.Sent.IDs(func(prompt int) bool {
		_, differs := patched[hiddenText][prompt]
		return differs
	})}
}

// checkLogprobCount logs an answer that lacks logprobs. To have none is a fault. To have some can be the server's
// way: speculative decoding, or a parser of tool calls, may send tokens without them.
func checkLogprobCount(log faultLog, request *source.Request, response *record.Response) {
	lacksSome := lacksLogprobs(request, response)
	switch lacksAll := len(response.IDs) == 0 && (response.Text != "" || lacksSome); {
	case lacksAll && !beginsWide(response.Text):
		log.add(Invalid, request, response, "has logprobs for 0 of its %d tokens", request.Generated(response))
	case lacksAll, lacksSome:
		log.add(hidden, request, response, "")
	}
}

// beginsWide says that a text's first token may be only part of a character. That token is the one whose logprobs
// speculation never hides, and such a part gets no entry.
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
	if stock.Text == patched.Text {
		return
	}
	check := func(side *source.Source, r, other *record.Response) {
		// The few tokens that a last, unfinished character takes add no text, so any that do were hidden.
		goesOn := agreed == len(r.IDs) && !r.Merged && request.Generated(r) > agreed &&
			!strings.HasPrefix(other.Text, strings.TrimRight(r.Text, "\uFFFD"))
		if goesOn && !request.EndsAtStop(r) || agreed >= r.Aligned && hasGap(request, r) {
			in.faults[side].add(hidden, request, r, "")
			in.faults[in.patched].add(hiddenText, request, patched, "")
		}
	}
	check(in.stock, stock, patched)
	check(in.patched, patched, stock)
}
