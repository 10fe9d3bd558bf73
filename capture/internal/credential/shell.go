package credential

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A word is one word of a shell command, without its quotes and escapes.
type word struct {
	text       string
	letters    []letter // one for each byte of text
	start, end int      // in the command
	operator   bool     // such as ; or |
}

// A letter says where a byte of a word came from.
type letter struct {
	start, end int  // in the command, with its backslash if it has one
	quote      byte // the quotation mark that it stands within, or 0
}

// splitWords splits a command much as sh does, but takes any text: a quotation mark that is never closed is a letter,
// and comments are read too, since a credential may stand in one.
func splitWords(command string) (words []word) {
	for at := 0; at < len(command); {
		switch {
		case strings.HasPrefix(command[at:], "\\\n"):
			at += 2
		case strings.IndexByte(blanks, command[at]) >= 0:
			at++
		case strings.IndexByte(operators, command[at]) >= 0:
			words = append(words, word{text: command[at : at+1], operator: true})
			at++
		default:
			next := readWord(command, at)
			words, at = append(words, next), next.end
		}
	}
	return words
}

// Paths lists all in a command that could be a path, with its variables and a leading ~ filled in.
func Paths(command string) (paths []string) {
	for _, w := range splitWords(command) {
		text := os.ExpandEnv(w.text)
		parts := strings.FieldsFunc(text, func(r rune) bool { return isSeparator(r) || r == '=' || r == ' ' })
		for _, path := range append(parts, text) {
			if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
				path = os.Getenv("HOME") + "/" + rest
			}
			if !w.operator && path != "" && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

const (
	blanks    = " \t\r"
	operators = "\n;&|()<>"
)

func readWord(command string, start int) word {
	w := word{start: start}
	var text []byte
	var quote byte
	at, braceEnd := start, 0
	for ; at < len(command); at++ {
		c, rest := command[at], command[at+1:]
		if quote == 0 && at >= braceEnd && strings.IndexByte(blanks+operators, c) >= 0 {
			break
		}
		if c == '$' && strings.HasPrefix(rest, "{") {
			braceEnd = at + 1 + strings.IndexByte(rest, '}') // ${NAME:-two words} is one word
		}
		switch {
		case quote == 0 && c == '$' && strings.HasPrefix(rest, "'"): // $'...' is a kind of quote, and no variable
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\'') && strings.IndexByte(rest, c) >= 0:
			quote = c
		case c == '\\' && rest != "" && (quote == 0 || quote == '"' && strings.IndexByte("\"\\$`\n", rest[0]) >= 0):
			if at++; rest[0] != '\n' {
				text, w.letters = append(text, rest[0]), append(w.letters, letter{at - 1, at + 1, quote})
			}
		default:
			text, w.letters = append(text, c), append(w.letters, letter{at, at + 1, quote})
		}
	}
	w.text, w.end = string(text), at
	return w
}

// argument is a word that no shell has to split, as if all of it stood in double quotes.
func argument(text string) word {
	w := word{text: text, end: len(text)}
	for at := range len(text) {
		w.letters = append(w.letters, letter{at, at + 1, '"'})
	}
	return w
}

// quotedBefore reports whether the letter before a position stands within quotes.
func (w word) quotedBefore(at int) bool { return at > 0 && w.letters[at-1].quote != 0 }

// inCommand moves a span of the word's text to the command. A value that has quotes of its own takes them along.
func (w word) inCommand(s span) span {
	switch {
	case s.end < len(w.text) || w.quotedBefore(s.start):
		s.start, s.end = w.letters[s.start].start, w.letters[s.end-1].end
	case s.start == 0:
		s.start, s.end = w.start, w.end
	default:
		s.start, s.end = w.letters[s.start-1].end, w.end
	}
	return s
}

var (
	// reference matches a value that comes wholly from a variable or another command.
	reference = regexp.MustCompile(`^(\$\w*|\$\{\w+(:?\?[^}]*|:?-)?\}|\$\(.*\)|` + "`.*)$")
	// variable matches a use of a variable. Its groups are the name and the default, if there is one.
	variable = regexp.MustCompile(`\$\{?(\w+)(?:\}|:?[-=]([^}]*)\}|:?\?[^}]*\})?`)
)

// expansions lists what a value with variables in it can come to: with the environment, and with each default.
func expansions(value string) (forms []string) {
	if strings.HasPrefix(value, "$(") || strings.HasPrefix(value, "`") {
		return nil // only running it would tell
	}
	for _, use := range variable.FindAllStringSubmatch(value, -1) {
		forms = append(forms, use[2])
	}
	if forms == nil {
		return nil
	}
	return append(forms, variable.ReplaceAllStringFunc(value, func(text string) string {
		use := variable.FindStringSubmatch(text)
		return cmp.Or(os.Getenv(use[1]), use[2])
	}))
}
