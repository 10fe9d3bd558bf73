package workload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

var (
	errNotUTF8 = errors.New("the text is not valid UTF-8 here: mend the line, " +
		"or name the file's encoding with --encoding")
	errNotInEncoding = errors.New("the file is not text in UTF-8, UTF-16 or Windows-1252: " +
		"name its encoding with --encoding, such as shift_jis or gbk")
)

// findEncoding is nil for the empty name.
func findEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	found, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("--encoding is %q; give a name that web pages use, "+
			"such as utf-8, utf-16le, windows-1251, latin1, macintosh, shift_jis, gbk or euc-kr", name)
	}
	return found, nil
}

// decode gives a text as UTF-8. A byte-order mark outranks the encoding that the user has named, if any. The fallback
// says later whether it was used.
func decode(content *bufio.Reader, name string) (io.Reader, *westernFallback) {
	named, err := findEncoding(name)
	if err != nil {
		return failedReader{err}, new(westernFallback)
	}
	start, _ := content.Peek(2) // an error comes again on reading
	utf16 := func(order unicode.Endianness) transform.Transformer {
		return unicode.UTF16(order, unicode.UseBOM).NewDecoder()
	}
	unmarked := named == nil && len(start) == 2
	fallback := &westernFallback{western: strictDecoder{charmap.Windows1252.NewDecoder(), errNotInEncoding}}
	decoder := transform.Transformer(fallback)
	switch {
	case string(start) == "\xff\xfe", unmarked && start[0] != 0 && start[1] == 0:
		decoder = utf16(unicode.LittleEndian)
	case string(start) == "\xfe\xff", unmarked && start[0] == 0 && start[1] != 0:
		decoder = utf16(unicode.BigEndian)
	case beginsWith(content, byteOrderMark):
		_, _ = content.Discard(len(byteOrderMark)) // already buffered
		fallback.isUTF8 = true
	case named == unicode.UTF8:
		fallback.isUTF8 = true
	case named != nil:
		decoder = strictDecoder{named.NewDecoder(), fmt.Errorf("the file is not text in %s: check --encoding", name)}
	}
	return transform.NewReader(content, decoder), fallback
}

// A westernFallback reads UTF-8, or Windows-1252 if the first character beyond ASCII is not valid UTF-8. The two agree
// up to there, so it decides in one pass and serves for a pipe too.
type westernFallback struct {
	transform.NopResetter
	western strictDecoder
	isUTF8  bool // is known, so an invalid byte is damage
	used    bool
}

func (f *westernFallback) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if f.used {
		return f.western.Transform(dst, src, atEOF)
	}
	written, read, err = encoding.UTF8Validator.Transform(dst, src, atEOF)
	f.isUTF8 = f.isUTF8 || utf8.RuneCount(src[:read]) < read
	if !errors.Is(err, encoding.ErrInvalidUTF8) {
		return written, read, err
	} else if f.isUTF8 {
		return written, read, errNotUTF8
	}
	f.used = true
	moreWritten, moreRead, err := f.western.Transform(dst[written:], src[read:], atEOF)
	return written + moreWritten, read + moreRead, err
}

// A strictDecoder stops at a control character, and at a byte that its encoding lacks. The library would put U+FFFD in
// its place, and so change a prompt unseen.
type strictDecoder struct {
	transform.Transformer
	refusal error
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	notText := func(r rune) bool { return r == utf8.RuneError || r < ' ' && (r < '\t' || r > '\r') }
	if at := bytes.IndexFunc(dst[:written], notText); at >= 0 {
		return at, read, d.refusal
	}
	return written, read, err
}
