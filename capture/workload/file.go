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

	"github.com/inferpair/inferpair/capture/record"
)

const filePhase = "requests"

// A userFile is a file of requests or a trace.
type userFile struct {
	*os.File
	size    int64
	regular bool // its size is known, and it can be read more than once, unlike a pipe
}

// openFile names the file by its kind and path in an error.
func openFile(kind, path string) (userFile, error) {
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return userFile{}, fmt.Errorf("cannot open the %s %s: %w", kind, path, pathErr.Err)
	} else if err != nil {
		return userFile{}, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a folder: give a %s in it", path, kind)
	}
	if err != nil {
		return userFile{}, errors.Join(err, file.Close())
	}
	return userFile{file, info.Size(), info.Mode().IsRegular() && info.Size() > 0}, nil
}

// fromStart reads a regular file anew each time, and at any offset, as Parquet needs.
func (f userFile) fromStart() io.Reader {
	if f.regular {
		return io.NewSectionReader(f.File, 0, f.size)
	}
	return f.File
}

func readFile(source Source) (Set, error) {
	file, err := openFile("request file", source.File)
	if err != nil {
		return Set{}, err
	}
	defer file.Close()
	var set Set
	var count int
	if file.size > maxFileBytes {
		err = errFileTooLarge
	} else if file.regular {
		count, err = countRequests(file.fromStart(), source)
	}
	if err == nil {
		set, err = read(file.fromStart(), source, count)
	}
	if err != nil {
		return Set{}, fmt.Errorf("%s: %w", source.File, err)
	}
	return set, nil
}

// read gathers the requests, with room for the number that is expected.
func read(raw io.Reader, source Source, expected int) (Set, error) {
	finder, err := newFinder(source)
	if err != nil {
		return Set{}, err
	}
	in := newInput(raw, source.Encoding)
	into := collector{source: source, in: in, finder: finder, quota: newQuota(source.Count), indexes: map[string]int{}}
	into.requests = make([]record.Request, 0, expected)
	table, err := readEntries(in, source.File, finder, into.add)
	into.skippedTitle = table.titled()
	if err == nil || errors.Is(err, errEnough) {
		err = cmp.Or(finder.template.checkSeen(), into.numerals.check(table.separator))
	}
	if err != nil {
		return Set{}, in.inOwnUnit(err)
	}
	if len(into.requests) == 0 {
		return Set{}, errors.New("the file holds no request: " +
			`write one prompt a line, or JSON Lines of {"id", "prompt"}`)
	}
	return Set{Requests: into.requests, Notes: into.notes()}, in.inOwnUnit(into.checkCanaries())
}

// An adder takes the fields of the entry that begins at a line. Their values last only until it returns.
type adder func(line int, fields object) error

// jsonStart tells an array of requests from a prompt such as "[INST] Hello". Comments and a Markdown fence may come
// first.
var jsonStart = regexp.MustCompile(`^\s*((#|//|\x60{3}).*\n\s*)*(\{|\[\s*($|[{\["\]]|\d+\s*,))`)

// proseStart matches a prompt that jsonStart takes for JSON: braces without a field in them, as in "{name} opened", or
// brackets that words follow, as in "[1, 2] is sorted".
var proseStart = regexp.MustCompile(`^\s*(\{+ *[^\s"':{}][^\n"':{}]*\}|\[[^\n":]*\][^\n"\[\]{}#/]*\pL)`)

// readEntries recognises the format by content. The name's ending only stops a JSON or CSV file from being taken as
// plain text. The header is empty unless the file is a table.
func readEntries(in *input, path string, finder *finder, add adder) (header, error) {
	if err := refuseStandIn(in.head); err != nil {
		return header{}, err
	}
	extension := strings.ToLower(filepath.Ext(unpackedName(path)))
	namedAsTable := extension == ".csv" || extension == ".tsv"
	add = finder.before(add)
	if jsonStart.MatchString(in.head) && !proseStart.MatchString(in.head) {
		return header{}, readJSON(in, add)
	} else if table, found := finder.findTable(in.head, namedAsTable); found {
		return table, readTable(in, table, add)
	} else if slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension) {
		return header{}, readJSON(in, add)
	} else if extension == ".parquet" && !in.isParquet {
		return header{}, errors.New("the file is not Parquet, despite its name: download it again")
	}
	return header{}, readText(in, namedAsTable, add)
}
