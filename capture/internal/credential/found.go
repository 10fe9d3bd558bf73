package credential

import (
	"regexp"
	"slices"
	"strings"
)

// Mark stands where a credential was removed.
const Mark = "[redacted]"

// shortestValue keeps a value such as "abc" from being removed throughout a log.
const shortestValue = 4

// Found is a text with the places of its credentials.
type Found struct {
	text   string
	spans  []span
	marked []string // in JSON, the outermost keys that have a mark under them
}

// A span is the place of one credential in a text.
type span struct {
	start, end int
	value      string // without its quotes and escapes
	reference  bool   // it only names a variable, so it may be shown
	number     bool   // it is a JSON number, so its mark needs quotes
}

// Redacted is the text with a mark in place of each credential.
func (f Found) Redacted() string {
	spans := slices.DeleteFunc(slices.Clone(f.spans), func(s span) bool { return s.reference })
	slices.SortStableFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for i, s := range spans {
		// Spans that overlap, and a list of keys, share one mark.
		if i == 0 || s.start > done && strings.Trim(f.text[done:s.start], " ") != "" {
			mark := Mark
			if s.number {
				mark = `"` + Mark + `"`
			}
			out.WriteString(f.text[done:s.start] + mark)
		}
		done = max(done, s.end)
	}
	return out.String() + f.text[done:]
}

// Values are the credentials in the forms in which a server may receive them.
func (f Found) Values() (values []string) {
	for _, s := range f.spans {
		forms := expansions(s.value)
		if !s.reference {
			forms = append(forms, s.value)
		}
		for _, form := range forms {
			listed := strings.FieldsFunc(form, func(r rune) bool { return r == ',' || r == ' ' })
			values = append(append(values, form), listed...)
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < shortestValue || value == Mark })
}

// MarkedFields lists the outermost JSON keys, other than the prompt's, under which a credential has been removed.
// It goes by the marks, because redaction may have removed the very thing that gave a credential away.
func (f Found) MarkedFields() []string { return f.marked }

// Matches reports whether two redacted texts differ only where the stored one has a mark. A mark stands for
// one word and no more, so that a flag which was added after a credential is still noticed.
func Matches(stored, now string) bool {
	const oneWord = `(?:"[^"]*"|'[^']*'|[^\s"';&|]+)`
	pattern := strings.ReplaceAll(regexp.QuoteMeta(stored), regexp.QuoteMeta(Mark), oneWord)
	matches, _ := regexp.MatchString(`\A`+pattern+`\z`, now) // only invalid UTF-8 fails, and equality covers that
	return matches || stored == now
}
