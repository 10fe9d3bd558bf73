package workload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

var errNotUTF8 = errors.New("the text is not valid UTF-8 here: mend the line, or name the file's encoding, " +
	"such as --encoding windows-1252 for a CSV that Excel saved in western Europe or America")

// decode gives a text as valid UTF-8. Its encoding is that of its byte-order mark, or else the named one.
func decode(content io.Reader, name string) (io.Reader, error) {
	unmarked, err := findDecoder(name)
	return transform.NewReader(content, transform.Chain(unicode.BOMOverride(unmarked), encoding.UTF8Validator)), err
}

// findDecoder takes the empty name for UTF-8.
func findDecoder(name string) (transform.Transformer, error) {
	found, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		return transform.Nop, fmt.Errorf("--encoding is %q; give a name that web pages use, "+
			"such as utf-8, utf-16le, windows-1251, latin1, macintosh, shift_jis, gbk or euc-kr", name)
	}
	if found == unicode.UTF8 {
		return transform.Nop, nil // Its decoder would replace bad bytes, which the validator has to see.
	}
	return strictDecoder{found.NewDecoder(), name}, nil
}

// A strictDecoder stops at signs that the user named the wrong encoding: a control character, or a byte that the
// encoding lacks. The library would put U+FFFD in that byte's place, and so change a prompt silently.
type strictDecoder struct {
	transform.Transformer
	name string
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	notText := func(r rune) bool { return r == utf8.RuneError || r < ' ' && (r < '\t' || r > '\r') }
	if at := bytes.IndexFunc(dst[:written], notText); at >= 0 {
		return at, read, fmt.Errorf("the file is not text in %s: check --encoding", d.name)
	}
	return written, read, err
}
