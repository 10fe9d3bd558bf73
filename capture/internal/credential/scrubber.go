package credential

import (
	"cmp"
	"encoding/json"
	"html"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A value shorter than this is removed only as a whole word, or it would eat parts of other words.
const shortestAnywhere = 8

var plainWord = regexp.MustCompile(`^\w+$`)

// A Scrubber removes known credentials from any text, in each form in which a server may echo them.
type Scrubber struct{ pattern *regexp.Regexp }

// NewScrubber makes a Scrubber of these values. Empty ones are ignored.
func NewScrubber(values []string) Scrubber {
	var forms []string
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		if value = strings.ToValidUTF8(strings.TrimSpace(value), ""); value == "" {
			continue
		}
		quoted, _ := json.Marshal(value) // a string cannot fail
		forms = append(forms, value, string(quoted[1:len(quoted)-1]), strings.ReplaceAll(value, "/", `\/`),
			url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value))
		if decoded, err := url.PathUnescape(value); err == nil {
			forms = append(forms, strings.ToValidUTF8(decoded, "\uFFFD"))
		}
	}
	if len(forms) == 0 {
		return Scrubber{}
	}
	// The longest come first, so that a value which begins with another is removed whole.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	forms = slices.Compact(forms)
	for i, form := range forms {
		forms[i] = regexp.QuoteMeta(form)
		if len(form) < shortestAnywhere && plainWord.MatchString(form) {
			forms[i] = `\b` + form + `\b`
		}
	}
	return Scrubber{regexp.MustCompile(strings.Join(forms, "|"))}
}

// Scrub puts a mark in place of each of the values.
func (s Scrubber) Scrub(text string) string {
	if s.pattern == nil {
		return text
	}
	return s.pattern.ReplaceAllLiteralString(text, Mark)
}

// OfEnvironment lists the credentials that a server's process inherits, and may print.
func OfEnvironment() (values []string) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if len(value) >= shortestAnywhere && named(name) && !isSetting(name, value) {
			values = append(values, value)
			for listed := range strings.SplitSeq(value, ",") {
				if len(listed) >= shortestAnywhere {
					values = append(values, listed)
				}
			}
		}
	}
	return values
}
