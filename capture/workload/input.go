package workload

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes  = 1 << 30  // the whole ShareGPT data set fits
	maxEntryBytes = 32 << 20 // a million token ids take 7 MiB
	headBytes     = 64 << 10 // what is looked at to tell the format
)

var (
	errFileTooLarge  = errors.New("the file is over 1 GiB, which is the limit: keep a part of it")
	errEntryTooLarge = errors.New("the line or request is over 32 MiB, which is the limit: shorten it")
	errNotText       = errors.New("the file is not text (it has a NUL or control byte): unpack it if it is compressed, or export it as JSON Lines or CSV")
	errNotUTF8       = errors.New("the text is neither UTF-8 nor UTF-16, and guessing its encoding could change a prompt: save it as UTF-8")
)

// An input is a request file as UTF-8 with "\n" line ends.
type input struct {
	*bufio.Reader
	text *textReader
	// skimming says that the entries are only being counted, so their syntax need not be checked.
	skimming bool
}

// newInput also returns the start of the text, which stays unread.
func newInput(raw io.Reader) (*input, string) {
	text := &textReader{source: decode(raw), line: 1}
	in := &input{Reader: bufio.NewReaderSize(text, headBytes), text: text}
	head, _ := in.Peek(headBytes) // an error comes again when reading reaches it
	return in, string(head)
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

func decode(raw io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(raw, headBytes)
	start, _ := buffered.Peek(4) // an error comes again on reading
	utf16 := func(order unicode.Endianness) io.Reader {
		return transform.NewReader(buffered, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
	}
	switch {
	case bytes.HasPrefix(start, []byte("\xff\xfe")), len(start) > 1 && start[0] != 0 && start[1] == 0:
		return utf16(unicode.LittleEndian)
	case bytes.HasPrefix(start, []byte("\xfe\xff")), len(start) > 1 && start[0] == 0 && start[1] != 0:
		return utf16(unicode.BigEndian)
	case bytes.HasPrefix(start, []byte(byteOrderMark)):
		_, _ = buffered.Discard(len(byteOrderMark)) // already buffered
	}
	return transform.NewReader(buffered, encoding.UTF8Validator)
}

const byteOrderMark = "\ufeff"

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
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = errNotUTF8
	}
	text := p[:n]
	if end := bytes.IndexByte(text, 0); t.fileBytes == 0 && n > 0 && p[0] == 0x1f { // gzip begins with 0x1f
		text, err = nil, errNotText
	} else if end >= 0 {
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
