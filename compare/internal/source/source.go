// Package source reads a capture pass by pass for the packages that measure it.
package source

import (
	"fmt"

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

	rekey func(*record.Response) // set by ShareTokenKeys
}

// Visitor receives one response. It may keep it.
type Visitor func(*Request, *record.Response) error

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
	requests := NewRequests(stored)
	for _, s := range sources {
		s.Sent = requests
		if s.Vocabulary, err = s.ReadVocabulary(); err != nil {
			return err
		}
	}
	return nil
}

// Scan calls visit, which may be nil, with each response of a pass. A pass that the capture lacks has none.
func (s *Source) Scan(key record.PassKey, visit Visitor) error {
	pass := s.Pass(key)
	if pass == nil {
		return nil
	}
	var timed func(*Request, *record.Response)
	if key.View == record.Timed && s.OnTimed != nil {
		timed = s.OnTimed(pass)
	}
	seen := make([]bool, len(s.Sent.All))
	return s.EachResponse(pass, func(response *record.Response) error {
		request := s.Sent.ByID[response.Request]
		if request == nil || !request.SentIn(key) || seen[request.Index] {
			return fmt.Errorf("request %q does not belong in this pass, or is there twice", response.Request)
		}
		seen[request.Index] = true
		if timed != nil {
			timed(request, response)
		}
		if visit == nil {
			return nil
		}
		response.ArrivalsUS, response.EventTokens = nil, nil // a visitor may keep the response for long
		if s.rekey != nil {
			s.rekey(response)
		}
		return visit(request, response)
	})
}

// ScanTrials calls visit with each response of the behaviour stage.
func (s *Source) ScanTrials(visit func(*record.Response)) error {
	for i, pass := range s.Passes {
		if pass.View != record.Behaviour {
			continue
		}
		err := s.EachResponse(&s.Passes[i], func(response *record.Response) error {
			if response.Trial == nil {
				return fmt.Errorf("request %q does not say what it tried", response.Request)
			} else if s.rekey != nil {
				s.rekey(response)
			}
			visit(response)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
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
