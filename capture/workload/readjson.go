package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const fence = "```" // around text copied from Markdown

// readJSON reads JSON Lines, objects spread over several lines, or one array.
func readJSON(in *input, add adder) error {
	scanner := jsonScanner{in: in, line: 1}
	next, err := scanner.peek()
	inArray := next == '['
	if inArray {
		scanner.skip()
		next, err = scanner.peek()
	}
	for err == nil && (!inArray || next != ']') {
		line := scanner.line
		if err := scanner.entry(next, inArray, add); err != nil {
			return atLine(line, err)
		}
		if next, err = scanner.peek(); next == ',' {
			scanner.skip()
			next, err = scanner.peek()
		}
	}
	if inArray && errors.Is(err, io.EOF) {
		err = errors.New("the file ends before the array's closing ]: it may have been cut short")
	} else if err == nil {
		scanner.skip()
		if _, err = scanner.peek(); err == nil {
			err = errors.New("more follows the array's closing ]: give one array, or one object a line")
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return atLine(scanner.line, err)
}

// A jsonScanner cuts a file into entries, so that memory holds one at a time and each has its line.
type jsonScanner struct {
	in        *input
	line      int
	entryText []byte // reused from entry to entry
}

// peek returns the next byte that is not spacing, a comment or a fence.
func (s *jsonScanner) peek() (byte, error) {
	for {
		ahead, err := s.in.Peek(len(byteOrderMark))
		switch {
		case len(ahead) == 0:
			return 0, err
		case ahead[0] == '\n' || ahead[0] == '#' || bytes.HasPrefix(ahead, []byte("//")) || string(ahead) == fence:
			if _, err := s.in.readLine(); err != nil {
				return 0, err
			}
			s.line++
		case ahead[0] == ' ' || ahead[0] == '\t':
			s.skip()
		case string(ahead) == byteOrderMark: // files joined end to end
			_, _ = s.in.Discard(len(ahead))
		default:
			return ahead[0], nil
		}
	}
}

// skip drops the byte that peek returned.
func (s *jsonScanner) skip() { _, _ = s.in.Discard(1) }

func (s *jsonScanner) entry(first byte, inArray bool, add adder) error {
	line := s.line
	if first != '{' && first != '"' && (first != '[' || !inArray) {
		text, err := s.in.readLine()
		if err != nil {
			return err
		}
		return fmt.Errorf(`want a request such as {"id": "a", "prompt": "Hello"}, found %.40q`, quotable(text))
	}
	value, err := s.value()
	if err != nil {
		return err
	}
	if s.in.skimming {
		return addValue(line, value, add)
	}
	if syntax, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(value, new(skipped))); broken {
		place := ""
		if below := bytes.Count(value[:max(syntax.Offset-1, 0)], []byte("\n")); below > 0 {
			place = fmt.Sprintf(" (seen on line %d)", line+below)
		}
		return fmt.Errorf("the request that begins here is not valid JSON%s: %w", place, syntax)
	}
	return addValue(line, value, add)
}

func addValue(line int, value []byte, add adder) error {
	if value[0] != '{' {
		return add(line, object{{"prompt", value}})
	}
	fields, err := parseObject(value)
	if err != nil {
		return err
	}
	return add(line, fields)
}

// skipped lets a value be checked without being built.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// value reads to where the brackets balance, or to where the text cannot be JSON.
func (s *jsonScanner) value() ([]byte, error) {
	defer s.in.endEntry()
	s.entryText = s.entryText[:0]
	var extent bounds
	for {
		if _, err := s.in.Peek(1); errors.Is(err, io.EOF) {
			return s.entryText, nil
		} else if err != nil {
			return nil, err
		}
		piece, _ := s.in.Peek(s.in.Buffered())
		length, ended := extent.scan(piece)
		s.entryText = append(s.entryText, piece[:length]...)
		s.line += bytes.Count(piece[:length], []byte("\n"))
		_, _ = s.in.Discard(length) // already buffered
		if extent.depth > maxDepth {
			return nil, errTooDeep
		} else if ended {
			return s.entryText, nil
		}
	}
}
