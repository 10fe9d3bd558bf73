package credential

import (
	"regexp"
	"slices"
	"strings"
)

var (
	onOrOff = regexp.MustCompile(`^(?i:|0|1|true|false|yes|no|on|off|none|null)$`)
	// specialToken matches a token of a vocabulary, such as <tool_call> or [INST].
	specialToken = regexp.MustCompile(`^(<[^<>]*>|\[/?[A-Z_]+\])$`)
	// place matches a path, a URL, or a model such as "org/name-7B". Any of them may have a hash in it.
	place = regexp.MustCompile(`^[/~.]|^\w+://|^[\w.-]+/\w*[.-][\w.-]*$`)
	// issued matches well-known kinds of key by their prefixes.
	issued = regexp.MustCompile(`^(sk-|hf_|ghp_|token-)`)
	// variableWithPurpose matches a variable that says what its credential is for, such as TOKEN_PROD.
	variableWithPurpose = regexp.MustCompile(`^([A-Z\d]+_)*(TOKEN|KEY|AUTH|JWT)_[A-Z\d_]+$`)
	longRun             = regexp.MustCompile(`[a-zA-Z0-9]{8,}`)
	// readable matches a word of ordinary length with perhaps a small number, such as "bfloat16", or a number alone.
	readable = regexp.MustCompile(`^([a-zA-Z]{1,15}\d{0,2}|\d{1,11})$`)
)

// isSetting reports whether a value shows that its name, whatever it sounds like, is an ordinary setting.
func isSetting(name, value string) bool {
	inVariable := variableWithPurpose.MatchString(name) && !quantity.MatchString(value) && !place.MatchString(value)
	return onOrOff.MatchString(value) || meaningOf(name) == doubtful && !looksSecret(value) && !inVariable ||
		namesToken(name) && specialToken.MatchString(value)
}

func namesToken(name string) bool { return strings.Contains(strings.ToLower(name), "token") }

// looksSecret reports whether a value seems generated: it has a long run of letters and digits that is no word.
func looksSecret(value string) bool {
	generated := func(run string) bool { return !readable.MatchString(run) }
	isBase64 := strings.HasSuffix(value, "=") // which can begin with a slash, as a path does
	return issued.MatchString(value) ||
		(isBase64 || !place.MatchString(value)) && slices.ContainsFunc(longRun.FindAllString(value, -1), generated)
}
