// Package parquetjson reads the rows of a Parquet file as JSON objects, within limits on memory that a damaged or
// hostile file cannot break. The library decodes pages and values, but allocates whatever a file declares.
package parquetjson

import (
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

// A Reader reads the rows of a file in their order.
type Reader struct {
	guard     guard
	file      *parquet.File // nil until the first row is read
	nextGroup int
	rowsLeft  int64 // in the row group that is open
	row       rowWriter
}

// NewReader reads nothing yet, so faults in the file's footer are errors of Next too.
func NewReader(file *io.SectionReader, limits Limits) *Reader {
	return &Reader{guard: guard{source: file, limits: limits}, row: rowWriter{limit: limits.Row}}
}

// Next returns a row that is valid until the next call, or io.EOF after the last. It must not be called after an error.
func (r *Reader) Next() ([]byte, error) {
	row, err := r.advance()
	if _, refused := errors.AsType[refusal](err); refused || err == nil {
		return row, err
	} else if errors.Is(err, errNoMoreRows) {
		return nil, io.EOF
	}
	// The cause is quoted because it may hold bytes of the file, and not wrapped because it may be io.EOF.
	return nil, fmt.Errorf("the Parquet file is damaged or cut short (%.120q): download or export it again", err.Error())
}

var errNoMoreRows = errors.New("no more rows")

func (r *Reader) advance() (row []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil { // The library panics at some kinds of damage.
			err = fmt.Errorf("%v", cause)
		}
	}()
	if r.file == nil {
		if err := r.open(); err != nil {
			return nil, err
		}
	}
	for r.rowsLeft == 0 {
		if err := r.openNextGroup(); err != nil {
			return nil, err
		}
	}
	r.rowsLeft--
	return r.row.next()
}

func (r *Reader) open() (err error) {
	if err := r.guard.checkFooter(); err != nil {
		return err
	}
	r.file, err = parquet.OpenFile(r.guard.source, r.guard.source.Size(),
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.FileCompressionCodecs(boundedCodecs...))
	if err != nil {
		return err
	}
	r.row.root, err = newNode(r.file.Root())
	return err
}

func (r *Reader) openNextGroup() error {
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
