package report

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// klGist explains KL. The summary has it if it gives a KL, and otherwise the list of terms does.
const klGist = "the gap between the servers' next-token probabilities"

// term is a word of the trade or of this tool. A report explains those that it uses, once each.
type term struct {
	uses    *regexp.Regexp
	meaning string
}

var terms = sync.OnceValue(func() []term {
	define := func(pattern, meaning string) term { return term{regexp.MustCompile(`\b(` + pattern + `)\b`), meaning} }
	return []term{
		define(`KL`, "KL is "+klGist+"."),
		define(`nats?`, "Nats are the unit of KL and of logprobs: 1 nat is a factor of 2.7 in probability."),
		define(`[Ll]ogprobs?`, "A logprob is the logarithm of the probability that a server gives to a token."),
		define(`margins?`, "The margin is the largest KL that passes. It grows with stock's own noise."),
		define(`stock's (own )?noise|[Ss]tock against itself`,
			"Stock's own noise, or stock against itself, is how far stock's results move "+
				"when it repeats a request or does the same sums in another order."),
		define(`rounding probe`, "In the rounding probe stock scores its own answers again, "+
			"with its sums in another order."),
		define(`[Tt]wins?`, "Twins are one prompt after different short leads. A lead changes every rounding error "+
			"and leaves a fault as it is, so what repeats in them is no rounding."),
		define(`flips?|near-ties?`, "A flip is a change of the likeliest token. Rounding alone flips a near-tie, "+
			"where two tokens are about as likely, and the texts then part ways."),
		define(`last bit`, "Rounding alone changes the last bit of a result, and now and then the text. "+
			"Neither counts against a patch."),
		define(`spikes?`, "A spike is one position with a KL far above the rest."),
		define(`(on|to) stock's tokens|[Ff]ollowing`,
			"On stock's tokens, or following, means that the patched server is made to go on from stock's text, "+
				"so that both are compared after the same words even where it would have chosen others."),
		define(`[Pp]refill`, "Prefill is the server's work on the prompt, up to the first token. "+
			"Decoding makes the rest."),
		define(`reference server|the reference`,
			"The reference is a more precise server that stands in for the truth."),
		define(`95% intervals?`, "A 95% interval is the range that the true figure lies in 19 times out of 20."),
		define(`p9\d`, "p90, p95 and p99 are the values that 90%, 95% and 99% of all stay under."),
		define(`TTFT|TPOT`, "TTFT is the time to the first token, and TPOT the time per output token after it."),
		define(`[Nn]umerics`, "Numerics is the check that the servers give the same results."),
		define(`\d+n \+ \d+`, "A length written as 64n + 16 is any multiple of 64, plus 16."),
		define(`GTT`, "GTT is host memory that a GPU uses as its own."),
		define(`behaviour stage`, "The behaviour stage is a short extra test of stopping, sampling and tool calls."),
	}
})

// explained adds a section on the terms that the document and some further texts use, and do not explain themselves.
func (d document) explained(further ...string) document {
	texts := append([]string{d.Title}, further...)
	for _, line := range d.Summary {
		texts = append(texts, line.Text)
	}
	for _, part := range d.Sections {
		texts = append(texts, slices.Concat([]string{part.Title}, part.Items, part.Notes, orZero(part.Table).Head)...)
		for _, current := range orZero(part.Table).Rows {
			for _, value := range current.Cells {
				texts = append(texts, value.Lines...)
			}
		}
	}
	all := strings.Join(distinct(texts), "\n") // tables repeat themselves, and matching is slow
	used := section{Title: "Terms", rank: glossary}
	for _, term := range terms() {
		said := strings.Contains(term.meaning, klGist) && strings.Contains(all, klGist)
		if !said && term.uses.MatchString(all) {
			used.Items = append(used.Items, term.meaning)
		}
	}
	if len(used.Items) > 0 {
		d.Sections = append(slices.Clip(d.Sections), used)
	}
	return d
}
