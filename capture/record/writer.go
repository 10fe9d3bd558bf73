package record

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// Writer adds to a capture. Only Save makes anything part of it, and does so atomically,
// so a capture is valid wherever its writer is killed.
type Writer struct {
	Capture
	lock    *os.File
	madeDir bool
}

// begunName marks a folder from when a capture claims it until its first manifest, which then does so. What an attempt
// leaves before that, such as the log of a server that did not start, could not otherwise be told from a user's files.
const begunName = "capture-begun"

// ownNames are all that a capture writes in its folder, apart from those two.
var ownNames = regexp.MustCompile(`^(runs|logs|manifest\.json\.new|(requests|bodies)\.jsonl\.(zst|zst\.new|partial))$`)

// InTheWay is the error for something of the user's that has a name which inferpair needs.
func InTheWay(path string) error {
	return fmt.Errorf("%s is in the way, and inferpair replaces only what it made; choose another --out, or move it", path)
}

// WriteError explains an error in writing a capture. It is nil for nil.
func WriteError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write the capture: %w; finished runs are kept, and --resume continues from them", err)
}

// Begun reports whether a folder has a manifest, or what an attempt at a capture has left.
func Begun(dir string) bool { return has(dir, manifestName) || has(dir, begunName) }

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// NewWriter locks dir, creating it if need be. A capture that is already there is
// continued if resume is set, and refused otherwise. The Manifest of a new one is zero.
func NewWriter(dir string, resume bool) (*Writer, error) {
	madeDir := !has(dir, "")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	writer := &Writer{Capture: Capture{Dir: dir}, lock: lock, madeDir: madeDir}
	if err := writer.claim(resume); err != nil {
		_ = lock.Close()
		return nil, err
	}
	return writer, nil
}

func (w *Writer) claim(resume bool) error {
	// Other errors come from file systems without locks, where the check below is all there is.
	if err := unix.Flock(int(w.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("another inferpair is writing to %s; choose another --out", w.Dir)
	}
	switch {
	case !Begun(w.Dir):
		if found := w.withOwnName(); found != "" {
			return InTheWay(found)
		}
		return w.markBegun()
	case !has(w.Dir, manifestName):
		return nil
	case !resume:
		return fmt.Errorf("%s already holds a capture; choose another --out, or add --resume to continue it "+
			"(after a rebuild, `run` has --again)", w.Dir)
	}
	existing, err := Open(w.Dir)
	if err == nil {
		w.Capture = *existing
	}
	return err
}

// withOwnName is the path of something in the folder that has one of ownNames, or is empty.
func (w *Writer) withOwnName() string {
	entries, _ := os.ReadDir(w.Dir) // if it cannot be read, writing to it says why
	for _, entry := range entries {
		if ownNames.MatchString(entry.Name()) {
			return filepath.Join(w.Dir, entry.Name())
		}
	}
	return ""
}

func (w *Writer) markBegun() error { return os.WriteFile(filepath.Join(w.Dir, begunName), nil, 0o666) }

// Close releases the folder, and leaves it as it was found if nothing was written.
func (w *Writer) Close() error {
	if w.withOwnName() == "" {
		_ = os.Remove(filepath.Join(w.Dir, begunName))
	}
	if w.madeDir {
		_ = unix.Rmdir(w.Dir)
	}
	return w.lock.Close()
}

// Discard removes the manifest and the files of its passes, so that the capture can begin again.
func (w *Writer) Discard() error { return w.Remove(w.Manifest) }

// Remove is Discard for a manifest that the folder had. It keeps the log of the first start, which may be in use.
func (w *Writer) Remove(old Manifest) error {
	if err := w.markBegun(); err != nil {
		return err
	}
	for _, name := range append([]string{manifestName}, old.fileNames()...) {
		if name == LogName(1) || !has(w.Dir, name) {
			continue
		}
		if err := os.Remove(filepath.Join(w.Dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// LogName is where the log of a start goes, by its number from 1.
func LogName(start int) string { return fmt.Sprintf("logs/start-%d.log", start) }

// Save replaces the stored manifest.
func (w *Writer) Save() error {
	w.FormatVersion = FormatVersion
	data, err := sealManifest(w.Manifest)
	if err != nil {
		return err
	}
	err = replaceFile(filepath.Join(w.Dir, manifestName), func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
	if err == nil {
		_ = os.Remove(filepath.Join(w.Dir, begunName))
	}
	return err
}

// WriteWorkload stores the requests and the bodies that are sent for them.
func (w *Writer) WriteWorkload(requests []Request, bodies iter.Seq[Body]) (err error) {
	if w.Requests, err = writeAll(w.Dir, "requests.jsonl", slices.Values(requests)); err != nil {
		return err
	}
	w.Birthmark = w.birthmark()
	w.Bodies, err = writeAll(w.Dir, "bodies.jsonl", bodies)
	return err
}

// DropPasses takes passes out of the capture, so that they are run again.
func (w *Writer) DropPasses(drop func(Pass) bool) error {
	before := len(w.Passes)
	if w.Passes = slices.DeleteFunc(w.Passes, drop); len(w.Passes) == before {
		return nil
	}
	return w.Save()
}

// PassWriter receives the records of one pass as they finish. It is safe for concurrent use.
type PassWriter struct {
	capture            *Writer
	stem               string
	responses, samples *lineFile
}

// BeginPass starts a pass afresh, whatever an interrupted attempt at it left behind.
func (w *Writer) BeginPass(key PassKey) (*PassWriter, error) {
	if err := w.DropPasses(func(pass Pass) bool { return pass.PassKey == key }); err != nil {
		return nil, err
	}
	// Phases are numbered in file names because their names are the user's text.
	stem := fmt.Sprintf("runs/%s-p%d-c%d-r%d", key.View, slices.Index(w.Workload.Phases, key.Phase)+1, key.Level,
		key.Run)
	responses, err := createLineFile(w.Dir, stem+".jsonl")
	if err != nil {
		return nil, err
	}
	samples, err := createLineFile(w.Dir, stem+".sensors.jsonl")
	if err != nil {
		responses.close()
		return nil, err
	}
	return &PassWriter{capture: w, stem: stem, responses: responses, samples: samples}, nil
}

// AddResponse appends a response.
func (p *PassWriter) AddResponse(response *Response) error { return p.responses.add(response) }

// AddSample appends a sensor sample. A failure is reported by Finish.
func (p *PassWriter) AddSample(sample Sample) { _ = p.samples.add(sample) }

// Close leaves the records of an unfinished pass on disk, outside the capture.
func (p *PassWriter) Close() {
	p.responses.close()
	p.samples.close()
}

// Finish compresses the pass's files and makes it part of the capture.
func (p *PassWriter) Finish(pass Pass, newTokens map[int32][]byte) (err error) {
	words := make([]word, 0, len(newTokens))
	for id, text := range newTokens {
		if utf8.Valid(text) {
			words = append(words, word{ID: id, Text: string(text)})
		} else {
			words = append(words, word{ID: id, Bytes: text})
		}
	}
	slices.SortFunc(words, func(a, b word) int { return int(a.ID) - int(b.ID) })
	if pass.Vocabulary, err = writeAll(p.capture.Dir, p.stem+".vocabulary.jsonl", slices.Values(words)); err != nil {
		return err
	}
	if pass.Responses, err = p.responses.compress(); err != nil {
		return err
	}
	if pass.Samples, err = p.samples.compress(); err != nil {
		return err
	}
	p.capture.Passes = append(p.capture.Passes, pass)
	return p.capture.Save()
}
