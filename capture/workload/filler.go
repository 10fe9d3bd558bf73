package workload

import (
	_ "embed"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
)

//go:embed suites/filler.txt
var fillerText string

// grammar maps a symbol to the phrases that may replace it. In the file a line is "symbol: phrase|phrase",
// and within a phrase <symbol> is replaced in turn.
var grammar = sync.OnceValue(func() map[string][]string {
	rules := map[string][]string{}
	for line := range strings.Lines(fillerText) {
		if symbol, phrases, found := strings.Cut(strings.TrimSpace(line), ": "); found {
			rules[symbol] = append(rules[symbol], strings.Split(phrases, "|")...)
		}
	}
	return rules
})

// A filler writes endless English-like ASCII text. A model would learn a repeated sentence and become
// certain of every token, and certain tokens hide numerical errors, so every slot is drawn afresh.
type filler struct {
	random *rand.Rand
	text   []byte
}

func newFiller(random *rand.Rand, opening string) *filler {
	return &filler{random: random, text: []byte(opening)}
}

// atLeast returns the text so far, grown by whole sentences to the given length.
func (f *filler) atLeast(chars int) string {
	const sentencesPerParagraph = 6
	for len(f.text) < chars {
		if f.random.IntN(sentencesPerParagraph) == 0 {
			f.text = append(f.text, '\n')
		} else {
			f.text = append(f.text, ' ')
		}
		first := len(f.text)
		f.expand("sentence")
		if letter := f.text[first]; 'a' <= letter && letter <= 'z' {
			f.text[first] -= 'a' - 'A'
		}
	}
	return string(f.text)
}

func (f *filler) expand(symbol string) {
	if symbol == "number" {
		f.text = strconv.AppendInt(f.text, 2+f.random.Int64N(97), 10)
		return
	}
	phrases := grammar()[symbol]
	rest := phrases[f.random.IntN(len(phrases))]
	for {
		literal, after, found := strings.Cut(rest, "<")
		f.text = append(f.text, literal...)
		if !found {
			return
		}
		symbol, rest, _ = strings.Cut(after, ">")
		f.expand(symbol)
	}
}
