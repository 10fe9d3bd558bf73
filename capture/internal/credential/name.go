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

// A meaning is what a name says about the value that is given under it.
type meaning int

const (
	ordinary meaning = iota
	doubtful         // the value is a credential if it looks like one
	certain
)

// nameRules decide what a name means; the first that matches has the last word. They see the name as
// lower-case words joined by "_". A pattern that asks for no "_" before a word also finds it in a run-together name.
var nameRules = []struct {
	meaning meaning
	pattern *regexp.Regexp
}{
	// It says where a credential is kept, or something about one: --api-key-file, HF_TOKEN_PATH.
	{ordinary, regexp.MustCompile(`(file|path|dir|_env|_var|_name|_url|_type|_mode|_stdin|_length|_ttl)$`)},
	// These mean a credential wherever they stand: PGPASSWORD, SECRET_KEY_BASE, API_KEY_PROD.
	{certain, regexp.MustCompile(`(secret|pass(word|wd|phrase)|credential|authori[sz]ation|cookie)s?(_|$)`)},
	{certain, regexp.MustCompile(`(api|access|auth|bearer|private|refresh|secret|hf|hub)_?(key|token)s?(_|$)`)},
	// The shell's working folder, lists of ids, and a request's hint to the prefix cache, which is often a hash.
	{ordinary, regexp.MustCompile(`^(old)?pwd$|token_ids?$|^prompt_cache_key$`)},
	// Inference has tokens, keys and passes of its own: max_token, eos_token, routing_key, --opt-pass.
	{doubtful, regexp.MustCompile(`(^|_)(max|min|num)(_\w*)?token$|(^|_)(` + vocabularyWords + `)_?token$`)},
	{doubtful, regexp.MustCompile(`(^|_)(` + keyWords + `)_?keys?$`)},
	{doubtful, regexp.MustCompile(`(^|_)(by|com|forward|single|multi|first|second|opt|fuse|fusion|compil\w+)_?pass$`)},
	// These mean a credential at the end of a name: X_TOKEN, DB_PASS, sig.
	{certain, regexp.MustCompile(`(keys?|token|signature|jwt|auth|pass|pwd|(^|_)(sig|pw|pat|creds|bearer|hft))$`)},
	// Elsewhere, or in the plural, they may mean anything: TOKEN_PROD, AUTH_HEADER, --max-tokens.
	{doubtful, regexp.MustCompile(`(key|token|signature|jwt|(^|_)auth)s?(_|$)`)},
}

const vocabularyWords = `eos|bos|eot|eog|pad|unk|sep|cls|mask|special|stop|start|end|image|video|audio|think|tool|` +
	`thinking|reasoning|prompt|completion|input|output|draft|speculative|new|first|last|next|nth|per|n`

const keyWords = `cache|sort|primary|public|prompt|input|output|extra|routing|quantize|hot|mon|tur`

// named reports whether the name of a variable, flag, header, query parameter or JSON key may stand for a credential.
// Its value has the last word, in isSetting.
func named(name string) bool { return meaningOf(name) != ordinary }

// meanings spares the rules for the keys that recur in every request of a large file.
var meanings sync.Map

func meaningOf(name string) meaning {
	known, found := meanings.Load(name)
	if !found {
		known = classify(name)
		meanings.Store(name, known)
	}
	return known.(meaning)
}

func classify(name string) meaning {
	name = strings.ToLower(camelHump.ReplaceAllString(name, "${1}${3}_${2}${4}"))
	name = strings.Trim(nonLetter.ReplaceAllString(name, "_"), "_")
	for _, rule := range nameRules {
		if rule.pattern.MatchString(name) {
			return rule.meaning
		}
	}
	return ordinary
}
