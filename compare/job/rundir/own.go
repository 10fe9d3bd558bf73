package rundir

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/report"
)

// A folder that is given to inferpair may hold the user's own files, under any name. So a file is replaced or removed
// only if its content shows that inferpair wrote it. That needs no list of what was written, which could be lost.

// isOwn reports whether inferpair wrote what is at a path. Its name says what it would have to be.
func isOwn(path string) bool {
	const largestReport = 1 << 30
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largestReport {
		return false
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return false
	}
	switch dir := filepath.Dir(path); filepath.Clean(path) {
	case PolicyFile(dir):
		return bytes.HasPrefix(content, []byte(PolicyHeading)) || holdsComparison(dir)
	case sourcesFile(dir):
		return isJSONOf[sources](content)
	case matrixFile(dir):
		return isJSONOf[Matrix](content)
	case membershipFile(dir):
		return isJSONOf[Membership](content)
	case filepath.Join(dir, locatedName):
		return isJSONOf[storedLocated](content)
	}
	return report.Wrote(content)
}

// Wrote reports whether inferpair wrote a file, as part of a run's folder or of a capture. The path is absolute.
func Wrote(path string) bool {
	dir := filepath.Dir(path)
	if (isOwn(PolicyFile(dir)) || isOwn(matrixFile(dir))) && isOwn(path) {
		return true
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		run := filepath.Dir(dir)
		own := OwnCaptures(run)
		if _, err := record.Open(dir); err == nil || dir == Case(run) && isOwn(locatedFile(run)) ||
			record.Begun(dir) && slices.Contains([]string{own.Stock, own.Patched, own.Reference}, dir) {
			return true
		}
	}
	return false
}

// holdsComparison says that a run or `compare --out` has used a folder, and so has stored its policy there.
func holdsComparison(dir string) bool {
	stock, patched := Sides(dir)
	first, stockErr := record.Open(stock)
	second, patchedErr := record.Open(patched)
	return isOwn(sourcesFile(dir)) ||
		stockErr == nil && patchedErr == nil && len(first.Invocation) > 1 && len(second.Invocation) > 1 &&
			second.Invocation[1] != "capture"
}

// isJSONOf reports whether JSON has every key that inferpair always writes for a type.
func isJSONOf[T any](content []byte) bool {
	var wanted, found map[string]json.RawMessage
	empty, _ := json.Marshal(new(T)) // the types hold only strings and numbers
	if json.Unmarshal(empty, &wanted) != nil || json.Unmarshal(content, &found) != nil {
		return false
	}
	for key := range wanted {
		if found[key] == nil {
			return false
		}
	}
	return bytes.HasPrefix(content, []byte("{\n  ")) && json.Unmarshal(content, new(T)) == nil
}

// checkFree refuses the first of some paths at which there is something that inferpair did not write.
func checkFree(paths ...string) error {
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil && !isOwn(path) {
			return record.InTheWay(path)
		}
	}
	return nil
}

// CheckRun finds what is in the way of a run into a folder, before any time is spent on the run.
func CheckRun(dir string, withReference bool) error {
	own := OwnCaptures(dir)
	folders := []string{own.Stock, own.Patched}
	if withReference {
		folders = append(folders, own.Reference)
	}
	for _, folder := range folders {
		if entries, _ := os.ReadDir(folder); len(entries) > 0 && !record.Begun(folder) {
			return record.InTheWay(folder)
		}
	}
	return checkFree(append(reportPaths(dir), PolicyFile(dir))...)
}

// write stores a file, unless something that inferpair did not write has its name.
func write(path string, content []byte) error {
	if err := checkFree(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	// A file that was cut short by a full disk or a kill would no longer be known for inferpair's own.
	partial, err := os.CreateTemp(filepath.Dir(path), ".inferpair-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = partial.Write(content)
	if err = errors.Join(err, partial.Chmod(0o644), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

// RemoveOwn removes a file if inferpair wrote it, and says whether it did.
func RemoveOwn(path string) (removed bool, err error) {
	if !isOwn(path) {
		return false, nil
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err == nil, err
	}
	return false, nil
}
