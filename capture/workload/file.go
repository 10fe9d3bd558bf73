package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

const filePhase = "requests"

// A lineError is a fault at a line of a request file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

// atLine places an error that has no line yet.
func atLine(line int, err error) error {
	if _, placed := errors.AsType[*lineError](err); placed || err == nil {
		return err
	}
	return &lineError{line, err}
}

// openFile opens a user's file. Its error names that by its kind and path.
func openFile(kind, path string) (*os.File, error) {
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot open the %s %s: %w", kind, path, pathErr.Err)
	}
	return file, err
}

func readFile(source Source) (Set, error) {
	file, err := openFile("request file", source.File)
	if err != nil {
		return Set{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		return Set{}, fmt.Errorf("%s is a folder: give a file of requests", source.File)
	} else if err == nil && info.Size() > maxFileBytes {
		return Set{}, fmt.Errorf("%s: %w", source.File, errFileTooLarge)
	}
	count := 0
	if err == nil && info.Mode().IsRegular() { // a pipe can be read only once
		if count, err = countRequests(io.NewSectionReader(file, 0, info.Size()), source); err != nil {
			return Set{}, fmt.Errorf("%s: %w", source.File, err)
		}
	}
	set, err := read(file, source, count)
	if err != nil {
		return Set{}, fmt.Errorf("%s: %w", source.File, err)
	}
	return set, nil
}

// jsonStart tells an array of requests from a prompt such as "[INST] Hello". Comments and a Markdown fence may come first.
var jsonStart = regexp.MustCompile(`^\s*((#|//|\x60{3}).*\n\s*)*(\{|\[\s*($|[{\["\]]|\d+\s*,))`)

// readEntries recognises the format by content. The name's ending only stops a broken JSON or CSV file
// from being taken as plain text. Titled says that lines above a table's header were skipped.
func readEntries(in *input, head, name string, add adder) (titled bool, err error) {
	extension := strings.ToLower(filepath.Ext(name))
	if jsonStart.MatchString(head) {
		return false, readJSON(in, add)
	} else if header, found := findHeader(head, header.promptColumn); found {
		return header.titled, readTable(in, header, add)
	} else if slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension) {
		return false, readJSON(in, add)
	}
	return false, readText(in, extension == ".csv" || extension == ".tsv", add)
}

// read gathers the requests, with room for the number that is expected.
func read(raw io.Reader, source Source, expected int) (Set, error) {
	in, head := newInput(raw)
	into := collector{source: source, quota: newQuota(source.Count), indexes: map[string]int{}}
	into.requests = make([]record.Request, 0, expected)
	var err error
	if into.skippedTitle, err = readEntries(in, head, source.File, into.add); err != nil && !errors.Is(err, errEnough) {
		return Set{}, err
	}
	if len(into.requests) == 0 {
		return Set{}, errors.New("the file holds no request: write one prompt a line, or JSON Lines of {\"id\", \"prompt\"}")
	}
	return Set{Requests: into.requests, Notes: into.notes()}, into.checkCanaries()
}

// An adder takes the fields of the entry that begins at a line. Their values last only until it returns.
type adder func(line int, fields object) error

// A collector gathers a file's requests and what the user should be told about them.
type collector struct {
	source   Source
	requests []record.Request
	lines    []int          // of the requests
	indexes  map[string]int // of the requests, by ID
	quota    quota
	seen     int

	overridden, ignored                      []string
	forced, skippedTitle, shareGPT, unspoken bool
}

func (c *collector) add(line int, fields object) error {
	it, err := parseItem(fields)
	if err != nil {
		return err
	}
	c.shareGPT = c.shareGPT || it.conversation
	if it.conversation && it.Prompt == "" && it.Messages == nil {
		c.unspoken = true
		return nil
	}
	c.seen++
	if wanted, err := c.quota.admit(it.Phase); !wanted {
		return err
	}
	// Numbered by request and not by line, so that blank lines change nothing.
	it.ID = cmp.Or(it.ID, "request-"+strconv.Itoa(c.seen))
	it.Phase = cmp.Or(it.Phase, filePhase)
	if first, taken := c.indexes[it.ID]; taken {
		return fmt.Errorf("the id %q is already used on line %d: give each request its own", it.ID, c.lines[first])
	}
	if c.source.ForceMaxTokens && it.MaxTokens != 0 && it.MaxTokens != c.source.MaxTokens {
		it.MaxTokens, c.forced = c.source.MaxTokens, true
	}
	c.indexes[it.ID], c.lines = len(c.requests), append(c.lines, line)
	c.overridden, c.ignored = addNames(c.overridden, it.overridden), addNames(c.ignored, it.ignored)
	c.requests = append(c.requests, it.Request)
	return nil
}

// checkCanaries refuses a canary that could differ from its original for an honest reason.
func (c *collector) checkCanaries() error {
	for i, canary := range c.requests {
		if canary.Repeats == "" {
			continue
		}
		var err error
		index, found := c.indexes[canary.Repeats]
		switch original := c.requests[index]; {
		case !found:
			err = errors.New("no request has that id")
		case original.Phase != canary.Phase || original.Stage >= canary.Stage:
			err = errors.New("that request must be in the same phase and an earlier stage")
		case question(original) != question(canary):
			err = errors.New("that request must have the same prompt, sampling and extra fields")
		}
		if err != nil {
			return atLine(c.lines[i], fmt.Errorf("repeats %q: %w", canary.Repeats, err))
		}
	}
	return nil
}

// question is all of a request that decides its answer's tokens.
func question(r record.Request) string {
	return string(encodeRequest(record.Request{
		Prompt: r.Prompt, PromptIDs: r.PromptIDs, Messages: r.Messages, Sampling: r.Sampling, Extra: r.Extra,
		MayEnd: r.MayEnd, Stop: r.Stop,
	}))
}

func (c *collector) notes() []string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, filepath.Base(c.source.File)+": "+fmt.Sprintf(format, args...))
		}
	}
	note(len(c.overridden) > 0, `overrode %s. A request is greedy unless it has a "sampling" object.`,
		listNames(c.overridden))
	note(len(c.ignored) > 0, `ignored %s. Fields for the server belong in "body" or "extra".`, listNames(c.ignored))
	note(c.forced, "every request generates %d tokens, in place of the file's max_tokens.", c.source.MaxTokens)
	note(c.quota.cut, "only the first %d requests of a phase are sent.", c.source.Count)
	note(c.skippedTitle, "read as a table; the lines above its header were skipped.")
	note(c.shareGPT, "each conversation is sent up to its last human turn.")
	note(c.unspoken, "conversations whose first human turn is missing or empty were skipped.")
	return notes
}

const namesShown = 8

// addNames keeps one name more than is shown, which is enough to know that there are more.
func addNames(names, more []string) []string {
	for _, name := range more {
		if len(names) <= namesShown && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func listNames(names []string) string {
	var quoted []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		if len(quoted) == namesShown {
			return strings.Join(quoted, ", ") + " and more"
		}
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	return strings.Join(quoted, ", ")
}
