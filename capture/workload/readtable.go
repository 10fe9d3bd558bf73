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

// namesColumn is asked of every row, so it first turns away a cell with more letters than the name has room for.
func namesColumn(cell, name string) bool {
	letters := 0
	for _, b := range []byte(cell) {
		if 'a' <= b && b <= 'z' {
			if letters++; letters > len(name) {
				return false
			}
		}
	}
	return columnName(cell) == name
}

func readTable(in *input, h header, add adder) error {
	if len(h.columns) > maxFields {
		return atLine(h.line, fmt.Errorf("the table has over %d columns, which is the limit", maxFields))
	}
	for i, name := range h.columns {
		if name != "" && slices.Contains(h.columns[:i], name) {
			return atLine(h.line, fmt.Errorf("two columns are named %.40q: rename one", name))
		}
	}
	for line := 1; line <= h.line; line++ {
		if _, err := in.readLine(); err != nil {
			return atLine(line, err)
		}
	}
	guard := &cellGuard{source: in, separator: []byte(string(h.separator))}
	rows := newCSV(guard, h.separator)
	for line := h.line; ; {
		cells, err := rows.Read()
		in.endEntry()
		guard.seen = 0
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return atLine(h.line+broken.StartLine,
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
			err = h.addRow(line, cells, add)
		}
		if err != nil {
			return atLine(line, err)
		}
	}
}

func (h header) addRow(line int, cells []string, add adder) error {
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
	case len(fields) == 0, slices.EqualFunc(cells, h.columns, namesColumn):
		return nil // an empty row, or the header again where two files were joined
	case h.separator == '|' && markdownRuler.MatchString(strings.Join(cells, "|")):
		return nil
	case len(cells) < named(h.columns):
		return h.misfit(len(cells))
	case h.key != "" && fields.get(h.key) == nil:
		return fmt.Errorf("the %s cell is empty: write one or remove the row", h.key)
	}
	return add(line, fields)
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

// A cellGuard refuses a row of nothing but separators, each of which costs the CSV reader 40 bytes.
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
