package report

import (
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

type table struct {
	Head   []string
	Rows   []row
	keys   int  // leading columns that name a row, repeated when the table is split
	splits bool // there can be any number of other columns, so a page may split or cut them
	Stack  bool // on a narrow page, each row becomes a block of named values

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

var statusTones = map[result.Status]tone{result.Pass: good, result.Inconclusive: unsure, result.Fail: bad}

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
	return each(values, func(value string) cell { return lines(value) })
}

// after puts values above the cell's own lines.
func (c cell) after(values ...string) cell { return toned(c.Tone, append(values, c.Lines...)...) }

func (c cell) measured() bool { return len(c.Lines) > 0 }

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
	narrow := &table{Head: pick(t.Head, t.keys, indexes), keys: t.keys, splits: t.splits, Stack: t.Stack}
	for _, full := range t.Rows {
		narrow.Rows = append(narrow.Rows, row{pick(full.Cells, t.keys, indexes), full.Heading})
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

// valueColumns are the indexes of the columns after the keys.
func (t *table) valueColumns() (indexes []int) {
	for index := t.keys; index < len(t.Head); index++ {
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
	if !t.splits || len(t.Head) <= t.keys+levelsPerPage {
		return []*table{t}
	}
	var parts []*table
	for indexes := range slices.Chunk(t.valueColumns(), levelsPerPage) {
		parts = append(parts, t.columns(indexes))
	}
	return parts
}
