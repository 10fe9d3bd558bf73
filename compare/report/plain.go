package report

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain makes text one line that is safe for a terminal. Line breaks and tabs become spaces.
// Other control, bidirectional and invisible characters, and invalid bytes, are spelt out, as in \x1b.
func Plain(text string) string {
	// CI runners obey "##[command]" anywhere in a line of a job's log.
	return strings.ReplaceAll(spellOut(lineBreaks.Replace(text)), "##[", `##\[`)
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ", "\t", " ", "\u2028", " ", "\u2029", " ")

// spellOut writes every character that cannot be seen as its Go escape.
func spellOut(text string) string {
	var out strings.Builder
	for text != "" {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case char == '\n':
			out.WriteString(`\n`)
		case char == '\t':
			out.WriteString(`\t`)
		case size == 1 && (char == utf8.RuneError || !unicode.IsGraphic(char)):
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsGraphic(char):
			out.WriteRune(char)
		case char > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, char)
		default:
			fmt.Fprintf(&out, `\u%04x`, char)
		}
		text = text[size:]
	}
	return out.String()
}

// clip keeps the first limit characters of text and marks the cut.
func clip(text string, limit int) string {
	for at := range text {
		if limit == 0 {
			return text[:at] + "…"
		}
		limit--
	}
	return text
}
