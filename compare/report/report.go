// Package report renders a result and its verdict. It measures and judges nothing.
//
// There are five kinds of report: a run, one server alone, a ranking, a matrix and a history. Each is built as a
// document, and each format is one function that turns a document into bytes.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/inferpair/inferpair/compare/result"
)

// Options change how a report is written, never what it concludes.
type Options struct {
	Redact      bool   // leave out prompts, outputs, and the servers' errors and logs, which can quote them
	Color       bool   // use terminal colours in Text
	Verbose     bool   // give in Text what Markdown and HTML fold away
	Reproduce   string // the shell command that reproduces the report; may be empty
	ToolVersion string
	Title, Note string // the user's words on the change; may be empty
	Banner      string // a note shown before everything else; may be empty
}

// Variant is one patched server's comparison with stock.
type Variant struct {
	Result  *result.Result
	Verdict *result.Verdict
}

// Entry is one comparison in a report, such as a case of a matrix or a release of a history.
type Entry struct {
	Name string // the patched server's label if it is empty
	// Variant is zero if there is an Error.
	Variant
	Error     string    // why nothing was judged
	Created   time.Time // of a release's capture; zero if it is not known
	Reproduce string    // as in Options, for this entry's own report
}

// Worst is the verdict on some entries together. One that was not judged keeps them from passing.
func Worst(entries ...Entry) result.Status {
	if len(entries) == 0 {
		return result.Inconclusive
	}
	return slices.MinFunc(entries, worseFirst).status()
}

func (e Entry) judged() bool { return e.Verdict != nil }

func (e Entry) status() result.Status { return cmp.Or(orZero(e.Verdict).Status, result.Inconclusive) }

func (e Entry) passes() bool { return e.status() == result.Pass }

var statusUrgency = map[result.Status]int{result.Fail: 2, result.Inconclusive: 1}

func worseFirst(a, b Entry) int { return statusUrgency[b.status()] - statusUrgency[a.status()] }

// Write renders one comparison, or one server when measured.Patched and verdict are nil.
// Like the other functions that write a report, it writes nothing if the report cannot be rendered.
func Write(w io.Writer, format Format, measured *result.Result, verdict *result.Verdict, options Options) error {
	if measured == nil || measured.Stock == nil {
		return errors.New("cannot write a report of no server")
	}
	entries := []Entry{{Variant: Variant{measured, verdict}}}
	if measured.Patched == nil {
		return write(w, format, subject{kind: serverKind, entries: entries, options: options}, serverDocument)
	}
	return write(w, format, subject{kind: runKind, entries: entries, options: options}, runDocument)
}

// write screens the subject first, so that no document and no format ever sees what a report must not show.
func write(w io.Writer, format Format, about subject, build func(subject) document) error {
	for i, entry := range about.entries {
		compared := orZero(entry.Result).Stock != nil && !entry.alone() && entry.judged()
		if about.isSeveral() && entry.Error == "" && !compared {
			return fmt.Errorf("cannot report comparison %d: it needs both sides and a verdict", i+1)
		}
	}
	found, err := rendererOf(format)
	if err != nil {
		return err
	}
	rendered, err := found.render(about.public().document(build))
	if err != nil {
		return err
	}
	_, err = w.Write(rendered)
	return err
}
