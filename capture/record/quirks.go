package record

import (
	"regexp"
	"strings"
)

// This file knows how servers spell things in what a capture stores, so that readers of captures need not.

// specialToken matches spellings such as </s>, <|im_end|> and [EOS]. llama.cpp spells these tokens as nothing.
var specialToken = regexp.MustCompile(`^(|<.*>|\[.*\])$`)

// IsSpecialToken reports whether a token's text looks like that of a control token, such as end-of-sequence.
func IsSpecialToken(text string) bool { return specialToken.MatchString(text) }

var specialTokenInText = regexp.MustCompile(`<[^<>\s]*>|\[[^\[\]\s]*\]`)

// WithoutSpecialTokens removes from a text all that looks like a control token. Only some servers print those.
func WithoutSpecialTokens(text string) string { return specialTokenInText.ReplaceAllString(text, "") }

// OmitsTextlessTokens reports whether the server's chat stream has no entry for a token that adds no text, while it
// counts the tokens as it goes. SGLang does so unless a parser of reasoning or tool calls is on.
func (s *Server) OmitsTextlessTokens() bool { return s.Dialect == "sglang" }

// CausedByOutput reports whether the server failed over what the model wrote. llama.cpp refuses to send text that
// is not valid UTF-8, which a harmless flip can lead a model into.
func (f *Failure) CausedByOutput() bool {
	return strings.Contains(f.Message, "Failed to parse input at pos")
}

var constrainingField = regexp.MustCompile(
	`"\w*(?:grammar|guided|structured|response_format|json_schema|tools)\w*"\s*:\s*(?:\{|"[^"]|\[\s*[^\]\s])`)

// Constrains reports whether body fields hold the answer to a form, as a schema, a grammar or tools do.
func Constrains(fields []byte) bool { return constrainingField.Match(fields) }
