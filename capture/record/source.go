package record

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Source is the code that a server was built from, where inferpair built it.
type Source struct {
	Ref         string `json:"ref,omitempty"` // as the user gave it; absent for the working tree
	Commit      string `json:"commit"`
	Uncommitted bool   `json:"uncommitted,omitempty"` // the files are not just that commit's
	Digest      string `json:"digest"`                // of every file's path, mode and content
	// Changed has the files that differ from stock's, on the patched side.
	Changed []string `json:"changed_files,omitempty"`
	Build   string   `json:"build,omitempty"` // credentials removed
	// Root is the top of the side's own tree, and Dir the folder in it where its commands run.
	Root string `json:"root"`
	Dir  string `json:"dir"`
	From string `json:"from"` // the folder of the user's checkout in which the run was started
	// Workload has the flags that stand for the run's workload, which a config file may have given.
	Workload []string `json:"workload,omitempty"`
}

// String names the source as in "1a2b3c4d5e (main)".
func (s *Source) String() string {
	text := fmt.Sprintf("%.10s", s.Commit)
	if s.Uncommitted {
		return text + " with uncommitted changes"
	} else if !strings.HasPrefix(s.Commit, s.Ref) {
		return text + " (" + s.Ref + ")"
	}
	return text
}

// Within reports whether a path is a folder or lies under it. Both are absolute.
func Within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
