package wire

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"github.com/inferpair/inferpair/capture/record"
)

const maxNesting = 64

// scanner walks JSON in place. Servers send what JSON libraries refuse or damage: bare NaN and Infinity,
// null for a number, and token text that is not UTF-8. After an error every method returns a zero value.
//
//	for more := s.enter('{'); more; more = s.next('}') { switch string(s.key()) { ... } }
type scanner struct {
	data  []byte
	at    int
	depth int
	err   error
}

func (s *scanner) fail(want string) {
	if s.err == nil {
		s.err = fmt.Errorf("want %s at byte %d", want, s.at)
	}
	s.at = len(s.data)
}

// finish returns the first error, or one for anything left over.
func (s *scanner) finish() error {
	if s.peek(); s.at < len(s.data) {
		s.fail("the end")
	}
	return s.err
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if b := s.data[s.at]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

func (s *scanner) word(word string) bool {
	if len(s.data)-s.at < len(word) || string(s.data[s.at:s.at+len(word)]) != word {
		return false
	}
	s.at += len(word)
	return true
}

// null consumes a null if one is next.
func (s *scanner) null() bool { return s.peek() == 'n' && s.word("null") }

// enter opens an object or array and reports whether it has a member. Null counts as empty.
func (s *scanner) enter(open byte) bool {
	if s.peek() != open {
		if !s.null() {
			s.fail(string(open))
		}
		return false
	}
	s.at++
	if s.peek() == open+2 { // in ASCII, } and ] are two past { and [
		s.at++
		return false
	}
	if s.depth++; s.depth > maxNesting {
		s.fail(fmt.Sprintf("at most %d levels of nesting", maxNesting))
		return false
	}
	return true
}

// next reports whether the object or array has another member.
func (s *scanner) next(closing byte) bool {
	switch s.peek() {
	case ',':
		s.at++
		return true
	case closing:
		s.at++
		s.depth--
	default:
		s.fail("a comma or " + string(closing))
	}
	return false
}

// key returns a member's name, still escaped.
func (s *scanner) key() escaped {
	name := s.quoted()
	if s.peek() != ':' {
		s.fail("a colon")
		return nil
	}
	s.at++
	return name
}

// member passes over an object and calls read for the value of the named member.
func (s *scanner) member(name string, read func()) {
	for more := s.enter('{'); more; more = s.next('}') {
		if string(s.key()) == name {
			read()
		} else {
			s.skip()
		}
	}
}

// text returns a string, or nil for null.
func (s *scanner) text() escaped {
	if s.null() {
		return nil
	}
	return s.quoted()
}

func (s *scanner) quoted() escaped {
	if s.peek() == '"' {
		data, start := s.data, s.at+1
		for i := start; i < len(data); i++ {
			switch data[i] {
			case '"':
				s.at = i + 1
				return data[start:i]
			case '\\':
				i++
			}
		}
	}
	s.fail("a string")
	return nil
}

// bare returns a number or word.
func (s *scanner) bare() string {
	s.peek()
	data, end := s.data, s.at
	for end < len(data) && inBare[data[end]] {
		end++
	}
	item := data[s.at:end]
	s.at = end
	return unsafe.String(unsafe.SliceData(item), len(item)) // no caller keeps it past the event
}

var inBare = func() (set [256]bool) {
	for _, b := range []byte("0123456789+-.eE" + "true" + "false" + "null" + "NaN" + "Infinity") {
		set[b] = true
	}
	return set
}()

// count returns an integer from 0 to MaxInt32, or -1 for null.
func (s *scanner) count() int {
	if s.null() {
		return -1
	}
	value, err := strconv.Atoi(s.bare())
	if err != nil || value < 0 || value > math.MaxInt32 {
		s.fail("a count")
		return 0
	}
	return value
}

// lowestLogprob and anything below stand for minus infinity, which strict JSON cannot hold.
const lowestLogprob = -9999

func (s *scanner) logprob() float32 {
	if s.null() {
		return record.Null()
	}
	var item string
	if s.peek() == '"' {
		item = string(s.quoted())
	} else {
		item = s.bare()
	}
	value, err := strconv.ParseFloat(item, 32)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		s.fail("a logprob")
	}
	if value <= lowestLogprob {
		value = math.Inf(-1)
	}
	return float32(value)
}

// skip passes over any value and returns it.
func (s *scanner) skip() []byte {
	first := s.peek()
	start := s.at
	switch first {
	case '"':
		s.quoted()
	case '{':
		for more := s.enter('{'); more; more = s.next('}') {
			s.key()
			s.skip()
		}
	case '[':
		for more := s.enter('['); more; more = s.next(']') {
			s.skip()
		}
	default:
		if s.bare() == "" {
			s.fail("a value")
		}
	}
	return s.data[start:s.at]
}

// flatArray passes over an array of numbers without reading them and returns it, or nil for null.
func (s *scanner) flatArray() []byte {
	if s.null() {
		return nil
	}
	rest := s.data[s.at:]
	end := bytes.IndexByte(rest, ']')
	if end < 0 || rest[0] != '[' {
		s.fail("an array of numbers")
		return nil
	}
	s.at += end + 1
	return rest[:end+1]
}

// escaped is the inside of a JSON string.
type escaped []byte

// appendTo decodes the string. Bytes that are not UTF-8, and lone surrogates, stay distinct.
func (e escaped) appendTo(out []byte) []byte {
	for {
		i := bytes.IndexByte(e, '\\')
		if i < 0 || i == len(e)-1 {
			return append(out, e...)
		}
		out, e = append(out, e[:i]...), e[i:]
		unit, ok := e.codeUnit()
		if !ok {
			b := e[1]
			if i := bytes.IndexByte([]byte("bfnrt"), b); i >= 0 {
				b = "\b\f\n\r\t"[i]
			}
			out, e = append(out, b), e[2:]
			continue
		}
		e = e[len(`\u0000`):]
		if low, ok := e.codeUnit(); ok && utf16.DecodeRune(unit, low) != utf8.RuneError {
			unit, e = utf16.DecodeRune(unit, low), e[len(`\u0000`):]
		}
		if utf16.IsSurrogate(unit) {
			out = append(out, 0xe0|byte(unit>>12), 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f)
		} else {
			out = utf8.AppendRune(out, unit)
		}
	}
}

func (e escaped) codeUnit() (rune, bool) {
	if len(e) < len(`\u0000`) || e[0] != '\\' || e[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(e[2:6]), 16, 16)
	return rune(unit), err == nil
}
