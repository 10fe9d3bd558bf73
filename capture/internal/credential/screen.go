package credential

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Screen prepares the commands and addresses of one report, which people paste in public. No list of credentials'
// names is complete, so it turns the rule round: it shows a value only if that is known to be harmless. Any other
// becomes a mark with a number, and equal values get equal numbers.
type Screen struct {
	known  []string
	hidden []string
}

// Allow adds values that the report shows anyway, such as the names of a model and of a program.
func (s *Screen) Allow(values ...string) { s.known = append(s.known, values...) }

func (s *Screen) hide(value string) string {
	if !slices.Contains(s.hidden, value) {
		s.hidden = append(s.hidden, value)
	}
	return fmt.Sprintf("%s#%d", Mark, slices.Index(s.hidden, value)+1)
}

// Command screens shell text. What it shows stays as it was written.
func (s *Screen) Command(command string) string {
	var out strings.Builder
	var simple []word // the words since the last operator
	done := 0
	flush := func() {
		var texts []string
		for _, w := range simple {
			texts = append(texts, w.text)
		}
		for i, shown := range s.Arguments(texts) {
			if w := simple[i]; shown != w.text {
				if len(w.text) < w.end-w.start {
					shown = "'" + strings.ReplaceAll(shown, "'", `'\''`) + "'"
				}
				out.WriteString(command[done:w.start] + shown)
				done = w.end
			}
		}
		simple = nil
	}
	for _, w := range splitWords(command) {
		if w.operator {
			flush()
		} else {
			simple = append(simple, w)
		}
	}
	flush()
	return out.String() + command[done:]
}

var setting = regexp.MustCompile(`(?s)^(--?[a-zA-Z][\w.-]*|[A-Z_][A-Z\d_]*)=(.*)$`)

// Arguments screens a program's name and arguments.
func (s *Screen) Arguments(args []string) (shown []string) {
	value, flag := s.value, ""
	if len(args) > 0 && args[0] == "inferpair" {
		value = s.ownValue
	}
	for _, arg := range args {
		name := flag
		if flag = ""; flagName.MatchString(arg) {
			flag = arg
		} else if parts := setting.FindStringSubmatch(arg); parts != nil && strings.HasPrefix(arg, "-") {
			arg = parts[1] + "=" + value(parts[1], parts[2])
		} else {
			arg = value(name, arg)
		}
		shown = append(shown, arg)
	}
	return shown
}

// ownValue screens an argument of inferpair itself. Its flags are known, and only these take text that may be private.
func (s *Screen) ownValue(flag, value string) string {
	name := strings.TrimLeft(flag, "-")
	for _, side := range []string{"stock", "patched", "reference"} {
		if name = strings.TrimPrefix(name, side+"-"); name == side {
			name = "url"
		}
	}
	switch name {
	case "cmd", "stop-cmd", "build":
		return s.Command(value)
	case "url", "proxy", "metrics-url":
		if flag == "--reference" && s.isHarmless("", value) { // to compare, that is a folder
			return value
		}
		return s.URL(value)
	case "extra-body":
		return s.JSON(value)
	case "header", "env":
		return s.value(flag, value)
	case "prompt-template":
		return s.hide(value)
	}
	return s.URLsIn(value)
}

// value screens a word that follows a flag, or none.
func (s *Screen) value(flag, value string) string {
	if parts := setting.FindStringSubmatch(value); parts != nil && !strings.ContainsAny(value, " \n") &&
		!looksSecret(parts[1]) && strings.Trim(parts[2], "=") != "" {
		return parts[1] + "=" + s.value(parts[1], parts[2])
	}
	first, _, _ := strings.Cut(strings.TrimSpace(value), " ")
	switch named := header.FindStringSubmatch(value); {
	case s.isHarmless(flag, value):
		return value
	case anyURL.FindString(value) == value:
		return s.URL(value)
	case strings.HasPrefix(first, "{") && json.Valid([]byte(value)):
		return s.JSON(value)
	case named != nil && strings.HasPrefix(value, named[1]+": "):
		kind := scheme.FindString(named[2])
		return named[1] + ": " + kind + s.value(named[1], named[2][len(kind):])
	case len(splitWords(value)) > 1 &&
		(setting.MatchString(first) || flagName.MatchString(first) || s.isHarmless("", first)):
		return s.Command(value) // as after sh -c or ssh
	}
	return s.hide(value)
}

// JSON screens the strings of an object. Its keys and numbers are shown.
func (s *Screen) JSON(object string) string {
	var out strings.Builder
	key := ""
	for at := 0; at < len(object); {
		end := tokenEnd(object, at)
		token := object[at:end]
		switch isString := token[0] == '"' && len(token) > 1; {
		case isString && strings.HasPrefix(strings.TrimLeft(object[end:], " \t\r\n"), ":"):
			key = "--" + unquote(token)
		case isString && !s.isHarmless(key, unquote(token)) && !specialToken.MatchString(unquote(token)):
			token = `"` + s.hide(unquote(token)) + `"`
		}
		out.WriteString(token)
		at = end
	}
	return out.String()
}

var (
	anyURL   = regexp.MustCompile(`\b[a-z][a-z\d+]*://[^\s"'«»]*[^\s"'«».,:;)]`)
	urlParts = regexp.MustCompile(`(?s)^([a-z][a-z\d+]*://)?(?:([^/]*)@)?([^/?#]*)([^?#]*)(?:([?#])(.*))?$`)
)

// URL screens an address, with or without its scheme.
func (s *Screen) URL(address string) string {
	parts := urlParts.FindStringSubmatch(address)
	unless := func(harmless bool, value string) string {
		if harmless || value == "" || value == Mark {
			return value
		}
		return s.hide(value)
	}
	user := parts[2]
	if user != "" {
		user = unless(false, user) + "@"
	}
	labels, segments := strings.Split(parts[3], "."), strings.Split(parts[4], "/")
	for i, label := range labels {
		labels[i] = unless(!looksSecret(label), label) // a tunnel's random name is all that guards it
	}
	for i, segment := range segments {
		segments[i] = unless(usualSegment.MatchString(segment) || usualFile.MatchString(segment), segment)
	}
	return parts[1] + user + strings.Join(labels, ".") + strings.Join(segments, "/") + parts[5] + unless(false, parts[6])
}

// URLsIn screens the addresses in one of inferpair's own sentences.
func (s *Screen) URLsIn(text string) string { return anyURL.ReplaceAllStringFunc(text, s.URL) }

// Echoes is a function that screens what a server wrote, which may repeat any of the values that have been hidden.
func (s *Screen) Echoes() func(string) string {
	long := slices.DeleteFunc(slices.Clone(s.hidden), func(value string) bool { return len(value) < shortestValue })
	for _, value := range long {
		if _, password, found := strings.Cut(value, ":"); found && len(password) >= shortestValue {
			long = append(long, password)
		}
	}
	return NewScrubber(long).Scrub
}
