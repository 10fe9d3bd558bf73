package source

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"

	"github.com/inferpair/inferpair/capture/record"
)

// residentBytes of a pass's tokens stay in memory. That is some 350,000 positions with ten alternatives each, so a
// comparison of the built-in suites writes nothing.
const residentBytes = 32 << 20

// Shelf keeps the responses of one pass, by request, until later passes have been compared with them. Those come in
// other orders, and a capture's files can only be read from their start. So the tokens that do not fit in memory go,
// bit for bit, into a temporary file. A nil Shelf is empty.
type Shelf struct {
	places  []place
	room    int    // bytes of tokens that may still stay in memory
	failure *error // of its source

	// The file has no name. Like the memory that it stands in for, it is freed when the shelf is garbage collected,
	// or however the process ends.
	file   *os.File
	size   int64
	buffer []byte
}

// place holds one response. If its tokens and text are in the file, it has where they begin and their lengths.
type place struct {
	response              *record.Response
	offset                int64
	entries, alternatives int
	textBytes             int
}

// NewShelf is an empty shelf with a place for each request.
func (s *Source) NewShelf() *Shelf {
	return &Shelf{places: make([]place, len(s.Sent.All)), room: residentBytes, failure: s.failure}
}

// Shelve keeps a whole pass.
func (s *Source) Shelve(answers Answers) *Shelf {
	shelf := s.NewShelf()
	for request, response := range answers {
		shelf.Keep(request, response)
	}
	return shelf
}

// Keep puts the response in its request's place. It never fails: where the temporary folder is
// read-only or full, the tokens stay in memory.
func (s *Shelf) Keep(request *Request, response *record.Response) {
	kept := place{response, s.size, len(response.IDs), len(response.TopIDs), len(response.Text)}
	if s.room -= kept.bytes(); s.room < 0 && s.write(response) == nil {
		kept.response = new(*response)
		kept.response.Tokens, kept.response.Text = record.Tokens{}, ""
	} else {
		kept = place{response: response}
	}
	s.places[request.Index] = kept
}

// Get is the response to a request, or nil if there is none.
func (s *Shelf) Get(request *Request) *record.Response {
	if s == nil {
		return nil
	}
	kept := s.places[request.Index]
	if kept.bytes() == 0 {
		return kept.response
	}
	data := append(s.buffer[:0], make([]byte, kept.bytes())...)
	if _, err := s.file.ReadAt(data, kept.offset); err != nil {
		*s.failure = cmp.Or(*s.failure,
			fmt.Errorf("cannot read tokens back from a temporary file: %w; set TMPDIR to another folder", err))
		return nil
	}
	s.buffer = data
	response := *kept.response
	response.IDs, data = cut[int32](data, kept.entries)
	response.Logprobs, data = cut[float32](data, kept.entries)
	response.TopCounts, data = cut[int32](data, kept.entries)
	response.TopIDs, data = cut[int32](data, kept.alternatives)
	response.TopLogprobs, data = cut[float32](data, kept.alternatives)
	response.Text = string(data)
	return &response
}

// valueBytes is the size of an id, a count or a logprob.
const valueBytes = 4

func (p place) bytes() int { return valueBytes*(3*p.entries+2*p.alternatives) + p.textBytes }

func (s *Shelf) write(response *record.Response) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "inferpair-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // at worst the file is left behind
	}
	s.buffer = s.buffer[:0]
	for _, values := range []any{
		[]int32(response.IDs), []float32(response.Logprobs), []int32(response.TopCounts),
		[]int32(response.TopIDs), []float32(response.TopLogprobs),
	} {
		s.buffer, _ = binary.Append(s.buffer, binary.NativeEndian, values) // fails only for other types
	}
	s.buffer = append(s.buffer, response.Text...)
	if _, err := s.file.WriteAt(s.buffer, s.size); err != nil {
		return err
	}
	s.size += int64(len(s.buffer))
	return nil
}

// cut decodes so many values from the start of data, which has them.
func cut[T int32 | float32](data []byte, count int) (values []T, rest []byte) {
	if count > 0 {
		values = make([]T, count)
		_, _ = binary.Decode(data, binary.NativeEndian, values)
	}
	return values, data[valueBytes*count:]
}
