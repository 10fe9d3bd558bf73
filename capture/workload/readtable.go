package workload

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	separators    = ",;\t|"
	noSeparator   = '\x1f' // for a table of one column, whose prompts may hold any of the others
	maxSeparators = 1 << 20
)

func newCSV(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

func readTable(in *input, h *header, visit visitor) error {
	if len(h.columns) > maxFields {
		return lineAt(h.line).wrap(fmt.Errorf("the table has over %d columns, which is the limit", maxFields))
	}
	for i, name := range h.columns {
		if name != "" && slices.Contains(h.columns[:i], name) {
			return lineAt(h.line).wrap(fmt.Errorf("two columns are named %.40q: rename one", name))
		}
	}
	for line := 1; line <= h.line; line++ {
		if _, err := in.readLine(); err != nil {
			return lineAt(line).wrap(err)
		}
	}
	guard := &cellGuard{source: in, separator: []byte(string(h.separator))}
	rows := newCSV(guard, h.separator)
	for line := h.line; ; {
		cells, err := rows.Read()
		in.endEntry()
		guard.seen = 0
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return lineAt(h.line + broken.StartLine).wrap(
				fmt.Errorf(`%w: put the cell in quotes and double each " within it`, broken.Err))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if len(cells) > 0 {
			row, _ := rows.FieldPos(0)
			line = h.line + row
		} else {
			line++
		}
		if err == nil {
			err = h.visitRow(line, cells, visit)
		}
		if err != nil {
			return lineAt(line).wrap(err)
		}
	}
}

func (h header) visitRow(line int, cells []string, visit visitor) error {
	var fields object
	for i, cell := range cells {
		if cell = strings.Trim(cell, " \u00a0"); strings.TrimSpace(cell) == "" {
			continue
		}
		// The only column that tools leave unnamed is the index, before the others.
		if i >= named(h.columns) {
			return h.misfit(len(cells))
		}
		if h.columns[i] != "" {
			fields = append(fields, field{h.columns[i], quote(cell)})
		}
	}
	switch {
	case len(fields) == 0, slices.Equal(columnNames(cells), h.columns):
		return nil // an empty row, or the header again where two files were joined
	case h.separator == '|' && markdownRuler.MatchString(strings.Join(cells, "|")):
		return nil
	case len(cells) < named(h.columns):
		return h.misfit(len(cells))
	case h.key != "" && !fields.has(h.key):
		return fmt.Errorf("the %s cell is empty: write one or remove the row", h.key)
	}
	return visit(entry{lineAt(line), fields})
}

// named counts the columns up to the last that has a name.
func named(columns []string) int {
	n := len(columns)
	for columns[n-1] == "" {
		n--
	}
	return n
}

func (h header) misfit(cells int) error {
	return fmt.Errorf("the header on line %d names %d columns and this row has %d: "+
		"put a cell that holds %q in quotes, and remove lines that are not rows",
		h.line, named(h.columns), cells, h.separator)
}

// A cellGuard refuses a row of very many separators, since the CSV reader allocates 40 bytes for each.
type cellGuard struct {
	source    io.Reader
	separator []byte
	seen      int
}

func (g *cellGuard) Read(p []byte) (int, error) {
	if g.seen > maxSeparators {
		return 0, fmt.Errorf("the row has over %d separators, which is the limit: "+
			"give such a prompt as JSON Lines", maxSeparators)
	}
	n, err := g.source.Read(p)
	g.seen += bytes.Count(p[:n], g.separator)
	return n, err
}
