package workload

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// Suite is a built-in request set.
type Suite struct {
	Name    string
	Summary string
	build   builder
}

// Suites lists the built-in request sets.
func Suites() []Suite { return slices.Clone(suites) }

// Editing these texts changes their suite's fingerprint, so stored captures of it no longer compare with new ones.
var (
	//go:embed suites/default.txt
	defaultText string
	//go:embed suites/prose.txt
	proseText string
	//go:embed suites/code.txt
	codeText string
	//go:embed suites/chat-sampled.txt
	chatText string
)

const (
	promptSeparator = "\n%%\n"
	turnSeparator   = "\n--\n"
)

var suites = []Suite{
	{"default", "32 varied prompts of uneven length", written("default", defaultText, completion)},
	{"prose", "24 openings of stories, letters and essays", written("prose", proseText, completion)},
	{"code", "24 unfinished programs in a dozen languages", written("code", codeText, completion)},
	{"chat-sampled", "24 conversations answered by seeded sampling", written("chat-sampled", chatText, sampledChat)},
	{"thorough", "uneven lengths up to the context limit, cached and shared prefixes; for kernels", thorough},
	{"tasks", "72 questions of arithmetic, copying and retrieval, which are scored", tasks},
}

func findSuite(name string) (builder, error) {
	var names []string
	for _, suite := range suites {
		if suite.Name == name {
			return suite.build, nil
		}
		names = append(names, suite.Name)
	}
	return nil, fmt.Errorf("there is no suite %q: choose from %s", name, strings.Join(names, ", "))
}

// written builds a suite whose prompts stand in a text file.
func written(name, text string, parse func(entry string, seed int64) record.Request) builder {
	return func(source Source, _ Tokenizer) (Set, error) {
		// A checkout with CRLF line ends must give the same fingerprint.
		text := strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
		var requests []record.Request
		for i, entry := range strings.Split(text, promptSeparator) {
			request := parse(entry, source.Seed+int64(i))
			request.ID, request.Phase = fmt.Sprintf("%s-%02d", name, i+1), name
			requests = append(requests, request)
		}
		return Set{Requests: firstOf(requests, source.Count), Written: []string{name}}, nil
	}
}

func completion(entry string, _ int64) record.Request {
	return record.Request{Prompt: entry}
}

// Shortened is a request of a written suite with about a quarter less of its prompt. A chat first loses its earlier
// turns.
func Shortened(request record.Request) record.Request {
	shorten := func(text string) string {
		letters := []rune(text)
		return string(letters[:max(len(letters)*3/4, 1)])
	}
	switch turns := slices.Collect(elements(request.Messages)); len(turns) {
	case 0:
		request.Prompt = shorten(request.Prompt)
	case 1:
		request.Messages = encodeTurns(turn{"user", shorten(unquote(member(turns[0], "content")))})
	default:
		request.Messages = encodeArray(turns[2:])
	}
	return request
}

// sampledChat reads turns that alternate from the user. There is no system turn, which some templates refuse.
func sampledChat(entry string, seed int64) record.Request {
	var turns []turn
	for i, content := range strings.Split(entry, turnSeparator) {
		turns = append(turns, turn{[]string{"user", "assistant"}[i%2], content})
	}
	// Servers read a negative seed as "random", and llama.cpp keeps only 32 bits.
	const seedMask = 1<<31 - 1
	return record.Request{
		Messages: encodeTurns(turns...),
		Sampling: &record.Sampling{Temperature: 0.8, TopP: 0.95, Seed: seed & seedMask},
	}
}
