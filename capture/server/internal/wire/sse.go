package wire

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

const (
	maxEventBytes   = 32 << 20
	eventBufferSize = 4 << 10 // at first; it grows with the longest line
)

// limitError is input past one of the stated limits.
type limitError string

func (e limitError) Error() string { return string(e) }

// eventReader splits a stream into server-sent events.
type eventReader struct {
	source io.Reader
	budget int64 // bytes that the stream may still send
	err    error

	buffer   []byte
	start    int  // of the unread part of buffer
	searched int  // bytes past start that hold no line end
	afterCR  bool // so a line feed that comes next ends no line
	begun    bool

	data    []byte
	isError bool   // the latest event was named "error"
	stray   []byte // the first line that is no field of an event
}

// next returns an event's data, which is valid until the next call.
// With an error it returns the data of an event that the stream left unfinished, if any.
func (r *eventReader) next() ([]byte, error) {
	r.data, r.isError = r.data[:0], false
	for {
		line, err := r.line()
		if !r.begun {
			line, r.begun = bytes.TrimPrefix(line, []byte("\uFEFF")), true
		}
		if len(line) > 0 {
			r.field(line)
		}
		switch {
		case len(r.data) > maxEventBytes:
			return nil, errEventTooLarge
		case err != nil:
			return bytes.TrimSpace(r.data), err
		case len(line) == 0:
			if data := bytes.TrimSpace(r.data); len(data) > 0 {
				return data, nil
			}
			r.data, r.isError = r.data[:0], false
		}
	}
}

var errEventTooLarge = limitError(fmt.Sprintf("an event is over the limit of %d MiB", maxEventBytes>>20))

func (r *eventReader) field(line []byte) {
	name, value, _ := bytes.Cut(line, []byte{':'})
	switch string(name) {
	case "error": // not in the standard, but older llama.cpp builds send it
		r.isError = true
		fallthrough
	case "data":
		r.data = append(append(r.data, value...), '\n')
	case "event":
		r.isError = string(bytes.TrimSpace(value)) == "error"
	case "", "id", "retry":
	default:
		if r.stray == nil {
			r.stray = bytes.Clone(line[:min(len(line), maxErrorBytes)])
		}
	}
}

// line returns the next line, which may end in LF, CRLF or CR. With an error it returns what was left.
func (r *eventReader) line() ([]byte, error) {
	for {
		if r.afterCR && r.start < len(r.buffer) {
			if r.afterCR = false; r.buffer[r.start] == '\n' {
				r.start++
			}
		}
		unread := r.buffer[r.start:]
		if end := lineEnd(unread[r.searched:]); end >= 0 {
			end += r.searched
			r.start, r.searched, r.afterCR = r.start+end+1, 0, unread[end] == '\r'
			return unread[:end], nil
		}
		r.searched = len(unread)
		switch {
		case len(unread) > maxEventBytes:
			return nil, errEventTooLarge
		case r.budget < 0:
			return nil, limitError("the stream is far longer than the tokens asked for could make it")
		case r.err != nil:
			r.start, r.searched = len(r.buffer), 0
			return unread, r.err
		}
		r.fill()
	}
}

// lineEnd searches in windows, so that a stream with only one kind of line end is not searched whole for the other.
func lineEnd(data []byte) int {
	for from := 0; from < len(data); from += eventBufferSize {
		window := data[from:min(len(data), from+eventBufferSize)]
		feed := bytes.IndexByte(window, '\n')
		if feed >= 0 {
			window = window[:feed]
		}
		if carriage := bytes.IndexByte(window, '\r'); carriage >= 0 {
			return from + carriage
		}
		if feed >= 0 {
			return from + feed
		}
	}
	return -1
}

func (r *eventReader) fill() {
	if r.start > 0 {
		r.buffer, r.start = r.buffer[:copy(r.buffer, r.buffer[r.start:])], 0
	}
	if len(r.buffer) == cap(r.buffer) {
		r.buffer = slices.Grow(r.buffer, max(eventBufferSize, min(len(r.buffer), maxEventBytes+1-len(r.buffer))))
	}
	var n int
	n, r.err = r.source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	r.buffer = r.buffer[:len(r.buffer)+n]
	r.budget -= int64(n)
}
