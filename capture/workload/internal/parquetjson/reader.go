// Package parquetjson presents a Parquet file as JSON Lines, a row a line, so that the code which reads and limits a
// text file serves for Parquet too.
package parquetjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
)

// Magic begins a Parquet file. Its last byte opens the header that follows the letters, and tells it from a text.
const Magic = "PAR1\x15"

// Limits bound the memory that a file can claim, in bytes.
type Limits struct {
	Row   int // of one row as JSON
	Pages int // of the unpacked pages that are held at one time, which are one of each column and its dictionary
}

// A refusal is an error about a file that may well be sound. Any other error means damage.
type refusal string

func (r refusal) Error() string { return string(r) }

// NewReader reads the rows of a file in their order. Faults of the file, also of its footer, are errors of Read.
func NewReader(file *io.SectionReader, limits Limits) io.Reader {
	return &reader{source: file, guard: guard{source: file, limits: limits}, row: rowWriter{limit: limits.Row}}
}

type reader struct {
	source    *io.SectionReader
	guard     guard
	file      *parquet.File // nil until the first Read
	nextGroup int
	rowsLeft  int64 // in the row group that is open
	row       rowWriter
	unread    bytes.Reader // the rest of the latest row
	err       error
}

func (r *reader) Read(p []byte) (int, error) {
	if r.unread.Len() == 0 && r.err == nil {
		r.err = explain(r.advance())
	}
	if r.err != nil {
		return 0, r.err
	}
	return r.unread.Read(p)
}

func explain(err error) error {
	if _, refused := errors.AsType[refusal](err); refused || err == nil {
		return err
	} else if errors.Is(err, errNoMoreRows) {
		return io.EOF
	}
	// The cause is quoted because it may hold bytes of the file, and not wrapped because it may be io.EOF.
	return fmt.Errorf("the Parquet file is damaged or cut short (%.120q): download or export it again", err.Error())
}

var errNoMoreRows = errors.New("no more rows")

// advance makes the next row the unread one.
func (r *reader) advance() (err error) {
	defer func() {
		if cause := recover(); cause != nil { // the library panics at some kinds of damage
			err = fmt.Errorf("%v", cause)
		}
	}()
	if r.file == nil {
		if err := r.open(); err != nil {
			return err
		}
	}
	for r.rowsLeft == 0 {
		if err := r.openNextGroup(); err != nil {
			return err
		}
	}
	r.rowsLeft--
	line, err := r.row.next()
	r.unread.Reset(line)
	return err
}

func (r *reader) open() (err error) {
	if err := r.guard.checkFooter(); err != nil {
		return err
	}
	r.file, err = parquet.OpenFile(r.source, r.source.Size(),
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.FileCompressionCodecs(boundedCodecs...))
	if err != nil {
		return err
	}
	r.row.root, err = newNode(r.file.Root())
	return err
}

func (r *reader) openNextGroup() error {
	if err := r.row.root.close(); err != nil {
		return err
	}
	if r.nextGroup == len(r.file.RowGroups()) {
		return errNoMoreRows
	}
	group, described := r.file.RowGroups()[r.nextGroup], &r.file.Metadata().RowGroups[r.nextGroup]
	r.nextGroup++
	if group.NumRows() == 0 {
		return nil
	}
	columns, err := r.guard.checkGroup(group, described)
	if err != nil {
		return err
	}
	r.rowsLeft = group.NumRows()
	r.row.root.open(columns)
	return nil
}
