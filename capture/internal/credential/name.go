// Package credential finds credentials in commands, URLs, headers and JSON, and keeps them out of what is stored
// or shown. A credential is known by the name that it is given under, and from then on by its value.
package credential

import (
	"regexp"
	"strings"
	"sync"
)

var (
	camelHump = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)
	nonLetter = regexp.MustCompile(`[^a-z]+`)
)

// nameRules decide what a name stands for; the first that matches has the last word. They see the name as
// lower-case words joined by "_". A pattern that asks for no "_" before a word also finds it in a run-together name.
var nameRules = []struct {
	credential bool
	pattern    *regexp.Regexp
}{
	// It says where a credential is kept, or something about one: --api-key-file, HF_TOKEN_PATH.
	{false, regexp.MustCompile(`(file|path|dir|_env|_var|_name|_url|_type|_mode|_stdin|_length|_ttl)$`)},
	// It is a switch, so the word after it is not its value: --no-auth.
	{false, regexp.MustCompile(`^(no|disable|enable|skip|require)_`)},
	// These mean a credential wherever they stand: PGPASSWORD, SECRET_KEY_BASE, API_KEY_PROD.
	{true, regexp.MustCompile(`(secret|pass(word|wd|phrase)|credential|authori[sz]ation|cookie)s?(_|$)`)},
	{true, regexp.MustCompile(`(api|access|auth|bearer|private|refresh|secret|hf|hub)_?(key|token)s?(_|$)`)},
	// Inference has tokens, keys and passes of its own: --max-num-batched-tokens, eos_token, prompt_cache_key.
	{false, regexp.MustCompile(`(^|_)(max|min|num)(_\w*|new|total|input|output|batched)?tokens?$`)},
	{false, regexp.MustCompile(`(^|_)(` + vocabularyWords + `)_?tokens?$`)},
	{false, regexp.MustCompile(`(^|_)(cache|sort|primary|public|prompt|input|output|hot|mon|tur)_?keys?$`)},
	{false, regexp.MustCompile(`(^|_)(by|com|forward|single|multi|first|second|fusion|compilation)_?pass$`)},
	// The shell's working folder.
	{false, regexp.MustCompile(`^(old)?pwd$`)},
	// These mean a credential at the end of a name: X_TOKEN, DB_PASS, sig. Elsewhere they do not: --token-ids.
	{true, regexp.MustCompile(`((key|token|signature|jwt)s?|auth|pass|pwd|(^|_)(sig|pw|pat|creds|bearer|hft))$`)},
}

const vocabularyWords = `eos|bos|eot|eog|pad|unk|sep|cls|mask|special|stop|start|end|image|video|audio|think|` +
	`thinking|reasoning|prompt|completion|input|output|draft|speculative|new|first|last|next|nth|per|n`

// named reports whether the name of a variable, flag, header, query parameter or JSON key stands for a credential.
func named(name string) bool {
	verdict, known := verdicts.Load(name)
	if !known {
		verdict = classify(name)
		verdicts.Store(name, verdict)
	}
	return verdict.(bool)
}

// verdicts spares the rules for the keys that recur in every request of a large file.
var verdicts sync.Map

func classify(name string) bool {
	name = strings.ToLower(camelHump.ReplaceAllString(name, "${1}${3}_${2}${4}"))
	name = strings.Trim(nonLetter.ReplaceAllString(name, "_"), "_")
	for _, rule := range nameRules {
		if rule.pattern.MatchString(name) {
			return rule.credential
		}
	}
	return false
}

var (
	onOrOff = regexp.MustCompile(`^(?i:|0|1|true|false|yes|no|on|off|none|null)$`)
	counts  = regexp.MustCompile(`^-?\d{1,7}[kKM]?(,\d{1,7})*$`)
)

// isSetting reports whether a value shows that its name, whatever it sounds like, is an ordinary setting.
func isSetting(name, value string) bool {
	return onOrOff.MatchString(value) || strings.HasSuffix(strings.ToLower(name), "tokens") && counts.MatchString(value)
}
