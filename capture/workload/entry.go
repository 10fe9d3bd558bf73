package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// An entry is a JSON value, a row or a line of a user's file. Every format is read into this one form, so the code that
// makes requests or a trace of it knows nothing about formats.
type entry struct {
	place  place
	fields object
}

// A visitor is given a file's entries in turn. Their values are valid only until it returns.
type visitor func(entry) error

// errEnough is how a visitor ends the reading of a large file of which only the start is wanted.
var errEnough = errors.New("enough entries")

// A place is where an entry begins: a line of a text, or a row of a Parquet file.
type place struct {
	unit   string
	number int
}

func lineAt(number int) place { return place{"line", number} }

func (p place) String() string { return fmt.Sprintf("%s %d", p.unit, p.number) }

type placedError struct{ error }

func (e placedError) Unwrap() error { return e.error }

// wrap adds the place to an error, unless that is nil or already has a more exact place.
func (p place) wrap(err error) error {
	if _, placed := errors.AsType[placedError](err); placed || err == nil {
		return err
	}
	return placedError{fmt.Errorf("%v: %w", p, err)}
}

// withFile calls read with a file's content, and names the file in any error. A regular file is passed as an
// io.SectionReader, since Parquet is not read from front to back.
func withFile[T any](kind, path string, read func(io.Reader) (T, error)) (result T, err error) {
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return result, fmt.Errorf("cannot open the %s %s: %w", kind, path, err)
	}
	defer file.Close()
	switch info, statErr := file.Stat(); {
	case statErr != nil:
		return result, statErr
	case info.IsDir():
		return result, fmt.Errorf("%s is a folder: give a %s in it", path, kind)
	case info.Mode().IsRegular() && info.Size() > 0:
		result, err = read(io.NewSectionReader(file, 0, info.Size()))
	default:
		result, err = read(file)
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// An entryReader recognises a file's format by its content, and gives its entries.
type entryReader struct {
	path     string // its ending only stops a damaged JSON, CSV or Parquet file from being taken for plain text
	encoding string
	// findTable looks for the header of a table at the start of a text that is not JSON. If it gives neither a header
	// nor an error, each line is an entry.
	findTable func(head string, namedAsTable bool) (*header, error)
}

func (r entryReader) read(raw io.Reader, visit visitor) (err error) {
	if content, file := unpack(raw); isParquet(content) {
		err = readParquet(content, file, visit)
	} else {
		err = r.readText(newInput(content, r.encoding), visit)
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// jsonStart tells an array of requests from a prompt such as "[INST] Hello". Comments and a Markdown fence may come
// first.
var jsonStart = regexp.MustCompile(`^\s*((#|//|\x60{3}).*\n\s*)*(\{|\[\s*($|[{\["\]]|\d+\s*,))`)

// proseStart matches a prompt that jsonStart takes for JSON: braces without a field in them, as in "{name} opened", or
// brackets that words follow, as in "[1, 2] is sorted".
var proseStart = regexp.MustCompile(`^\s*(\{+ *[^\s"':{}][^\n"':{}]*\}|\[[^\n":]*\][^\n"\[\]{}#/]*\pL)`)

func (r entryReader) readText(in *input, visit visitor) error {
	if err := refuseStandIn(in.head); err != nil {
		return err
	}
	if errors.Is(in.headErr, errNotUTF8) { // The head ends at the bad byte, and may be too short to show the format.
		return in.headErr
	}
	if jsonStart.MatchString(in.head) && !proseStart.MatchString(in.head) {
		return readJSON(in, visit)
	}
	extension := strings.ToLower(filepath.Ext(unpackedName(r.path)))
	namedAsTable := extension == ".csv" || extension == ".tsv"
	switch table, err := r.findTable(in.head, namedAsTable); {
	case err != nil:
		return cmp.Or(in.headErr, err)
	case table != nil:
		return readTable(in, table, visit)
	case slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension):
		return readJSON(in, visit)
	case extension == ".parquet":
		return errors.New("the file is not Parquet, despite its name: download it again")
	}
	return readLines(in, namedAsTable, visit)
}
