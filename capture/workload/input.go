package workload

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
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
		"unpack it if it is an archive, export it as JSON Lines or CSV, " +
		"or give --encoding utf-16le or utf-16be if it is UTF-16 without a byte-order mark")
)

// An input is a user's text file as UTF-8 with "\n" line ends.
type input struct {
	*bufio.Reader
	head    string // the start of the text, which stays unread
	headErr error  // the fault that cut the head short, if any; reading meets it again
	text    *textReader
}

func newInput(content io.Reader, encodingName string) *input {
	text := &textReader{line: 1}
	text.source, text.err = decode(content, encodingName)
	in := &input{Reader: bufio.NewReaderSize(text, headBytes), text: text}
	head, err := in.Peek(headBytes)
	if in.head = string(head); !errors.Is(err, io.EOF) {
		in.headErr = err
	}
	return in
}

// endEntry starts counting the bytes of the next entry.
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

// A textReader unifies line ends and enforces the limits on size. After its first error it returns only that error.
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
		t.err = lineAt(t.line).wrap(errFileTooLarge)
	case t.entryBytes > maxEntryBytes:
		t.err = errEntryTooLarge // The format's reader adds the line where the entry began.
	}
	if t.err != nil {
		return 0, t.err
	}
	n, err := t.source.Read(p)
	text := p[:n]
	if end := bytes.IndexByte(text, 0); end >= 0 {
		text, err = text[:end], errNotText
	} else if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = errNotUTF8
	}
	kept := t.unifyLineEnds(text)
	t.line += bytes.Count(p[:kept], []byte("\n"))
	t.fileBytes += n
	t.entryBytes += kept
	if t.err = err; !errors.Is(err, io.EOF) {
		t.err = lineAt(t.line).wrap(err)
	}
	return kept, t.err
}

// unifyLineEnds turns CR and CRLF into LF in place, and returns the text's new length.
func (t *textReader) unifyLineEnds(text []byte) (kept int) {
	for _, b := range text {
		endsCRLF := t.afterCR && b == '\n'
		if t.afterCR = b == '\r'; t.afterCR {
			b = '\n'
		}
		if !endsCRLF {
			text[kept] = b
			kept++
		}
	}
	return kept
}
