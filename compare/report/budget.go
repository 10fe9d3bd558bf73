package report

import (
	"fmt"

	"github.com/inferpair/inferpair/compare/internal/prose"
)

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
		cut := section{Title: limit.line(full.Title), rank: full.rank,
			Items: limit.list(full.Items), Notes: limit.list(full.Notes), Lines: limit.list(full.Lines)}
		if full.verbatim {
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
	kept := each(firstOf(texts, b.entries), b.line)
	if len(texts) > b.entries {
		kept = append(kept, leftOut(len(texts)-b.entries, "line"))
	}
	return kept
}

// facts bounds each topic apart, so that a long one does not crowd out the others.
func (b budget) facts(all []fact) (kept []fact) {
	for _, same := range grouped(all, func(line fact) string { return line.Topic }) {
		texts := each(same, func(line fact) string { return line.Text })
		kept = append(kept, factsOn(same[0].Topic, b.list(distinct(texts))...)...)
	}
	return kept
}

func (b budget) table(full *table) (cut *table, notes []string) {
	columns, rows := full.valueColumns(), len(full.Rows)
	if full.splits && len(columns) > b.entries {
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
	cut.Head = each(cut.Head, b.line)
	for _, kept := range cut.Rows {
		for i, value := range kept.Cells {
			if kept.Cells[i].Lines = b.list(value.Lines); !value.measured() {
				kept.Cells[i] = toned(faint, notMeasured)
			}
		}
	}
	return cut, notes
}

func leftOut(n int, noun string) string {
	return fmt.Sprintf("Left out here: %s. The JSON report has everything.", prose.Plural(n, "more "+noun))
}
