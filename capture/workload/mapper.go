package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	filePhase = "requests" // of the requests that name no phase
	maxPhases = 64
)

// A mapper makes requests of the entries of one file. Each entry takes three steps: standardise rewrites a data set's
// or another tool's fields as inferpair's own, parseItem makes a request of those, and keep adds it to the others.
type mapper struct {
	source   Source
	file     *io.SectionReader // nil for a pipe
	template *template         // nil unless the source has one
	table    *header           // nil unless the file is a table
	notes    fileNotes

	requests []record.Request
	places   []place        // of the requests
	indexes  map[string]int // of the requests, by ID
	perPhase map[string]int // how many requests each phase has
	seen     int            // requests so far, also those that --count left out
	phased   bool           // some request has named its phase

	images   imageReader
	numerals numerals

	showedChoices bool   // the prompt of the current entry has had its choices added
	evalFilter    string // the first filter that a log of lm-eval names
}

// readRequests reads the content of the source's File.
func readRequests(raw io.Reader, source Source) (Set, error) {
	file, _ := raw.(*io.SectionReader)
	if file != nil && file.Size() > maxFileBytes {
		return Set{}, errFileTooLarge
	}
	template, err := source.template()
	if err != nil {
		return Set{}, err
	}
	m := mapper{source: source, file: file, template: template, indexes: map[string]int{}, perPhase: map[string]int{}}
	if file != nil {
		m.images.folder = filepath.Dir(source.File)
	}
	reader := entryReader{path: source.File, encoding: source.Encoding, findTable: m.findTable}
	if err := reader.read(raw, m.addAll); err != nil {
		return Set{}, err
	}
	if err := cmp.Or(template.checkSeen(), m.numerals.check(m.table)); err != nil {
		return Set{}, err
	}
	if len(m.requests) == 0 {
		return Set{}, errors.New("the file holds no request: " +
			`write one prompt a line, or JSON Lines of {"id", "prompt"}`)
	}
	return Set{Requests: m.requests, Notes: m.listNotes()}, m.checkCanaries()
}

// addAll takes an entry, or an object that holds a list of entries.
func (m *mapper) addAll(whole entry) error {
	name := m.entryList(whole.fields)
	if name == "" {
		return m.add(whole)
	}
	list := whole.fields.take(name)
	m.notes.remark(fmt.Sprintf("each element of %q is a request.", name))
	var shared object
	for _, other := range whole.fields {
		if shapesRequests(other) {
			shared = append(shared, other)
		} else {
			m.notes.setAside.add(other.name)
		}
	}
	addWithShared := visitor(func(e entry) error { return m.add(entry{e.place, e.fields.withDefaults(shared)}) })
	position := 0
	for element := range elements(list) {
		if err := addWithShared.value(whole.place, element); err != nil {
			return fmt.Errorf("%s.%d: %w", name, position, err)
		}
		position++
	}
	return nil
}

func (m *mapper) add(e entry) error {
	fields, err := m.standardise(e.fields)
	if errors.Is(err, errBlank) {
		m.notes.remark("entries whose prompt is empty were skipped.")
		return nil
	} else if fields == nil || err != nil {
		return err
	}
	m.numerals.see(fields, e.place)
	it, err := parseItem(fields, m.source, &m.images)
	if err != nil {
		return err
	}
	if it.conversation {
		m.notes.remark(upToLastHuman)
	}
	if it.conversation && it.Prompt == "" && it.Messages == nil {
		m.notes.skippedConversation = true
		return nil
	}
	return m.keep(it, e.place)
}

// keep adds a request, unless --count leaves it out.
func (m *mapper) keep(it item, at place) error {
	m.seen++
	m.phased = m.phased || it.Phase != ""
	// Requests are numbered by their order and not by line, so that blank lines change nothing.
	it.ID = cmp.Or(it.ID, "request-"+strconv.Itoa(m.seen))
	it.Phase = cmp.Or(it.Phase, filePhase)
	switch earlier := m.perPhase[it.Phase]; {
	case m.source.Count > 0 && earlier == m.source.Count:
		if m.notes.cut = true; m.phased {
			return nil // Another phase may still have room.
		}
		return errEnough
	case len(m.requests) == maxRequests:
		return fmt.Errorf("the file has over %d requests, which is the limit: keep fewer", maxRequests)
	case earlier == 0 && len(m.perPhase) == maxPhases:
		return fmt.Errorf("the file has over %d phases, which is the limit: merge some", maxPhases)
	}
	if first, taken := m.indexes[it.ID]; taken {
		return fmt.Errorf("the id %q is already used on %v: give each request its own", it.ID, m.places[first])
	}
	if m.source.ForceMaxTokens && it.MaxTokens != 0 && it.MaxTokens != m.source.MaxTokens {
		it.MaxTokens, m.notes.forced = m.source.MaxTokens, true
	}
	m.notes.overridden.add(it.overridden...)
	m.notes.unread.add(it.ignored...)
	m.notes.droppedAnswer = m.notes.droppedAnswer || it.droppedAnswer
	m.makeRoom()
	m.perPhase[it.Phase]++
	m.indexes[it.ID] = len(m.requests)
	m.requests, m.places = append(m.requests, it.Request), append(m.places, at)
	return nil
}

// makeRoom grows a full list of requests at once to the length that the file read so far suggests. Left to append, it
// would be copied when nearly complete, and holding it twice would set the peak memory of a whole capture.
func (m *mapper) makeRoom() {
	if m.file == nil || m.source.Count > 0 || len(m.requests) < cap(m.requests) {
		return
	}
	const readAhead, enoughToTell = 2 * headBytes, 1 << 20
	if done, _ := m.file.Seek(0, io.SeekCurrent); done > enoughToTell {
		expected := min(int64(len(m.requests))*m.file.Size()/(done-readAhead), maxRequests)
		m.requests = slices.Grow(m.requests, int(expected)-len(m.requests))
	}
}

// checkCanaries makes sure that each request that repeats another must get the same answer from a sound server.
func (m *mapper) checkCanaries() error {
	for i, canary := range m.requests {
		if canary.Repeats == "" {
			continue
		}
		var err error
		index, found := m.indexes[canary.Repeats]
		switch original := m.requests[index]; {
		case !found:
			err = errors.New("no request has that id")
		case original.Phase != canary.Phase || original.Stage >= canary.Stage:
			err = errors.New("that request must be in the same phase and an earlier stage")
		case Question(original) != Question(canary):
			err = errors.New("that request must have the same prompt, sampling and extra fields")
		}
		if err != nil {
			return m.places[i].wrap(fmt.Errorf("repeats %q: %w", canary.Repeats, err))
		}
	}
	return nil
}

// Question identifies all of a request that decides its answer's tokens, at any length.
func Question(r record.Request) string {
	return Fingerprint([]record.Request{{
		Prompt: r.Prompt, PromptIDs: r.PromptIDs, Messages: r.Messages, Sampling: r.Sampling, Extra: r.Extra,
		MayEnd: r.MayEnd, Stop: r.Stop, Model: r.Model,
	}}, record.Workload{})
}
