package workload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/goccy/go-json/jsontext"
)

const fence = "```" // around text copied from Markdown

// readJSON reads JSON Lines, objects spread over several lines, or one array. The library decodes each entry. What lies
// between entries is skipped here, since people put comments there, and leave out or add commas.
func readJSON(in *input, visit visitor) error {
	r := jsonReader{in: in, line: 1}
	next, err := r.peek()
	inArray := next == '['
	if inArray {
		next, err = r.skipAndPeek()
	}
	for err == nil && (!inArray || next != ']') {
		at := lineAt(r.line)
		if next != '{' && next != '"' && (next != '[' || !inArray) {
			return at.wrap(r.refuseLine())
		}
		if err := r.readEntry(at, visit); err != nil {
			return at.wrap(err)
		}
		if next, err = r.peek(); next == ',' {
			next, err = r.skipAndPeek()
		}
	}
	if inArray && errors.Is(err, io.EOF) {
		err = errors.New("the file ends before the array's closing ]: it may have been cut short")
	} else if err == nil {
		if _, err = r.skipAndPeek(); err == nil {
			err = errors.New("more follows the array's closing ]: give one array, or one object a line")
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return lineAt(r.line).wrap(err)
}

type jsonReader struct {
	in      *input
	line    int
	decoder jsontext.Decoder
	lent    int   // bytes that the decoder has been given, but that are still in the input
	readErr error // The decoder would report this as a syntax error.
}

// peek returns the next byte that is not spacing, a comment or a fence.
func (r *jsonReader) peek() (byte, error) {
	for {
		ahead, err := r.in.Peek(len(byteOrderMark))
		switch {
		case len(ahead) == 0:
			return 0, err
		case ahead[0] == '\n' || ahead[0] == '#' || bytes.HasPrefix(ahead, []byte("//")) || string(ahead) == fence:
			if _, err := r.in.readLine(); err != nil {
				return 0, err
			}
			r.line++
		case ahead[0] == ' ' || ahead[0] == '\t':
			r.skip(1)
		case string(ahead) == byteOrderMark: // Files that were joined end to end each bring one.
			r.skip(len(ahead))
		default:
			return ahead[0], nil
		}
	}
}

// skip drops bytes that have been peeked at, which cannot fail.
func (r *jsonReader) skip(length int) { _, _ = r.in.Discard(length) }

func (r *jsonReader) skipAndPeek() (byte, error) {
	r.skip(1)
	return r.peek()
}

func (r *jsonReader) refuseLine() error {
	text, err := r.in.readLine()
	if err != nil {
		return err
	}
	return fmt.Errorf(`want a request such as {"id": "a", "prompt": "Hello"}, found %.40q`, quotable(text))
}

// Read feeds the decoder, which reads past the end of an entry. So each piece stays in the input until the decoder asks
// for the next. The pieces are small, because the unused part of the last one is copied again for the next entry.
func (r *jsonReader) Read(p []byte) (int, error) {
	const pieceBytes = 1024
	r.skip(r.lent)
	piece, err := r.in.Peek(min(len(p), pieceBytes))
	if r.lent = copy(p, piece); r.lent > 0 {
		return r.lent, nil
	}
	if !errors.Is(err, io.EOF) {
		r.readErr = err
	}
	return 0, err
}

func (r *jsonReader) readEntry(at place, visit visitor) error {
	r.decoder.Reset(r, asUsersWrite...)
	value, err := r.decoder.ReadValue()
	unread := r.decoder.UnreadBuffer()
	if syntax, broken := errors.AsType[*jsontext.SyntacticError](err); broken {
		return cmp.Or(r.readErr, checkDepth(unread), r.explain(syntax, unread))
	} else if err != nil {
		return cmp.Or(r.readErr, err)
	}
	r.skip(r.lent - len(unread))
	r.lent = 0
	r.line += bytes.Count(value, []byte("\n"))
	r.in.endEntry()
	return visit.value(at, value)
}

// explain words a syntax error in the text of an entry.
func (r *jsonReader) explain(syntax *jsontext.SyntacticError, text []byte) error {
	seen := ""
	if below := bytes.Count(text[:min(int(syntax.ByteOffset), len(text)-1)], []byte("\n")); below > 0 {
		seen = fmt.Sprintf(" (seen on line %d)", r.line+below)
	}
	return fmt.Errorf("the request that begins here is not valid JSON%s: %w", seen, syntax.Err)
}

// value visits a JSON value as an entry. A value that is no object is a prompt by itself.
func (visit visitor) value(at place, value []byte) error {
	if err := checkDepth(value); err != nil {
		return err
	}
	if !isObject(value) {
		return visit(entry{at, object{{"prompt", value}}})
	}
	fields, err := parseObject(value)
	if err != nil {
		return err
	}
	return visit(entry{at, fields})
}

// checkDepth bounds the time of the search for a prompt, which decodes a value again at every level of it.
func checkDepth(value []byte) error {
	const maxDepth = 64
	for decoder := newDecoder(value); decoder.StackDepth() <= maxDepth; {
		if _, err := decoder.ReadToken(); err != nil {
			return nil
		}
	}
	return fmt.Errorf("the request nests over %d levels deep, which is the limit", maxDepth)
}
