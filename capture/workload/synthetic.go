package workload

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	defaultSyntheticCount = 32
	maxSyntheticTokens    = 1 << 27 // of a whole phase: 512 MiB of ids
	// charsPerToken is on the low side for English, so that a text prompt errs short and fits its context.
	charsPerToken = 3.5
)

// synthetic makes prompts of the lengths asked for, taking the lengths in turn.
func synthetic(source Source, tokenize Tokenizer) (Set, error) {
	lengths := source.PromptTokens
	count := cmp.Or(source.Count, max(defaultSyntheticCount, len(lengths)))
	if count < len(lengths) {
		return Set{}, fmt.Errorf("%d synthetic requests cannot cover %d prompt lengths: ask for more requests", count,
			len(lengths))
	}
	total := 0
	for i := range count {
		length := lengths[i%len(lengths)]
		if length < 1 || length > maxTokenCount {
			return Set{}, fmt.Errorf("cannot make a prompt of %d tokens: give 1 to %d", length, maxTokenCount)
		}
		total += length
	}
	if total > maxSyntheticTokens {
		return Set{}, fmt.Errorf("%d synthetic prompts would hold %d tokens, over the limit of %d: ask for fewer",
			count, total, maxSyntheticTokens)
	}

	author := newAuthor(source.Seed, syntheticStream, tokenize)
	set := Set{Notes: author.notes("synthetic")}
	for i := range count {
		length := lengths[i%len(lengths)]
		request := author.write(length).request(fmt.Sprintf("synthetic-%02d-%d", i+1, length))
		request.Phase = "synthetic"
		set.Requests = append(set.Requests, request)
	}
	return set, author.err
}

// Each kind of generated prompt has its own random stream, so that two phases never share a text.
const (
	syntheticStream = iota + 1
	thoroughStream
	batchStream
	longStream
	cachedStream
	tasksStream
	traceStream
	mixedStream
)

// Passage is a generated prompt of so many tokens, for measuring a server. Each number gives another.
func Passage(number, tokens int, tokenize Tokenizer) (record.Request, error) {
	author := newAuthor(0, 0, tokenize)
	author.written = uint64(number)
	return author.write(tokens).request(fmt.Sprint("passage-", number)), author.err
}

// An author writes distinct passages of given token lengths. It keeps its first error and then writes nothing.
type author struct {
	seed     uint64
	stream   uint64
	written  uint64
	tokenize Tokenizer
	err      error
}

func newAuthor(seed int64, stream uint64, tokenize Tokenizer) *author {
	return &author{seed: uint64(seed), stream: stream, tokenize: tokenize}
}

func (a *author) notes(phase string) []string {
	if a.tokenize != nil {
		return nil
	}
	return []string{fmt.Sprintf("The %s prompts are sent as text, so their lengths in tokens are approximate and "+
		"err short.", phase)}
}

func (a *author) write(tokens int) passage {
	a.written++
	// The number makes passages differ from their first word, so that none hits another's cached prefix.
	text := newFiller(rand.New(rand.NewPCG(a.seed, a.stream<<32|a.written)), fmt.Sprintf("%d%d.", a.written, a.stream))
	if a.tokenize == nil {
		return passage{text: text.atLeast(int(float64(tokens)*charsPerToken) + 1)}.head(tokens)
	}
	const mostCharsPerToken = 40
	for perToken := 5; a.err == nil; perToken *= 2 {
		long := text.atLeast(tokens * perToken)
		switch ids, err := a.tokenize(long); {
		case err != nil:
			a.err = fmt.Errorf("tokenizing a prompt of %d tokens: %w", tokens, err)
		case len(ids) >= tokens:
			return passage{ids: ids}.head(tokens)
		case perToken >= mostCharsPerToken:
			a.err = fmt.Errorf("the server made only %d tokens of %d characters where %d are needed: "+
				"it may cut long texts, so ask for shorter prompts", len(ids), len(long), tokens)
		}
	}
	return passage{}
}

// extend returns a passage followed by new text of the given length.
func (a *author) extend(start passage, tokens int) passage {
	more := a.write(tokens + 1)
	if len(more.ids) == 0 {
		return passage{text: start.text + "\n" + more.text}
	}
	// The first id may be the beginning-of-sequence token.
	return passage{ids: slices.Concat(start.ids, more.ids[1:])}
}

// A passage is a prompt as token ids or, without a tokenizer, as text.
type passage struct {
	text string
	ids  []int32
}

func (p passage) head(tokens int) passage {
	if p.ids != nil {
		return passage{ids: slices.Clone(p.ids[:tokens])}
	}
	text := p.text[:min(int(float64(tokens)*charsPerToken), len(p.text))]
	if end := strings.LastIndexAny(text, " \n"); end > 0 {
		text = text[:end]
	}
	return passage{text: text}
}

func (p passage) request(id string) record.Request {
	return record.Request{ID: id, Prompt: p.text, PromptIDs: p.ids}
}
