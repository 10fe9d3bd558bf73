package credential

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// InCommand finds the credentials in a shell command, and in the commands and JSON that are quoted within it.
func InCommand(command string) Found {
	var search commandSearch
	spans := search.command(command)
	// In "V=abc; X_TOKEN=$V" the variable V is a credential too, whatever its name.
	for _, s := range spans {
		if use := variable.FindStringSubmatch(s.value); use != nil && use[0] == s.value {
			search.aliases = append(search.aliases, use[1])
		}
	}
	if search.aliases != nil {
		spans = search.command(command)
	}
	return Found{text: command, spans: spans}
}

// InArguments finds the credentials in each argument of a program. An argument may be a whole command.
func InArguments(args []string) (found []Found) {
	var before []word
	for _, arg := range args {
		next := argument(arg)
		spans := commandSearch{}.word(before, next)
		if json.Valid([]byte(arg)) {
			spans = append(spans, InJSON(arg).spans...)
		} else {
			spans = append(spans, InCommand(arg).spans...)
		}
		found, before = append(found, Found{text: arg, spans: spans}), append(before, next)
	}
	return found
}

type commandSearch struct {
	aliases []string // variables that are known to hold credentials
}

func (c commandSearch) named(name string) bool {
	return named(name) || slices.Contains(c.aliases, name)
}

func (c commandSearch) command(text string) []span {
	spans := slices.Concat(argument(text).inJSON(), inURLs(text), inURLPaths(text), afterSchemes(text, false))
	for _, use := range variable.FindAllStringSubmatchIndex(text, -1) {
		if name := text[use[2]:use[3]]; use[4] >= 0 && c.named(name) { // ${HF_TOKEN:-default}
			spans = append(spans, valueAt(text, use[4], use[5], name)...)
		}
	}
	words := splitWords(text)
	for i, w := range words {
		if w.operator || w.text == "" {
			continue
		}
		within := c.word(words[:i], w)
		if wasQuoted := len(w.text) < w.end-w.start; wasQuoted && json.Valid([]byte(w.text)) {
			within = append(within, w.inJSON()...)
		} else if wasQuoted {
			within = append(within, c.command(w.text)...)
		}
		for _, s := range within {
			spans = append(spans, w.inCommand(s))
		}
	}
	return spans
}

var (
	// announcer matches a word whose value is the next word: "--name", also after an "=", and "name:".
	announcer = regexp.MustCompile(`(?:^|=)--?([\w.-]+)$|^([\w.-]+):$`)
	// likelySwitch matches the name of a flag that takes no value, such as --no-auth or --allow-credentials.
	likelySwitch = regexp.MustCompile(`^(no|disable|enable|skip|require|allow)[_-]`)
	anyFlag      = regexp.MustCompile(`^--|^-[a-zA-Z]{1,4}$`)
	// header leaves out a value that begins with a slash, which makes "secrets:/run" a mount and no header.
	header     = regexp.MustCompile(`^(?:[\w-]+=)?([\w-]+):[ \t]*([^/\s].*)$`)
	assignment = regexp.MustCompile(`[\w.-]+=`)
	// shortFlags matches two words, one to a line, that end in a user with a password, as curl takes them, or in a
	// word after -k.
	shortFlags = regexp.MustCompile(`(?:^(?:-[uU]|--(?:proxy-)?user)\n|\n(?:-[uU]|--(?:proxy-)?user=))` +
		`([\w.@+-]+:[^/].*)$|^-k\n([^\s/-][^\s/]*)$`)
	listedKey = regexp.MustCompile(`^\w[\w.~+/=-]{3,}$`)
)

// word finds the credentials that a word's own name announces, or the words before it.
func (c commandSearch) word(before []word, w word) (spans []span) {
	from := func(start int, name string) {
		for _, s := range valueAt(w.text, start, len(w.text), name) {
			// Within single quotes of its own, a dollar sign is part of the value.
			s.reference = s.reference && (w.letters[s.start].quote != '\'' || w.quotedBefore(s.start))
			spans = append(spans, s)
		}
	}
	previous := ""
	if len(before) > 0 {
		previous = before[len(before)-1].text
	}
	if name := announcer.FindStringSubmatch(previous); name != nil && named(name[1]+name[2]) {
		isValue := !anyFlag.MatchString(w.text) && !scheme.MatchString(w.text+" ") || strings.Contains(w.text, " ")
		if isValue && (!likelySwitch.MatchString(name[1]) || looksSecret(w.text)) {
			from(0, name[1]+name[2])
		}
	} else if continuesKeys(before, w) {
		from(0, "")
	}
	if at := shortFlags.FindStringSubmatchIndex(previous + "\n" + w.text); at != nil {
		start := max(at[2], at[4]) - len(previous+"\n")
		if value := w.text[max(start, 0):]; start >= 0 && !quantity.MatchString(value) && !strings.HasPrefix(value, "$") {
			from(start, "")
		}
	}
	if at := header.FindStringSubmatchIndex(w.text); at != nil && named(w.text[at[2]:at[3]]) {
		from(at[4], w.text[at[2]:at[3]])
	}
	for _, at := range assignment.FindAllStringIndex(w.text, -1) {
		name, value := w.text[at[0]:at[1]-1], w.text[at[1]:]
		inQuery := strings.ContainsAny(w.text[:at[0]], "?&")
		// "NAME=a b" in quotes is a command that begins with an assignment, unless it is given as one setting.
		oneSetting := slices.Contains([]string{"-e", "--env", "env", "export"}, previous) ||
			strings.HasPrefix(name, "-") && at[0] == 0 && !strings.Contains(value, " -")
		isCommand := w.quotedBefore(at[1]) && strings.ContainsAny(value, blanks+"\n") && !oneSetting
		if !inQuery && !isCommand && c.named(name) {
			from(at[1], name)
		}
	}
	return spans
}

// inJSON finds the credentials in a word's JSON, where the shell fills in a variable unless single quotes forbid it.
func (w word) inJSON() []span {
	spans := InJSON(w.text).spans
	for i, s := range spans {
		spans[i].reference = reference.MatchString(s.value) && w.letters[s.start].quote != '\''
	}
	return spans
}

// continuesKeys reports whether a word is a further value of --api-key, of which vLLM takes any number.
func continuesKeys(before []word, w word) bool {
	for _, earlier := range slices.Backward(before) {
		if !listedKey.MatchString(w.text) {
			break
		}
		if w = earlier; w.text == "--api-key" || w.text == "--api-keys" {
			return true
		}
	}
	return false
}

// scheme matches the word before the credential in an Authorization header.
var scheme = regexp.MustCompile(`^(?i:bearer|basic|token) +`)

// valueAt is the span of a value that was given under a credential's name. It is empty if the value is harmless.
func valueAt(text string, start, end int, name string) []span {
	start += len(scheme.FindString(text[start:end]))
	value := text[start:end]
	if isSetting(name, value) {
		return nil
	}
	return []span{{start: start, end: end, value: value, reference: reference.MatchString(value)}}
}
