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

// ForcesAnyPrompt reports whether an answer can be forced on the server's usual routes, and so also after a picture.
func (s *Server) ForcesAnyPrompt() bool { return s.Dialect == "llamacpp" && s.Supports.ForcedDecoding }

// CausedByOutput reports whether the server failed over what the model wrote. llama.cpp refuses to send text that
// is not valid UTF-8, which a harmless flip can lead a model into.
func (f *Failure) CausedByOutput() bool {
	return strings.Contains(f.Message, "Failed to parse input at pos")
}

var constrainingField = regexp.MustCompile(
	`"\w*(?:grammar|guided|structured|response_format|json_schema|tools)\w*"\s*:\s*(?:\{|"[^"]|\[\s*[^\]\s])`)

// Constrains reports whether body fields hold the answer to a form, as a schema, a grammar or tools do.
func Constrains(fields []byte) bool { return constrainingField.Match(fields) }

// LogprobsAdvice says what may make a server that gives no logprobs give them. It ends a sentence, or is empty.
func (s *Server) LogprobsAdvice() string {
	return map[string]string{
		"trtllm": ", or turn off speculative decoding, under which TensorRT-LLM gives none",
		"lmdeploy": ", or start it with --backend pytorch --logprobs-mode raw_logprobs " +
			"(TurboMind's come after the sampling filters, and are of no use)",
	}[s.Dialect]
}

var toolsField = regexp.MustCompile(`"tools"\s*:\s*\[\s*\{`)

// RefusesLogprobs reports whether the server turns down a request with these body fields if it asks for logprobs.
func (s *Server) RefusesLogprobs(fields []byte) bool {
	return s.Supports.NoToolLogprobs && (toolsField.Match(fields) || toolsField.MatchString(s.ExtraBody))
}

// LogprobQuirks say where a server's logprobs are not simply the model's, in sentences that begin with its name.
func (s *Server) LogprobQuirks(name string) (sentences []string) {
	switch s.Logprobs {
	case LogprobsRestored:
		sentences = append(sentences, name+" gives logprobs that are too low, because it counts the unlisted tokens "+
			"twice. inferpair works out the right ones and compares those, but other clients get the wrong ones.")
	case LogprobsMoving:
		sentences = append(sentences, name+" gives logprobs that change with the number of alternatives asked for, "+
			"so they can be compared only with those of a server that does the same.")
	}
	if s.Supports.IgnoreEOSEditsLogits {
		sentences = append(sentences, name+" changes its logprobs under ignore_eos, so answers are not held to a "+
			"fixed length, and speed may be compared on unequal outputs.")
	}
	return sentences
}

// LogprobsConflict says why equal logits would give two servers different stored logprobs, or is empty.
func LogprobsConflict(a, b *Server) string {
	either := func(kind string) bool { return a.Logprobs == kind || b.Logprobs == kind }
	switch {
	case a.Logprobs == b.Logprobs:
	case either("") && (either(LogprobsRestored) || either(LogprobsMoving)):
		return "one server's logprobs change with the number of alternatives that is asked for, and the other's " +
			"capture does not record whether its own do; take that capture again with this release"
	case either(LogprobsMoving):
		return "only one server's logprobs change with the number of alternatives that is asked for, so equal logits " +
			"would look different; make that server give the raw logprobs of its whole vocabulary, or use --text-only"
	}
	return ""
}
