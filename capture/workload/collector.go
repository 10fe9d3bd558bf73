package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// A collector gathers a file's requests and what the user should be told about them.
type collector struct {
	source    Source
	in        *input
	finder    *finder
	requests  []record.Request
	lines     []int          // of the requests
	indexes   map[string]int // of the requests, by ID
	quota     quota
	seen      int
	model     string // of the first request that has a say in it
	modelLine int
	numerals  numerals

	overridden, ignored                           []string
	forced, skippedTitle, unspoken, droppedAnswer bool
}

func (c *collector) add(line int, fields object) error {
	c.numerals.see(fields, c.in.unit(), line)
	it, err := parseItem(fields, c.source)
	if err != nil {
		return err
	}
	if it.conversation {
		c.finder.remark(upToLastHuman)
	}
	if it.conversation && it.Prompt == "" && it.Messages == nil {
		c.unspoken = true
		return nil
	}
	c.seen++
	if wanted, err := c.quota.admit(it.Phase); !wanted {
		return err
	}
	if err := c.checkModel(it.model, line); err != nil {
		return err
	}
	// Numbered by request and not by line, so that blank lines change nothing.
	it.ID = cmp.Or(it.ID, "request-"+strconv.Itoa(c.seen))
	it.Phase = cmp.Or(it.Phase, filePhase)
	if first, taken := c.indexes[it.ID]; taken {
		return fmt.Errorf("the id %q is already used on %s %d: give each request its own",
			it.ID, c.in.unit(), c.lines[first])
	}
	if c.source.ForceMaxTokens && it.MaxTokens != 0 && it.MaxTokens != c.source.MaxTokens {
		it.MaxTokens, c.forced = c.source.MaxTokens, true
	}
	c.indexes[it.ID], c.lines = len(c.requests), append(c.lines, line)
	c.overridden, c.ignored = addNames(c.overridden, it.overridden), addNames(c.ignored, it.ignored)
	c.requests, c.droppedAnswer = append(c.requests, it.Request), c.droppedAnswer || it.droppedAnswer
	return nil
}

// checkModel refuses a mix of models or adapters, since every request is sent to the same one.
func (c *collector) checkModel(model *string, line int) error {
	switch {
	case model == nil:
	case c.modelLine == 0:
		c.model, c.modelLine = *model, line
	case *model != c.model:
		return fmt.Errorf(`the field "model" is %.40q here and %.40q on %s %d, but all requests go to one model or `+
			"adapter: give each model's requests a file and a run with --model, or remove the field",
			*model, c.model, c.in.unit(), c.modelLine)
	}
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
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	used := c.finder.used
	ignored := slices.DeleteFunc(addNames(c.ignored, c.finder.ignored), func(name string) bool {
		return slices.Contains(c.finder.namedPaths(), name)
	})
	note(c.in.fallback.used, "not UTF-8, so read as Windows-1252. If it is in another encoding, give --encoding.")
	note(c.skippedTitle, "read as a table; the lines above its header were skipped.")
	note(len(used) > 0, "the prompts are taken from %s.", quoteNames(used))
	notes = append(notes, c.finder.remarks...)
	note(c.unspoken, "conversations whose first human turn is missing or empty were skipped.")
	note(c.droppedAnswer, `the assistant's last turn was dropped, so that the model writes it. `+
		`To have it continued instead, add "%s": true to the request.`, prefillField)
	note(len(c.overridden) > 0, `overrode %s. A request is greedy unless it has a "sampling" object.`,
		listNames(c.overridden))
	note(len(ignored) > 0, `ignored %s. Fields for the server belong in "body" or "extra".`, listNames(ignored))
	note(c.model != "" && slices.Contains(ignored, "model"), "to send the requests to %.40q, give --model.", c.model)
	note(c.forced, "every request generates %d tokens, in place of the file's max_tokens.", c.source.MaxTokens)
	note(c.quota.cut, "only the first %d requests of a phase are sent.", c.source.Count)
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

// listNames sorts the names, so that the order of a file's fields changes nothing.
func listNames(names []string) string { return quoteNames(slices.Sorted(slices.Values(names))) }

func quoteNames(names []string) string {
	var quoted []string
	for _, name := range names {
		if len(quoted) == namesShown {
			return strings.Join(quoted, ", ") + " and more"
		}
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	return strings.Join(quoted, ", ")
}
