package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

// kind is one of the five kinds of report. JUnit and error messages show its name.
type kind string

const (
	runKind     kind = "run"
	serverKind  kind = "server"
	rankingKind kind = "ranking"
	matrixKind  kind = "matrix"
	historyKind kind = "history"
)

// subject is what a report is about. The formats that hold data, such as JSON, read it directly.
type subject struct {
	kind     kind
	entries  []Entry  // exactly one for a run or a server
	baseline Entry    // of a history: only a name and a date
	leftOut  []string // the cases that a part of a matrix lacks
	warnings []string // about a matrix or a history as a whole
	options  Options
}

func (s subject) isSeveral() bool { return s.kind != runKind && s.kind != serverKind }

// optionsOf adapts the options of the whole to an entry's own report.
func (s subject) optionsOf(entry Entry) Options {
	s.options.Reproduce = cmp.Or(entry.Reproduce, s.options.Reproduce)
	return s.options
}

// document is a report of any kind before it has a format: its subject, and what it says of that.
// Nothing in it is escaped yet, and every string in it may come from a user or a server.
type document struct {
	subject
	Banner   string
	Status   result.Status // empty where there is no verdict on the whole
	Title    string
	Summary  []fact // the first screen
	Sections []section
	Footer   string
	// pictures are costly, so they are made only for a format that shows them. It is nil if there are none.
	pictures func() ([]gallery, []tokenDiff)
}

// document adds what all kinds of report have in common to what build says of the subject.
func (s subject) document(build func(subject) document) document {
	doc := build(s)
	doc.subject, doc.Banner = s, s.options.Banner
	doc.Footer = strings.TrimSpace("Written by inferpair "+s.options.ToolVersion) + "."
	if s.options.Redact {
		doc.Footer += " Prompts, outputs and the servers' messages are redacted."
	}
	commands := section{Title: "Reproduce", rank: detail, verbatim: true}
	if s.options.Reproduce != "" {
		commands.Lines = strings.Split(s.options.Reproduce, "\n")
	}
	change, files := s.change()
	doc.Summary, doc.Sections = append(change, doc.Summary...), append(doc.Sections, files, commands)
	return doc
}

// fact is a line of the summary. One without text is left out.
type fact struct {
	Topic string // never a user's or a server's text
	Text  string
}

func factsOn(topic string, texts ...string) []fact {
	return each(texts, func(text string) fact { return fact{topic, text} })
}

// section is a heading over, in this order, a list, a table, notes and preformatted lines.
// One that has none of them is left out.
type section struct {
	Title string // never a user's or a server's text
	rank  rank
	Items []string
	Table *table
	Notes []string
	Lines []string
	// verbatim says that the lines are commands, which are of no use once cut, so they get more room.
	verbatim bool
}

// rank says how soon a reader needs a section.
type rank int

const (
	decisive         rank = iota // why the verdict is what it is
	overview                     // a digest of the full table, for a page
	terminalOverview             // a shorter one, for the terminal
	figures                      // the full table, which is a detail if there is a digest of it
	caveat                       // limits of the verdict: never folded
	glossary                     // shown in the terminal, and on a page folded right after what is open
	background                   // shown in the terminal, folded on a page
	detail                       // in the terminal only if that is verbose, and folded on a page
)

// ranked keeps the sections of the given ranks, in the order of those ranks.
func (d document) ranked(ranks ...rank) (kept []section) {
	for _, wanted := range ranks {
		kept = append(kept, where(d.Sections, func(part section) bool { return part.rank == wanted })...)
	}
	return kept
}

// without drops the sections that a format has no place for.
func (d document) without(ranks ...rank) document {
	d.Sections = where(d.Sections, func(part section) bool { return !slices.Contains(ranks, part.rank) })
	return d
}

// onPage is the document as Markdown and HTML have it. Further texts are those of the page that are in no section.
func (d document) onPage(limit budget, further ...string) document {
	return d.within(limit).without(terminalOverview).explained(further...)
}

// openAndFolded splits the sections into those that a page shows at once and the rest.
func (d document) openAndFolded() (open, folded []section) {
	if len(d.ranked(overview)) == 0 {
		return d.ranked(decisive, figures, caveat), d.ranked(glossary, background, detail)
	}
	return d.ranked(decisive, overview, caveat), d.ranked(glossary, figures, background, detail)
}

// reasons are all that a document says of its verdict, for formats that have no sections.
func (d document) reasons() []string {
	sentences := []string{d.Title}
	for _, line := range d.Summary {
		if line.Text != "" {
			sentences = append(sentences, line.Topic+": "+line.Text)
		}
	}
	for _, part := range d.ranked(decisive) {
		sentences = append(sentences, part.Items...)
	}
	return sentences
}
