package report

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

const (
	terminalWidth = 100
	columnGap     = 2
	widestColumn  = 32 // three of these fit the terminal
)

// widths does not depend on the locale, so the same input gives the same bytes everywhere.
var widths = &runewidth.Condition{StrictEmojiNeutral: true}

var terminalStyles = map[tone]string{good: "32", unsure: "33", bad: "31", faint: "2", bold: "1"}

type terminal struct {
	strings.Builder
	color bool
}

func renderText(doc document) ([]byte, error) { return []byte(doc.text()), nil }

func (d document) text() string {
	d = d.within(budget{entries: 5000, characters: 2000})
	hidden := []rank{overview, terminalOverview}
	if !d.options.Verbose {
		if hidden = []rank{overview, detail}; len(d.ranked(terminalOverview)) > 0 {
			hidden = append(hidden, figures)
		}
		if len(d.ranked(hidden...)) > 0 {
			d.Footer += " --verbose shows every figure and how it was measured."
		}
	}
	d = d.without(hidden...).explained()

	out := &terminal{color: d.options.Color}
	if d.Banner != "" {
		out.paragraph("", d.Banner, faint)
	}
	out.paragraph("", d.Title, bold, statusTones[d.Status])
	out.summary(d.Summary)
	for _, part := range d.Sections {
		out.section(part)
	}
	out.paragraph("", d.Footer, faint)
	return out.String()
}

// summary lines the texts up in a column after their topics.
func (t *terminal) summary(facts []fact) {
	indent, said := 0, ""
	for _, line := range facts {
		indent = max(indent, len(line.Topic+": "))
	}
	for _, line := range facts {
		for _, text := range wrap(line.Text, terminalWidth-indent) {
			topic := ""
			if line.Topic != said {
				topic, said = line.Topic+":", line.Topic
			}
			t.line(t.styled(topic, faint) + strings.Repeat(" ", indent-len(topic)) + text)
		}
	}
}

func (t *terminal) section(part section) {
	t.line("")
	if part.rank != figures && part.rank != terminalOverview { // their tables speak for themselves
		t.paragraph("", part.Title, bold)
	}
	for _, item := range part.Items {
		t.paragraph("- ", item)
	}
	if part.Table != nil {
		for i, piece := range splitToWidth(part.Table) {
			if i > 0 {
				t.line("")
			}
			t.table(piece)
		}
	}
	for _, note := range part.Notes {
		t.paragraph("", note, faint)
	}
	for _, line := range part.Lines {
		t.paragraph("| ", line)
	}
}

func (t *terminal) paragraph(marker, text string, tones ...tone) {
	for _, line := range wrap(text, terminalWidth-len(marker)) {
		t.line(marker + t.styled(line, tones...))
		marker = strings.Replace(marker, "-", " ", 1)
	}
}

func (t *terminal) line(text string) {
	// GitHub's runner obeys a line of a job's log that starts with "::".
	if strings.HasPrefix(strings.TrimSpace(text), "::") {
		text = strings.Replace(text, "::", "∷", 1)
	}
	t.WriteString(strings.TrimRight(text, " ") + "\n")
}

func (t *terminal) styled(text string, tones ...tone) string {
	codes := each(tones, func(of tone) string { return terminalStyles[of] })
	if style := joinKnown(";", codes...); t.color && style != "" && text != "" {
		return "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	return text
}

func (t *terminal) table(grid *table) {
	sizes := columnWidths(grid)
	t.row(row{Cells: cellsOf(grid.Head), Heading: true}, sizes, "")
	indent := ""
	for _, current := range grid.Rows {
		if current.Heading {
			t.row(current, sizes, "")
			indent = "  "
			continue
		}
		t.row(current, sizes, indent)
	}
}

func (t *terminal) row(current row, sizes []int, indent string) {
	columns := make([][]string, len(sizes))
	height := 0
	for i, value := range current.Cells {
		for _, text := range value.Lines {
			for _, line := range wrap(text, sizes[i]-len(indent)) {
				columns[i] = append(columns[i], indent+line)
			}
		}
		height, indent = max(height, len(columns[i])), ""
	}
	var weight tone
	if current.Heading {
		weight = bold
	}
	for depth := range height {
		var line strings.Builder
		for i, column := range columns {
			text := ""
			if depth < len(column) {
				text = column[depth]
			}
			line.WriteString(t.styled(text, weight, current.Cells[i].Tone))
			line.WriteString(strings.Repeat(" ", max(0, sizes[i]-widths.StringWidth(text))+columnGap))
		}
		t.line(line.String())
	}
}

// columnWidths fits the values. A heading wraps rather than widen its column much.
func columnWidths(grid *table) []int {
	const widestHeading = 20
	sizes := make([]int, len(grid.Head))
	for i, name := range grid.Head {
		sizes[i] = min(widths.StringWidth(name), widestHeading)
		sizes[i] = max(sizes[i], widestWord(name))
	}
	indent, words := 0, make([]int, len(sizes))
	for _, current := range grid.Rows {
		for i, value := range current.Cells {
			for _, line := range value.Lines {
				size := widths.StringWidth(line)
				if i == 0 && !current.Heading {
					size += indent
				}
				sizes[i], words[i] = max(sizes[i], size), max(words[i], widestWord(line))
			}
		}
		if current.Heading {
			indent = 2
		}
	}
	room := terminalWidth + columnGap
	for _, size := range sizes {
		room -= size + columnGap
	}
	if room >= 0 { // nothing need wrap
		return sizes
	}
	room = terminalWidth
	for i := range sizes {
		switch {
		case i < grid.keys:
			sizes[i] = min(sizes[i], widestColumn, (terminalWidth-widestHeading)/grid.keys-columnGap)
			room -= sizes[i] + columnGap
		case len(sizes) == grid.keys+1:
			sizes[i] = min(sizes[i], room)
		default: // a path or a digest stays whole, even if the table must be split for it
			sizes[i] = min(sizes[i], max(widestColumn, words[i]), room)
		}
	}
	return sizes
}

func widestWord(text string) (widest int) {
	for word := range strings.FieldsSeq(text) {
		widest = max(widest, widths.StringWidth(word))
	}
	return widest
}

// splitToWidth cuts a table into as few as fit the terminal, each with the key columns.
func splitToWidth(grid *table) []*table {
	sizes := columnWidths(grid)
	keys := -columnGap
	for _, size := range sizes[:grid.keys] {
		keys += size + columnGap
	}
	var pieces []*table
	var taken []int
	used := keys
	for _, index := range grid.valueColumns() {
		if len(taken) > 0 && used+columnGap+sizes[index] > terminalWidth {
			pieces, taken, used = append(pieces, grid.columns(taken)), nil, keys
		}
		taken, used = append(taken, index), used+columnGap+sizes[index]
	}
	return append(pieces, grid.columns(taken))
}

// wrap breaks text at spaces. A word that is wider than a line is broken after a slash, or failing that anywhere.
func wrap(text string, width int) []string {
	if widths.StringWidth(text) <= width {
		return []string{text}
	}
	var wrapped []string
	for _, word := range strings.Fields(text) {
		if last := len(wrapped) - 1; last >= 0 && widths.StringWidth(wrapped[last]+" "+word) <= width {
			wrapped[last] += " " + word
			continue
		}
		wrapped = append(wrapped, "")
		for part := range strings.SplitAfterSeq(word, "/") {
			last := len(wrapped) - 1
			if widths.StringWidth(wrapped[last]+part) <= width {
				wrapped[last] += part
				continue
			}
			if wrapped[last] == "" {
				wrapped = wrapped[:last]
			}
			wrapped = slices.AppendSeq(wrapped, strings.SplitSeq(widths.Wrap(part, width), "\n"))
		}
	}
	return wrapped
}
