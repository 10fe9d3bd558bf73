// Package workload makes the request sets that a capture sends: built-in suites, synthetic prompts, users' files and
// open-loop traffic. docs/workloads.md describes them.
//
// Every file takes one path. An entryReader gives entries, whatever the format, and a mapper makes requests of them.
// A trace is read by the same entryReader.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/inferpair/inferpair/capture/record"
)

// Source says what a workload is made of. The empty Source is the suite "default".
type Source struct {
	Suites         []string
	File           string
	PromptTokens   []int // lengths of synthetic prompts, which form the phase "synthetic"
	Count          int   // most requests kept in a phase, and the number of synthetic ones; 0 is all, and 32
	MaxTokens      int   // for requests that name none; 0 is 128
	ForceMaxTokens bool  // MaxTokens also replaces what a file names
	MaxContext     int   // tokens that prompt and output of the thorough suite stay within; 0 is 4096
	Seed           int64
	Supplements    bool // add the extra phases of the suites default and thorough

	// MoreFiles follow File. With several files, each is a phase that is named after it.
	MoreFiles []string
	// PromptField is the dotted path of the prompt in each entry of a file, and PromptTemplate is a text with such
	// paths in braces. With neither, the usual fields are searched.
	PromptField, PromptTemplate string
	Encoding                    string // of files and traces without a byte-order mark, named as in HTML; "" is UTF-8
	KeepPrefill                 bool   // a chat that ends with the assistant's turn keeps it, to be continued
}

// Tokenizer gives a server's token ids for a text, with its beginning-of-sequence token.
type Tokenizer func(text string) ([]int32, error)

// Set is a built workload.
type Set struct {
	Requests []record.Request // IDs are unique across phases; Phase and MaxTokens are set
	Phases   []string         // in order of first use
	Levels   []int            // the concurrencies that a suite suggests, or nil
	Notes    []string         // what was changed or left out, for the user
	// FileNotes are those of the notes that say how the user's files were read, which no server changes.
	FileNotes []string
	// Supplements describes the phases that are supplements. Their fingerprints are filled in later.
	Supplements []record.Supplement
	// Written are the phases whose prompts are built-in texts. They do not depend on the context, so some may not fit.
	Written []string
	// WantsFitted says that the supplements which depend on the servers are to be added.
	WantsFitted bool
}

const (
	defaultMaxTokens = 128
	maxRequests      = 1_000_000
	maxTokenCount    = 1 << 24 // of one prompt or one answer
)

// Build makes the requests of a source. The same source and tokenizer give the same requests.
// With a nil tokenizer, prompts of a given token length are text of about that length.
func Build(source Source, tokenize Tokenizer) (Set, error) {
	return Prepare(source)(source.MaxContext, tokenize)
}

// Prepare returns a function that builds the source as Build does, with another MaxContext and tokenizer
// each time. Only its first call reads the source's files, which may therefore be pipes. The sets may share
// their requests, so copy one before changing it.
func Prepare(source Source) func(maxContext int, tokenize Tokenizer) (Set, error) {
	source.MaxTokens = cmp.Or(source.MaxTokens, defaultMaxTokens)
	fromFiles := sync.OnceValues(func() ([]fileSet, error) { return readFiles(source) })
	return func(maxContext int, tokenize Tokenizer) (Set, error) {
		bounded := source
		bounded.MaxContext = maxContext
		return assemble(bounded, tokenize, fromFiles)
	}
}

func assemble(source Source, tokenize Tokenizer, fromFiles func() ([]fileSet, error)) (Set, error) {
	if err := source.check(); err != nil {
		return Set{}, err
	}
	if len(source.Suites) == 0 && len(source.files()) == 0 && len(source.PromptTokens) == 0 {
		source.Suites = []string{"default"}
	}

	var parts []builder
	for _, name := range source.Suites {
		build, err := findSuite(name)
		if err != nil {
			return Set{}, err
		}
		parts = append(parts, build)
	}
	if source.Supplements && slices.Contains(source.Suites, "thorough") {
		parts = append(parts, supplements)
	}
	if len(source.PromptTokens) > 0 {
		parts = append(parts, synthetic)
	}

	set := Set{WantsFitted: source.Supplements && source.Count == 0 &&
		(slices.Contains(source.Suites, "default") || slices.Contains(source.Suites, "thorough"))}
	for _, build := range parts {
		part, err := build(source, tokenize)
		if err != nil {
			return Set{}, err
		}
		if err := set.join(part, source); err != nil {
			return Set{}, err
		}
	}
	files, err := fromFiles()
	if err != nil {
		return Set{}, err
	}
	for _, file := range files {
		if err := set.join(file.Set, source); err != nil {
			return Set{}, fmt.Errorf("%s: %w", file.path, err)
		}
	}
	return set, nil
}

// A builder makes one part of a workload. Set.join fills in Phases, and any MaxTokens that is left 0.
type builder func(Source, Tokenizer) (Set, error)

func (s Source) check() error {
	switch {
	case s.Count < 0 || s.Count > maxRequests:
		return fmt.Errorf("cannot use %d requests a phase: give 1 to %d, or 0 for all", s.Count, maxRequests)
	case s.MaxTokens < 0 || s.MaxTokens > maxTokenCount:
		return fmt.Errorf("cannot generate %d tokens a request: give 1 to %d", s.MaxTokens, maxTokenCount)
	case s.MaxContext < 0:
		return fmt.Errorf("a context of %d tokens is impossible: give a positive number", s.MaxContext)
	case s.PromptField+s.PromptTemplate != "" && len(s.files()) == 0:
		return errors.New("--prompt-field and --prompt-template say how to read a file; give it with --requests")
	}
	for i, name := range s.Suites {
		if slices.Contains(s.Suites[:i], name) {
			return fmt.Errorf("the suite %q is named twice: name it once, and raise the number of runs to repeat it",
				name)
		}
	}
	_, encodingErr := findDecoder(s.Encoding)
	_, err := s.template()
	return cmp.Or(encodingErr, err)
}

// join adds a part to the set. Built-in parts never share an id or a phase, nor do files. Files come last, so any clash
// is between a file and a built-in part, and the errors say so.
func (s *Set) join(part Set, source Source) error {
	taken := make(map[string]bool, len(s.Requests))
	for _, request := range s.Requests {
		taken[request.ID] = true
	}
	earlier := len(s.Phases)
	for i := range part.Requests {
		request := &part.Requests[i]
		if taken[request.ID] {
			return fmt.Errorf("the id %q is also that of a built-in request: rename it", request.ID)
		}
		switch index := slices.Index(s.Phases, request.Phase); {
		case index < 0:
			s.Phases = append(s.Phases, request.Phase)
		case index < earlier:
			return fmt.Errorf("the phase %q is also a built-in one of this workload: rename it", request.Phase)
		}
		if request.MaxTokens == 0 {
			request.MaxTokens = source.MaxTokens
		}
	}
	if s.Requests == nil {
		s.Requests = slices.Clip(part.Requests) // A file may have too many to copy.
	} else {
		s.Requests = append(s.Requests, part.Requests...)
	}
	if part.Levels != nil {
		s.Levels = part.Levels
	}
	s.Notes, s.Supplements = append(s.Notes, part.Notes...), append(s.Supplements, part.Supplements...)
	s.FileNotes, s.Written = append(s.FileNotes, part.FileNotes...), append(s.Written, part.Written...)
	return nil
}

// firstOf keeps the first count requests, or all for 0.
func firstOf(requests []record.Request, count int) []record.Request {
	if count > 0 && count < len(requests) {
		return requests[:count]
	}
	return requests
}
