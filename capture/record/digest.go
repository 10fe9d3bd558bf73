package record

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Digest identifies a model or a program by the content of its files, whatever their names.
type Digest struct {
	// Sum is the only file's, or else the SHA-256 of the files' sums, sorted and each followed by a newline.
	Sum     string       `json:"sum"`
	Sampled bool         `json:"sampled"` // some file was not read whole
	Files   []FileDigest `json:"files"`   // a program's executable comes first
	// Sources is the sum of the Python code that a program can import. Sum leaves it out.
	Sources     string   `json:"python_sources,omitempty"`
	SourceRoots []string `json:"python_roots,omitempty"` // the folders that it is in
}

// FileDigest identifies one file.
type FileDigest struct {
	Path    string `json:"path"`
	Bytes   int64  `json:"bytes"`
	Sum     string `json:"sum"`     // as sha256sum prints it, unless it is sampled
	Sampled bool   `json:"sampled"` // the sum is of the size and of evenly spread blocks
}

// Short is the start of the sum, marked if it is sampled.
func (d *Digest) Short() string {
	if d.Sampled {
		return fmt.Sprintf("%.12s (sampled)", d.Sum)
	}
	return fmt.Sprintf("%.12s", d.Sum)
}

// Differs is false unless both digests are known.
func (d *Digest) Differs(other *Digest) bool { return d != nil && other != nil && d.Sum != other.Sum }

// Changes names the files that a program now has in another version. The two sums would not do, since a running server
// loads further libraries as it needs them.
func (d *Digest) Changes(now *Digest) (names []string) {
	if d == nil || now == nil {
		return nil
	}
	for i, file := range now.Files {
		for j, earlier := range d.Files {
			counterparts := i == 0 && j == 0 || unversioned(file.Path) == unversioned(earlier.Path)
			if counterparts && d.lacks(file) && now.lacks(earlier) {
				names = append(names, filepath.Base(file.Path))
				break
			}
		}
	}
	if d.SourcesDiffer(now) {
		names = append(names, "the Python files under "+strings.Join(now.SourceRoots, " or "))
	}
	return names
}

// SourcesDiffer is false unless the Python files of both programs are known.
func (d *Digest) SourcesDiffer(other *Digest) bool { return KnownToDiffer(d.Sources, other.Sources) }

func unversioned(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".so.")
	return strings.TrimSuffix(name, ".so")
}

// lacks goes by size alone where further libraries have left only a sample of a file that was once read whole.
func (d *Digest) lacks(file FileDigest) bool {
	return !slices.ContainsFunc(d.Files, func(other FileDigest) bool {
		return other.Bytes == file.Bytes && (other.Sum == file.Sum || other.Sampled != file.Sampled)
	})
}
