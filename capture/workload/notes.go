package workload

import (
	"fmt"
	"slices"
	"strings"
)

// fileNotes gathers what the mapper chose, changed and left out, since the user has to be told.
type fileNotes struct {
	used       nameList // the paths that prompts were taken from
	overridden nameList
	unread     nameList // fields that mean nothing to inferpair
	setAside   nameList // fields that would have had a meaning, such as a "prompt" beside the named one
	remarks    []string

	skippedConversation, droppedAnswer, forced, cut bool
}

func (n *fileNotes) remark(text string) {
	if !slices.Contains(n.remarks, text) {
		n.remarks = append(n.remarks, text)
	}
}

func (m *mapper) listNotes() []string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	n := m.notes
	n.unread.add(n.setAside...)
	ignored := slices.DeleteFunc(n.unread, func(name string) bool { return slices.Contains(m.namedPaths(), name) })
	note(m.table != nil && m.table.hasTitle(), "read as a table; the lines above its header were skipped.")
	note(len(n.used) > 0, "the prompts are taken from %v.", n.used)
	notes = append(notes, n.remarks...)
	note(n.skippedConversation, "conversations whose first human turn is missing or empty were skipped.")
	note(n.droppedAnswer, `the assistant's last turn was dropped, so that the model writes it. `+
		`To have it continued instead, add "%s": true to the request.`, prefillField)
	note(len(n.overridden) > 0, `overrode %v. A request is greedy unless it has a "sampling" object.`,
		n.overridden.sorted())
	note(len(ignored) > 0, `ignored %v. Fields for the server belong in "body" or "extra".`, ignored.sorted())
	note(n.forced, "every request generates %d tokens, in place of the file's max_tokens.", m.source.MaxTokens)
	note(n.cut, "only the first %d requests of a phase are sent.", m.source.Count)
	return notes
}

const namesShown = 8

// A nameList holds distinct names for a message.
type nameList []string

// add keeps one name more than is shown, which is enough to know that there are more.
func (l *nameList) add(names ...string) {
	for _, name := range names {
		if len(*l) <= namesShown && !slices.Contains(*l, name) {
			*l = append(*l, name)
		}
	}
}

func (l nameList) sorted() nameList { return slices.Sorted(slices.Values(l)) }

func (l nameList) String() string {
	quoted := make([]string, len(l))
	for i, name := range l {
		quoted[i] = fmt.Sprintf("%.40q", name)
	}
	return listFirst(namesShown, quoted)
}

// listFirst joins the first few items of a list for a message.
func listFirst(shown int, items []string) string {
	if len(items) > shown {
		return strings.Join(items[:shown], ", ") + " and more"
	}
	return strings.Join(items, ", ")
}
