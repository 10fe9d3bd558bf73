package record

import "fmt"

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
