package behaviour

import (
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
	if len(stock[hidden])+len(patched[hidden])+len(patched[hiddenText]) == 0 {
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
	switch lacks := lacksLogprobs(request, response); {
	case len(response.IDs) == 0 && (response.Text != "" || lacks):
		log.add(Invalid, request, response, "has logprobs for 0 of its %d tokens", request.Generated(response))
	case lacks:
		log.add(hidden, request, response, "")
	}
}

// lacksLogprobs says that an answer has more tokens than its entries can account for. A stream that ends inside
// a character lacks that character's entries, and a merged entry stands for up to one token a byte.
func lacksLogprobs(request *source.Request, response *record.Response) bool {
	missing := request.Generated(response) - len(response.IDs)
	if response.Merged {
		missing -= len(response.Text) - utf8.RuneCountInString(response.Text)
	}
	return missing >= utf8.UTFMax
}

// hasGap says that tokens are missing somewhere after an answer's aligned entries, so that equal ids there
// need not be equal tokens.
func hasGap(request *source.Request, response *record.Response) bool {
	unaligned := request.Generated(response) - response.Aligned
	return lacksLogprobs(request, response) || !response.Merged && unaligned >= utf8.UTFMax
}

// checkHiddenText logs two answers that part at a token where a side gave no logprobs. Nothing then shows
// whether that was a near-tie or a fault.
func (in *Inspection) checkHiddenText(request *source.Request, stock, patched *record.Response, agreed int) {
	runsOut := func(r *record.Response) bool { return agreed >= r.Aligned && hasGap(request, r) }
	if stock.Text != patched.Text && (runsOut(stock) || runsOut(patched)) {
		in.faults[in.patched].add(hiddenText, request, patched, "")
	}
}
