package workload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	maxFileBytes  = 1 << 30  // the whole ShareGPT data set fits
	maxEntryBytes = 32 << 20 // a million token ids take 7 MiB
	headBytes     = 64 << 10 // what is looked at to tell the format
)

var (
	errFileTooLarge  = errors.New("the file is over 1 GiB, as it is or unpacked, which is the limit: keep a part of it")
	errEntryTooLarge = errors.New("the line or request is over 32 MiB, which is the limit: shorten it")
	errNotText       = errors.New("the file is not text (it has a NUL byte), nor gzip, zstd or Parquet: " +
		"unpack it if it is an archive, or export it as JSON Lines or CSV")
)

// An input is a user's file, unpacked, as UTF-8 with "\n" line ends.
type input struct {
	*bufio.Reader
	head      string // the start of the text, which stays unread
	text      *textReader
	fallback  *westernFallback
	isParquet bool // each line is then a row as JSON
	// skimming says that the entries are only being counted, so their syntax need not be checked.
	skimming bool
}

// newInput reads text in the encoding of that name, or for "" in the one that it seems to have.
func newInput(raw io.Reader, encoding string) *input {
	content, isParquet := unpack(raw)
	if isParquet {
		encoding = "utf-8"
	}
	decoded, fallback := decode(content, encoding)
	text := &textReader{source: decoded, line: 1}
	in := &input{Reader: bufio.NewReaderSize(text, headBytes), text: text, fallback: fallback, isParquet: isParquet}
	head, _ := in.Peek(headBytes) // an error comes again when reading reaches it
	in.head = string(head)
	return in
}

// unit is what the file's user calls a line.
func (in *input) unit() string {
	if in.isParquet {
		return "row"
	}
	return "line"
}

// inOwnUnit lets an error name its place as the file's user would.
func (in *input) inOwnUnit(err error) error {
	if placed, ok := errors.AsType[*lineError](err); ok {
		placed.unit = in.unit()
	}
	return err
}

// A lineError is a fault at a line of a user's file.
type lineError struct {
	unit string
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("%s %d: %v", e.unit, e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

// atLine places an error that has no line yet.
func atLine(line int, err error) error {
	if _, placed := errors.AsType[*lineError](err); placed || err == nil {
		return err
	}
	return &lineError{"line", line, err}
}

// endEntry starts the size allowance of the next entry.
func (in *input) endEntry() { in.text.entryBytes = 0 }

// readLine returns a line without its end, or io.EOF after the last.
func (in *input) readLine() (string, error) {
	line, err := in.ReadString('\n')
	in.endEntry()
	if errors.Is(err, io.EOF) && line != "" {
		err = nil
	}
	return strings.TrimSuffix(line, "\n"), err
}

// A textReader unifies line ends, and stops for good at what is not text or is past a limit.
type textReader struct {
	source                io.Reader
	line                  int
	afterCR               bool
	fileBytes, entryBytes int
	err                   error
}

func (t *textReader) Read(p []byte) (int, error) {
	switch {
	case t.err != nil:
	case t.fileBytes > maxFileBytes:
		t.err = atLine(t.line, errFileTooLarge)
	case t.entryBytes > maxEntryBytes:
		t.err = errEntryTooLarge // its reader knows the line where the entry began
	}
	if t.err != nil {
		return 0, t.err
	}
	n, err := t.source.Read(p)
	text := p[:n]
	if end := bytes.IndexByte(text, 0); end >= 0 {
		text, err = text[:end], errNotText
	}
	kept := t.unifyLineEnds(text)
	t.line += bytes.Count(p[:kept], []byte("\n"))
	t.fileBytes += n
	t.entryBytes += kept
	if t.err = err; err != nil && !errors.Is(err, io.EOF) {
		t.err = atLine(t.line, err)
	}
	return kept, t.err
}

// unifyLineEnds rewrites a piece of text in place, and returns its new length.
func (t *textReader) unifyLineEnds(text []byte) (kept int) {
	if !t.afterCR && bytes.IndexByte(text, '\r') < 0 {
		return len(text)
	}
	for _, b := range text {
		secondHalf := t.afterCR && b == '\n'
		if t.afterCR = b == '\r'; t.afterCR {
			b = '\n'
		}
		if !secondHalf {
			text[kept] = b
			kept++
		}
	}
	return kept
}
