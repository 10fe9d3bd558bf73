// Package source reads a capture pass by pass for the packages that measure it.
//
// Reading does not return errors. As with bufio.Scanner, the first one ends all reading, and Err reports it. So whoever
// has loaded the captures must ask Err before using anything that was measured.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/inferpair/inferpair/capture/record"
)

// Capture is where a capture is read from: a folder, or the memory of a test.
type Capture interface {
	// Header is the manifest, and what messages call the capture.
	Header() (name string, manifest *record.Manifest)
	ReadRequests() ([]record.Request, error)
	ReadVocabulary() (map[int32]string, error)
	ReadSamples(*record.Pass) ([]record.Sample, error)
	// EachResponse gives visit responses that it may keep and change.
	EachResponse(pass *record.Pass, visit func(*record.Response) error) error
}

// Folder is a Capture that is stored in files.
type Folder struct{ *record.Capture }

// Header calls the capture by its path.
func (f Folder) Header() (string, *record.Manifest) { return f.Dir, &f.Manifest }

// Source is one capture, with its requests and the text of its tokens.
type Source struct {
	Capture
	*record.Manifest
	Name       string
	Sent       *Requests
	Vocabulary map[int32]string

	// OnTimed is called at the start of each timed pass that is read, and returns what receives its responses.
	// Speed is measured from what goes by, so that no file is read twice.
	OnTimed func(*record.Pass) func(*Request, *record.Response)

	rekey   func(*record.Response) // set by ShareTokenKeys
	failure *error                 // shared by the sources that were loaded together, and by their shelves
}

// Answers are the responses of a pass, each with its request. Their receiver may keep them.
type Answers = iter.Seq2[*Request, *record.Response]

// New reads nothing yet, so that captures which cannot be compared are refused at once. Load must follow.
func New(capture Capture) *Source {
	name, manifest := capture.Header()
	return &Source{Capture: capture, Manifest: manifest, Name: name}
}

// Load prepares captures of one workload for reading. The requests are those of the first.
func Load(sources ...*Source) error {
	stored, err := sources[0].ReadRequests()
	if err != nil {
		return err
	}
	requests, failure := NewRequests(stored), new(error)
	for _, s := range sources {
		s.Sent, s.failure = requests, failure
		if s.Vocabulary, err = s.ReadVocabulary(); err != nil {
			return err
		}
	}
	return nil
}

// Err is the first failure to read any of the captures that were loaded together.
func (s *Source) Err() error { return *s.failure }

// each stops at the first response that visit refuses. A pass that the capture lacks has none.
func (s *Source) each(pass *record.Pass, visit func(*record.Response) error) {
	if pass == nil || s.Err() != nil {
		return
	}
	err := s.EachResponse(pass, func(response *record.Response) error {
		if s.rekey != nil {
			s.rekey(response)
		}
		return visit(response)
	})
	*s.failure = cmp.Or(*s.failure, err)
}

// errAbandoned keeps a pass that was read only in part from being taken for the whole.
var errAbandoned = errors.New("it was not read to its end")

// Answers reads a pass, which must be read to its end.
func (s *Source) Answers(key record.PassKey) Answers {
	return func(yield func(*Request, *record.Response) bool) {
		pass, seen := s.Pass(key), make([]bool, len(s.Sent.All))
		timed := func(*Request, *record.Response) {}
		if pass != nil && key.View == record.Timed && s.OnTimed != nil {
			timed = s.OnTimed(pass)
		}
		s.each(pass, func(response *record.Response) error {
			request := s.Sent.ByID[response.Request]
			if request == nil || !request.SentIn(key) || seen[request.Index] {
				return fmt.Errorf("request %q does not belong in this pass, or is there twice", response.Request)
			}
			seen[request.Index] = true
			timed(request, response)
			response.ArrivalsUS, response.EventTokens = nil, nil // the response may be kept for long
			if !yield(request, response) {
				return errAbandoned
			}
			return nil
		})
	}
}

// Samples reads the sensor samples of a pass.
func (s *Source) Samples(pass *record.Pass) []record.Sample {
	samples, err := s.ReadSamples(pass)
	*s.failure = cmp.Or(*s.failure, err)
	return samples
}

// Trials reads the responses of the behaviour stage, by their requests' ids.
func (s *Source) Trials() map[string]*record.Response {
	trials := map[string]*record.Response{}
	for i, pass := range s.Passes {
		if pass.View != record.Behaviour {
			continue
		}
		s.each(&s.Passes[i], func(response *record.Response) error {
			if response.Trial == nil {
				return fmt.Errorf("request %q does not say what it tried", response.Request)
			}
			trials[response.Request] = response
			return nil
		})
	}
	return trials
}

// ShareTokenKeys makes two sources' tokens comparable when only one of the servers gives ids.
// Both are then keyed by their tokens' bytes.
func ShareTokenKeys(a, b *Source) {
	if a.Server.Supports.TokenIDs != b.Server.Supports.TokenIDs {
		a.keyByBytes()
		b.keyByBytes()
	}
}

func (s *Source) keyByBytes() {
	keys, vocabulary := map[int32]int32{}, map[int32]string{}
	for id, text := range s.Vocabulary {
		if keys[id] = id; id >= 0 {
			keys[id] = record.BytesID([]byte(text))
		}
		vocabulary[keys[id]] = text
	}
	unknown := record.BytesID(nil) // a token without text is ambiguous, so it is never scored
	rekey := func(ids []int32) {
		for i, id := range ids {
			if key, known := keys[id]; known {
				ids[i] = key
			} else if id >= 0 {
				ids[i] = unknown
			}
		}
	}
	s.Vocabulary, s.rekey = vocabulary, func(response *record.Response) {
		rekey(response.IDs)
		rekey(response.TopIDs)
	}
}
