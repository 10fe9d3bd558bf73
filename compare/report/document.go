package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

// document is what text, Markdown and HTML say, before any of them has escaped it.
// Every string in it may come from a user or a server.
type document struct {
	Banner   string
	Status   gate.Status // empty where nothing was judged
	Title    string
	Summary  []fact // the first screen
	Sections []section
	Footer   string
}

// fact is a line of the summary. One without text is left out.
type fact struct {
	Topic string // never a user's or a server's text
	Text  string
}

func (f fact) String() string { return f.Topic + ": " + f.Text }

func factsOn(topic string, texts ...string) (facts []fact) {
	for _, text := range texts {
		facts = append(facts, fact{topic, text})
	}
	return facts
}

// section is a heading over, in this order, a list, a table, notes and preformatted lines.
type section struct {
	Title string // never a user's or a server's text
	Rank  rank
	Items []string
	Table *table
	Notes []string
	Lines []string
	// Verbatim says that the lines are commands, which are of no use once cut, so they get more room.
	Verbatim bool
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

type table struct {
	Head  []string
	Rows  []row
	Keys  int  // leading columns that name a row, repeated when the table is split
	Level bool // the other columns are levels, of which there can be any number
	Stack bool // on a narrow page, each row becomes a block of named values

	heading string // the last one added by under
}

type row struct {
	Cells   []cell
	Heading bool // the rows after it, up to the next heading, belong to it
}

type cell struct {
	Lines []string
	Tone  tone
}

// tone adds colour to what the words already say.
type tone string

const (
	good   tone = "good"
	unsure tone = "unsure"
	bad    tone = "bad"
	faint  tone = "faint"
	bold   tone = "bold"
)

var statusTones = map[gate.Status]tone{gate.Pass: good, gate.Inconclusive: unsure, gate.Fail: bad}

// lines makes a cell of the values that are known.
func lines(values ...string) cell {
	return cell{Lines: slices.DeleteFunc(values, func(value string) bool { return value == "" })}
}

func toned(tone tone, values ...string) cell {
	return cell{Lines: lines(values...).Lines, Tone: tone}
}

// blank is a cell to which no value applies, unlike an empty one, which was not measured.
func blank() cell { return cell{Lines: []string{""}} }

func cellsOf(values []string) []cell {
	cells := make([]cell, len(values))
	for i, value := range values {
		cells[i] = lines(value)
	}
	return cells
}

func (t *table) add(values ...string) { t.addCells(cellsOf(values)...) }

// under adds a heading row, unless the rows so far end under the same one.
func (t *table) under(heading string) {
	if t.heading != heading {
		t.heading = heading
		cells := slices.Repeat([]cell{blank()}, len(t.Head))
		cells[0] = lines(heading)
		t.Rows = append(t.Rows, row{cells, true})
	}
}

func (t *table) addCells(cells ...cell) { t.Rows = append(t.Rows, row{Cells: cells}) }

// columns is the table of its keys and the given other columns.
func (t *table) columns(indexes []int) *table {
	narrow := &table{Head: pick(t.Head, t.Keys, indexes), Keys: t.Keys, Level: t.Level, Stack: t.Stack}
	for _, full := range t.Rows {
		narrow.Rows = append(narrow.Rows, row{pick(full.Cells, t.Keys, indexes), full.Heading})
	}
	return narrow
}

func pick[T any](all []T, keys int, indexes []int) []T {
	picked := slices.Clone(all[:keys])
	for _, index := range indexes {
		picked = append(picked, all[index])
	}
	return picked
}

func (t *table) valueColumns() []int {
	var indexes []int
	for index := t.Keys; index < len(t.Head); index++ {
		indexes = append(indexes, index)
	}
	return indexes
}

// withoutEmptyColumns drops the columns in which nothing was measured.
func (t *table) withoutEmptyColumns() *table {
	return t.columns(slices.DeleteFunc(t.valueColumns(), func(index int) bool {
		return !slices.ContainsFunc(t.Rows, func(r row) bool { return strings.Join(r.Cells[index].Lines, "") != "" })
	}))
}

// Parts splits a table of many levels into tables that fit a page.
func (t *table) Parts() []*table {
	const levelsPerPage = 5
	if !t.Level || len(t.Head) <= t.Keys+levelsPerPage {
		return []*table{t}
	}
	var parts []*table
	for indexes := range slices.Chunk(t.valueColumns(), levelsPerPage) {
		parts = append(parts, t.columns(indexes))
	}
	return parts
}

// budget bounds a document, whatever the size of the result.
type budget struct {
	entries    int // of a list, and rows and levels of a table
	characters int // of one string
}

// fitted renders with ever smaller budgets until the output has at most size bytes.
func fitted(size int, limit budget, render func(budget) ([]byte, error)) ([]byte, error) {
	for {
		rendered, err := render(limit)
		if err != nil || len(rendered) <= size {
			return rendered, err
		}
		if limit.entries == 1 {
			return nil, fmt.Errorf("the report does not fit in %d bytes: use the JSON format", size)
		}
		limit.entries = limit.entries * 2 / 3
		// Sentences stay whole for as long as there is anything else to cut.
		limit.characters = min(limit.characters, 40*limit.entries)
	}
}

// within is a copy in which every string is one plain line, every cell says something, and
// whatever exceeds the budget is cut with a note. Renderers take nothing else.
func (d document) within(limit budget) document {
	d.Banner, d.Title, d.Footer = limit.line(d.Banner), limit.line(d.Title), limit.line(d.Footer)
	d.Summary = limit.facts(d.Summary)
	all := d.Sections
	d.Sections = nil
	for _, full := range all {
		cut := section{Title: limit.line(full.Title), Rank: full.Rank,
			Items: limit.list(full.Items), Notes: limit.list(full.Notes), Lines: limit.list(full.Lines)}
		if full.Verbatim {
			const room = 8 // more would not leave the smallest Markdown within its limit
			cut.Lines = budget{room * limit.entries, room * limit.characters}.list(full.Lines)
		}
		if full.Table != nil && len(full.Table.Rows) > 0 {
			var leftOut []string
			cut.Table, leftOut = limit.table(full.Table)
			cut.Notes = append(leftOut, cut.Notes...)
		}
		if len(cut.Items)+len(cut.Notes)+len(cut.Lines) > 0 || cut.Table != nil {
			d.Sections = append(d.Sections, cut)
		}
	}
	return d
}

func (b budget) line(text string) string { return clip(Plain(clip(text, b.characters)), b.characters) }

func (b budget) list(texts []string) []string {
	var kept []string
	for _, text := range texts[:min(len(texts), b.entries)] {
		kept = append(kept, b.line(text))
	}
	if len(texts) > b.entries {
		kept = append(kept, leftOut(len(texts)-b.entries, "line"))
	}
	return kept
}

// facts bounds each topic apart, so that a long one does not crowd out the others.
func (b budget) facts(all []fact) (kept []fact) {
	var topics []string
	texts := map[string][]string{}
	for _, line := range all {
		topics, texts[line.Topic] = append(topics, line.Topic), append(texts[line.Topic], line.Text)
	}
	for _, topic := range distinct(topics) {
		kept = append(kept, factsOn(topic, b.list(distinct(texts[topic]))...)...)
	}
	return kept
}

func (b budget) table(full *table) (cut *table, notes []string) {
	columns, rows := full.valueColumns(), len(full.Rows)
	if full.Level && len(columns) > b.entries {
		notes = append(notes, leftOut(len(columns)-b.entries, "level"))
		columns = columns[:b.entries]
	}
	if rows > b.entries {
		notes = append(notes, leftOut(rows-b.entries, "row"))
		rows = b.entries
	}
	top := *full
	top.Rows = top.Rows[:rows]
	cut = top.columns(columns)
	for i, name := range cut.Head {
		cut.Head[i] = b.line(name)
	}
	for _, kept := range cut.Rows {
		for i, value := range kept.Cells {
			if kept.Cells[i].Lines = b.list(value.Lines); len(value.Lines) == 0 {
				kept.Cells[i] = toned(faint, notMeasured)
			}
		}
	}
	return cut, notes
}

func leftOut(n int, noun string) string {
	return fmt.Sprintf("Left out here: %s. The JSON report has everything.", prose.Plural(n, "more "+noun))
}

// ranked keeps the sections of the given ranks, in the order of those ranks.
func (d document) ranked(ranks ...rank) []section {
	var kept []section
	for _, wanted := range ranks {
		for _, candidate := range d.Sections {
			if candidate.Rank == wanted {
				kept = append(kept, candidate)
			}
		}
	}
	return kept
}

// showing keeps the sections that a format has a place for, in their order.
func (d document) showing(shown func(rank) bool) document {
	d.Sections = slices.DeleteFunc(slices.Clone(d.Sections), func(part section) bool { return !shown(part.Rank) })
	return d
}

// onPage is the document as Markdown and HTML have it. Further texts are those of the page that are in no section.
func (d document) onPage(limit budget, further ...string) document {
	return d.within(limit).showing(func(r rank) bool { return r != terminalOverview }).explained(further...)
}

// openAndFolded splits the sections into those that a page shows at once and the rest.
func (d document) openAndFolded() (open, folded []section) {
	if len(d.ranked(overview)) == 0 {
		return d.ranked(decisive, figures, caveat), d.ranked(glossary, background, detail)
	}
	return d.ranked(decisive, overview, caveat), d.ranked(glossary, figures, background, detail)
}
