package credential

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var (
	// The keys within these objects name a JSON schema's properties, so "password" there is no credential.
	schemaObjects = []string{"properties", "patternProperties", "$defs", "definitions", "dependentRequired"}
	// These fields of a request hold the prompt or tokens, and are kept as they are.
	promptFields = []string{"prompt", "messages", "logit_bias"}
	// A shorter number is more likely a setting.
	longNumber = regexp.MustCompile(`^\d{4,}$`)
	// markInText matches a mark where redaction puts one within a longer text: after a scheme, or in a URL.
	markInText = regexp.MustCompile(`(?i:(bearer|basic) +|://|=)` + regexp.QuoteMeta(Mark))
)

const longestTokenID = 7 // digits

// A member is the key of an object's member, or of the array that an element is in.
type member struct {
	key        string
	credential string // of its own key and those around it, the one that sounds most like a credential's name
}

func (m member) listsHeaders() bool { return strings.HasSuffix(m.key, "headers") }

// InJSON finds the credentials in a request body or a part of one: the values under a credential's name at any depth,
// and those in URLs. It reads leniently, since JSON within a command may have variables in it or be Python's.
func InJSON(text string) Found {
	found := Found{text: text}
	var path []member // of the objects and arrays that are open
	var current member
	for at := 0; at < len(text); {
		end := tokenEnd(text, at)
		var outer member
		if len(path) > 0 {
			outer = path[len(path)-1]
		}
		switch c := text[at]; {
		case c == '{' || c == '[':
			if slices.Contains(schemaObjects, outer.key) {
				current = member{credential: outer.credential}
			}
			path = append(path, current)
		case c == '}' || c == ']':
			if path = path[:max(len(path)-1, 0)]; len(path) == 0 {
				current = member{}
			} else {
				current = path[len(path)-1]
			}
		case len(path) == 0:
		case end-at > 1 && (c == '"' || c == '\'') && strings.HasPrefix(strings.TrimLeft(text[end:], " \t\r\n"), ":"):
			key := unquote(text[at:end])
			if current = (member{key, outer.credential}); meaningOf(key) > meaningOf(outer.credential) {
				current.credential = key
			}
		case end-at > 1:
			field := current.key
			if len(path) > 1 {
				field = path[1].key
			}
			if slices.Contains(promptFields, field) {
				break
			}
			if lostCredential(text[at:end], current) {
				found.marked = append(found.marked, field)
			}
			for _, s := range inScalar(text[at:end], current) {
				s.start, s.end = s.start+at, s.end+at
				found.spans = append(found.spans, s)
			}
		}
		at = end
	}
	return found
}

// inScalar finds the credentials in a string, with its quotes, or in a number.
func inScalar(token string, of member) []span {
	isString := token[0] == '"' || token[0] == '\''
	value := unquote(token)
	secret := named(of.credential) && !isSetting(of.credential, value)
	var listed []string // the whole of a header such as "X-Api-Key: value", its name and its value
	if of.listsHeaders() {
		listed = header.FindStringSubmatch(value)
	}
	switch {
	case secret && isString:
		return []span{{start: 1, end: len(token) - 1, value: value[len(scheme.FindString(value)):]}}
	case secret && longNumber.MatchString(token) && (!namesToken(of.key) || len(token) > longestTokenID):
		return []span{{end: len(token), value: token, number: true}}
	case listed != nil && named(listed[1]):
		return []span{{start: 1, end: len(token) - 1, value: listed[2]}}
	case isString && strings.Count(value, " ") <= 1: // a URL in longer text is an example in prose
		return append(inURLs(token), afterSchemes(token, true)...)
	case isString:
		return afterSchemes(token, true)
	}
	return nil
}

// lostCredential reports whether a string has a mark where redaction puts one. Elsewhere it is the user's own text.
func lostCredential(token string, of member) bool {
	return strings.Contains(token, Mark) && (named(of.credential) || of.listsHeaders() || markInText.MatchString(token))
}

// tokenEnd is where the string, number or single byte that begins at a position ends.
func tokenEnd(text string, start int) int {
	switch first := text[start]; {
	case first == '"' || first == '\'':
		for at := start + 1; at < len(text); at++ {
			switch text[at] {
			case first:
				return at + 1
			case '\\':
				at++
			}
		}
	case first == '-' || '0' <= first && first <= '9':
		return len(text) - len(strings.TrimLeft(text[start:], "0123456789.eE+-"))
	}
	return start + 1
}

func unquote(token string) (text string) {
	if token[0] != '"' || json.Unmarshal([]byte(token), &text) != nil {
		return strings.Trim(token, `"'`)
	}
	return text
}
