package behaviour

import (
	"strings"
	"unicode"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// checkText logs a patched answer that has stock's tokens and another text.
func (in *Inspection) checkText(request *source.Request, stock, patched *record.Response, agreed int) {
	whole := func(r *record.Response) bool { return r.Aligned == agreed && source.Generated(r) == agreed }
	if agreed > 0 && whole(stock) && whole(patched) && visibleText(stock.Text) != visibleText(patched.Text) {
		in.faults[in.patched].add(WrongText, request, patched, "has stock's %d tokens", agreed)
	}
}

// visibleText drops what servers treat as they please: white space, and the mark for part of a character.
func visibleText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == unicode.ReplacementChar {
			return -1
		}
		return r
	}, text)
}
