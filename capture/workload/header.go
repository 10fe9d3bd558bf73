package workload

import (
	"slices"
	"strings"
)

const headerWithin = 20 // lines

// A header is the line that names a table's columns.
type header struct {
	line      int
	separator rune
	columns   []string
	above     string // the lines before it
	key       string // the column that the table was recognised by, which no row may leave empty
}

func (h header) hasTitle() bool { return strings.Trim(h.above, separators+" \n") != "" }

// firstColumn is the first of the names that is a column, or empty.
func (h header) firstColumn(names ...string) string {
	for _, name := range names {
		if slices.Contains(h.columns, name) {
			return name
		}
	}
	return ""
}

// findHeader tries each of the first lines with each separator, until keyOf names a key column. It is nil if none does.
func findHeader(head string, keyOf func(header) string) *header {
	found := header{}
	for line := range strings.Lines(head) {
		if found.line++; found.line > headerWithin {
			break
		}
		for _, found.separator = range string(noSeparator) + separators {
			found.columns = columnNames(cellsOf(line, found.separator))
			if found.key = keyOf(found); found.key != "" {
				return &found
			}
		}
		found.above = head[:len(found.above)+len(line)]
	}
	return nil
}

// cellsOf is nil for a line that is no row.
func cellsOf(line string, separator rune) []string {
	cells, _ := newCSV(strings.NewReader(line), separator).Read()
	return cells
}

// findTable looks for the header of a table of requests, and keeps it for the notes.
func (m *mapper) findTable(head string, namedAsTable bool) (*header, error) {
	paths := columnNames(m.namedPaths())
	if len(paths) == 0 {
		m.table = findUsualHeader(head, namedAsTable)
		return m.table, nil
	}
	m.table = findHeader(head, func(h header) string {
		if slices.ContainsFunc(paths, func(path string) bool { return h.firstColumn(path) == "" }) {
			return ""
		}
		return paths[0]
	})
	if m.table != nil && m.template != nil {
		m.table.key, m.template.unseen = "", nil // The columns are there, though any cell may be empty.
	}
	return m.table, nil
}

func findUsualHeader(head string, namedAsTable bool) *header {
	if table := findHeader(head, header.promptColumn); table != nil {
		return table
	}
	// A word such as "text" may as well be a prompt, so it makes a table only of what looks like one.
	firstLine, _, _ := strings.Cut(strings.TrimLeft(head, separators+" \n"), "\n")
	looksLikeTable := namedAsTable || otherHeader.MatchString(strings.TrimSpace(firstLine))
	return findHeader(head, func(h header) string {
		key := h.firstColumn(slices.Concat(textPaths, promptLengthNames)...)
		if key == "" || !looksLikeTable && h.timeColumn() == "" || h.followsARow() {
			return ""
		}
		return key
	})
}

// promptColumn is empty unless the columns are those of prompts, or of questions with their answers.
func (h header) promptColumn() string {
	if h.firstColumn("answer", "expected") == "" {
		return h.firstColumn("prompt")
	}
	return h.firstColumn("prompt", "question")
}

// followsARow reports whether a line above has as many cells as this one. A title would have fewer, so this line is
// then a row that happens to hold a word such as "text", and not a header.
func (h header) followsARow() bool {
	filled := func(cells []string) int {
		return len(slices.DeleteFunc(columnNames(cells), func(name string) bool { return name == "" }))
	}
	for line := range strings.Lines(h.above) {
		if filled(cellsOf(line, h.separator)) >= max(filled(h.columns), 2) {
			return true
		}
	}
	return false
}

func columnNames(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = columnName(cell)
	}
	return names
}

// columnName turns "Max Tokens" and "max-tokens" into max_tokens.
func columnName(cell string) string {
	name := strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(cell), "-", " ")), "_")
	if name == "maxtokens" {
		return "max_tokens"
	}
	return name
}
