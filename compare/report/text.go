package report

import (
	"bytes"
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

const bold tone = "bold"

var terminalStyles = map[tone]string{good: "32", unsure: "33", bad: "31", faint: "2", bold: "1"}

type terminal struct {
	bytes.Buffer
	color bool
}

func textOfOne(v Variant, options Options) ([]byte, error) {
	return renderText(v.document(options), options.Color), nil
}

func textOfSeveral(all several, options Options) ([]byte, error) {
	return renderText(all.document, options.Color), nil
}

func renderText(doc document, color bool) []byte {
	doc = doc.within(budget{entries: 5000, characters: 2000})
	out := &terminal{color: color}
	if doc.Banner != "" {
		out.paragraph("", doc.Banner, faint)
		out.line("")
	}
	out.paragraph("", doc.Title, bold, statusTones[doc.Status])
	for _, text := range doc.Summary {
		out.paragraph("", text)
	}
	for _, text := range doc.Subjects {
		out.paragraph("", text, faint)
	}
	for _, part := range doc.Sections {
		if part.Rank != overview && part.Rank != detail {
			out.section(part)
		}
	}
	return out.Bytes()
}

func (t *terminal) section(part section) {
	t.line("")
	if part.Rank != figures {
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
	var codes []string
	for _, tone := range tones {
		codes = append(codes, terminalStyles[tone])
	}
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
		for word := range strings.FieldsSeq(name) {
			sizes[i] = max(sizes[i], widths.StringWidth(word))
		}
	}
	indent := 0
	for _, current := range grid.Rows {
		for i, value := range current.Cells {
			for _, line := range value.Lines {
				size := widths.StringWidth(line)
				if i == 0 && !current.Heading {
					size += indent
				}
				sizes[i] = max(sizes[i], size)
			}
		}
		if current.Heading {
			indent = 2
		}
	}
	for i := range sizes {
		limit := widestColumn
		if len(sizes) == 2 && i == 1 {
			limit = terminalWidth - sizes[0] - columnGap
		}
		sizes[i] = min(sizes[i], limit)
	}
	return sizes
}

// splitToWidth cuts a table into as few as fit the terminal, each with the key columns.
func splitToWidth(grid *table) []*table {
	sizes := columnWidths(grid)
	keys := -columnGap
	for _, size := range sizes[:grid.Keys] {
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

// wrap breaks text at spaces, and inside a word only if that is wider than a line.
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
		wrapped = slices.AppendSeq(wrapped, strings.SplitSeq(widths.Wrap(word, width), "\n"))
	}
	return wrapped
}
