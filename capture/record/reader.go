package record

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	json "github.com/goccy/go-json"
)

const (
	manifestName     = "manifest.json"
	maxManifestBytes = 64 << 20
	maxLineBytes     = 128 << 20 // half a million positions with ten alternatives each
	maxFileBytes     = 16 << 30  // decompressed
	// maxExpansion bounds decompressed over stored size. Identical responses compress some 5,000-fold.
	maxExpansion = 10_000
)

// ErrNoCapture is returned for a folder without a manifest.
var ErrNoCapture = errors.New("holds no capture")

// Capture is a stored capture whose files have matched their checksums.
type Capture struct {
	Dir string
	Manifest
}

// Open reads a capture's manifest and checks every file that it lists.
func Open(dir string) (*Capture, error) {
	manifest, err := readManifest(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w: it has no %s", dir, ErrNoCapture, manifestName)
	}
	if err != nil {
		return nil, fmt.Errorf("capture %s: %w", dir, err)
	}
	for _, file := range manifest.files() {
		if err := verifyFile(dir, file); err != nil {
			return nil, fmt.Errorf("capture %s: %w; restore it or capture again", dir, err)
		}
	}
	manifest.hideCredentials()
	return &Capture{Dir: dir, Manifest: manifest}, nil
}

// files are those that the manifest has checksums of.
func (m *Manifest) files() []File {
	files := []File{m.Requests, m.Bodies}
	for _, pass := range m.Passes {
		files = append(files, pass.Responses, pass.Samples, pass.Vocabulary)
	}
	return slices.DeleteFunc(files, func(file File) bool { return file == File{} })
}

// fileNames adds to those the logs, which may be missing.
func (m *Manifest) fileNames() (names []string) {
	for _, file := range m.files() {
		names = append(names, file.Name)
	}
	for number := range m.Starts {
		names = append(names, LogName(number+1))
	}
	return names
}

func readManifest(dir string) (Manifest, error) {
	file, err := openRegular(filepath.Join(dir, manifestName))
	if err != nil {
		return Manifest{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxManifestBytes+1))
	if err != nil {
		return Manifest{}, err
	}
	return parseManifest(data)
}

func parseManifest(data []byte) (manifest Manifest, err error) {
	if len(data) > maxManifestBytes {
		return manifest, fmt.Errorf("%s is over the limit of %d MiB", manifestName, maxManifestBytes>>20)
	}
	// The version is read alone first: a newer format may give other keys other types.
	var header struct {
		FormatVersion int `json:"format_version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return manifest, fmt.Errorf("%s is damaged: %w", manifestName, err)
	}
	if header.FormatVersion > FormatVersion {
		return manifest, fmt.Errorf("it has format version %d and this inferpair reads up to %d; upgrade inferpair",
			header.FormatVersion, FormatVersion)
	}
	if header.FormatVersion < 1 {
		return manifest, fmt.Errorf("%s has no format_version, so inferpair did not write it", manifestName)
	}
	if err := json.Unmarshal(data, &manifest); err != nil {
		return manifest, fmt.Errorf("%s is damaged: %w", manifestName, err)
	}
	if manifestChecksum(data, manifest.Checksum) != manifest.Checksum {
		return manifest, fmt.Errorf("%s was altered: it does not match its checksum", manifestName)
	}
	return manifest, manifest.validate()
}

func (m *Manifest) validate() error {
	if len(m.Schedule.Levels) == 0 || m.Schedule.Runs < 1 || m.Schedule.Runs > MaxRuns || len(m.Workload.Phases) == 0 {
		return fmt.Errorf("%s has no valid schedule", manifestName)
	}
	seen := map[PassKey]bool{}
	for _, pass := range m.Passes {
		if seen[pass.PassKey] || pass.Start < 0 || pass.Start >= len(m.Starts) || !(pass.WallS > 0) ||
			pass.Run > MaxRuns || slices.ContainsFunc(pass.RoundsS, func(s float64) bool { return !(s > 0) }) {
			return fmt.Errorf("%s has an invalid entry for %s", manifestName, pass.PassKey)
		}
		seen[pass.PassKey] = true
	}
	return nil
}

// ReadRequests returns the workload.
func (c *Capture) ReadRequests() ([]Request, error) { return readAll[Request](c, c.Requests) }

// ReadBodies returns the requests as they were sent.
func (c *Capture) ReadBodies() ([]Body, error) { return readAll[Body](c, c.Bodies) }

// ReadSamples returns the sensor samples of a pass.
func (c *Capture) ReadSamples(pass *Pass) ([]Sample, error) { return readAll[Sample](c, pass.Samples) }

// ReadVocabulary returns the text of every token in the capture for which it is known.
func (c *Capture) ReadVocabulary() (map[int32]string, error) {
	vocabulary := map[int32]string{}
	for _, pass := range c.Passes {
		err := eachLine(c, pass.Vocabulary, func(each *word) error {
			vocabulary[each.ID] = each.Text + string(each.Bytes)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return vocabulary, nil
}

// EachResponse calls visit with each response of a pass, in the order in which they finished.
func (c *Capture) EachResponse(pass *Pass, visit func(*Response) error) error {
	return eachLine(c, pass.Responses, func(response *Response) error {
		if err := response.validate(); err != nil {
			return err
		}
		return visit(response)
	})
}

func readAll[T any](c *Capture, file File) (all []T, err error) {
	err = eachLine(c, file, func(item *T) error {
		all = append(all, *item)
		return nil
	})
	return all, err
}

func eachLine[T any](c *Capture, file File, visit func(*T) error) error {
	if file == (File{}) {
		return nil
	}
	stored, err := openRegular(filepath.Join(c.Dir, file.Name))
	if err != nil {
		return err
	}
	defer stored.Close()
	info, err := stored.Stat()
	if err != nil {
		return err
	}
	if err := decodeLines(stored, min(maxFileBytes, maxLineBytes+maxExpansion*info.Size()), file.Lines,
		visit); err != nil {
		return fmt.Errorf("capture %s: %s: %w", c.Dir, file.Name, err)
	}
	return nil
}
