package digest

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// ModelChanged is false unless both digests are known.
func ModelChanged(was, now *record.Digest) bool {
	return was != nil && now != nil && was.Sum != now.Sum
}

// ProgramChanges names the files that a program has in another version than before. The two sums would not do, since
// a running server loads further libraries as it needs them.
func ProgramChanges(was, now *record.Digest) (names []string) {
	if was == nil || now == nil {
		return nil
	}
	for i, file := range now.Files {
		for j, earlier := range was.Files {
			counterparts := i == 0 && j == 0 || unversioned(file.Path) == unversioned(earlier.Path)
			if counterparts && lacks(was, file) && lacks(now, earlier) {
				names = append(names, filepath.Base(file.Path))
				break
			}
		}
	}
	return names
}

func unversioned(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".so.")
	return strings.TrimSuffix(name, ".so")
}

// lacks goes by size alone where further libraries have left only a sample of a file that was once read whole.
func lacks(digest *record.Digest, file record.FileDigest) bool {
	return !slices.ContainsFunc(digest.Files, func(other record.FileDigest) bool {
		return other.Bytes == file.Bytes && (other.Sum == file.Sum || other.Sampled != file.Sampled)
	})
}
