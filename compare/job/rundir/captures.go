package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
)

// Captures are the folders of the captures that a folder's reports are about.
type Captures struct {
	Stock, Patched string
	Reference      string // may be empty, or hold no capture
}

// Judge judges the captures as a job would its own.
func (c Captures) Judge(work job.Job) (report.Variant, error) {
	work.Stock.Dir, work.Patched.Dir, work.Reference.Dir = c.Stock, c.Patched, c.Reference
	return work.Judge()
}

// sources is the file in which `compare --out` says where its captures are, since a baseline is kept elsewhere.
type sources struct {
	Stock     source  `json:"stock"`
	Patched   source  `json:"patched"`
	Reference *source `json:"reference,omitempty"`
}

// source is where a capture was. Either path finds it: the folder may be moved with its captures, or without them.
type source struct {
	ID       string `json:"id"`
	Path     string `json:"path"`                    // relative to the folder of the reports
	Absolute string `json:"absolute_path,omitempty"` // of a capture outside that folder
}

// ErrNoRun is returned for a folder that neither holds nor names a stock capture.
var ErrNoRun = errors.New("is not the folder of a run, nor one that `compare --out` wrote")

func sourcesFile(dir string) string { return filepath.Join(dir, "captures.json") }

// Find gives the captures of a folder that `run` or `compare --out` wrote.
func Find(dir string) (found Captures, err error) {
	found.Stock, found.Patched = Sides(dir)
	var stored sources
	switch err := readJSON(sourcesFile(dir), &stored); {
	case errors.Is(err, fs.ErrNotExist) && !exists(found.Stock):
		return found, fmt.Errorf("%s %w", dir, ErrNoRun)
	case errors.Is(err, fs.ErrNotExist),
		err == nil && record.Begun(found.Stock) && !stored.Stock.isAt(dir, found.Stock):
		// A folder with a stock capture of its own is about that one, whatever was compared into it before.
		return OwnCaptures(dir), nil
	case err != nil:
		return found, err
	}
	if found.Stock, err = stored.Stock.find(dir, record.Stock); err != nil {
		return found, err
	}
	if found.Patched, err = stored.Patched.find(dir, record.Patched); err != nil || stored.Reference == nil {
		return found, err
	}
	found.Reference, err = stored.Reference.find(dir, record.Reference)
	return found, err
}

func (s source) isAt(dir, path string) bool { return filepath.Join(dir, s.Path) == path }

func (s source) find(dir string, role record.Role) (string, error) {
	if filepath.IsLocal(s.Path) {
		return filepath.Join(dir, s.Path), nil // what the folder holds is its own, even if it was taken again
	}
	problem := "is not there"
	for _, path := range []string{filepath.Join(resolved(dir), s.Path), s.Absolute} {
		if capture, err := record.Open(path); err == nil && capture.ID == s.ID {
			return path, nil
		} else if err == nil {
			problem = "has been replaced by another"
		} else if !errors.Is(err, record.ErrNoCapture) {
			return "", err
		}
	}
	return "", fmt.Errorf("the %s capture of %s was %s, and %s; name the captures again with "+
		"`inferpair compare --out %[2]s STOCK PATCHED`", role, dir, s.Absolute, problem)
}

// Remember stores the policy of a comparison and where its captures are, for Find. It stores nothing in the folder of a
// run, which stays about that run.
func Remember(dir string, captures Captures, policy []byte) error {
	ownStock, _ := Sides(dir)
	byRun := isOwn(PolicyFile(dir)) && !exists(sourcesFile(dir))
	if record.Begun(ownStock) && (byRun || resolved(ownStock) != resolved(captures.Stock)) {
		return nil
	}
	if err := checkFree(append(reportPaths(dir), sourcesFile(dir))...); err != nil {
		return err
	}
	var stored sources
	var err error
	if stored.Stock, err = sourceOf(dir, captures.Stock); err != nil {
		return err
	}
	if stored.Patched, err = sourceOf(dir, captures.Patched); err != nil {
		return err
	}
	if captures.Reference != "" && record.Begun(captures.Reference) {
		reference, err := sourceOf(dir, captures.Reference)
		if err != nil {
			return err
		}
		stored.Reference = &reference
	}
	if err := write(PolicyFile(dir), policy); err != nil {
		return err
	}
	return writeJSON(sourcesFile(dir), stored)
}

func sourceOf(dir, path string) (source, error) {
	capture, err := record.Open(path)
	if err != nil {
		return source{}, err
	}
	found := source{ID: capture.ID}
	if found.Path, err = filepath.Rel(resolved(dir), resolved(path)); !filepath.IsLocal(found.Path) {
		found.Absolute = resolved(path)
	}
	return found, err
}

// resolved is an absolute path without symbolic links, so that ".." in a path from it leads where it did.
func resolved(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readJSON reads one of the folder's small files. The folder may have come from anyone, so a pipe or a huge file is
// refused.
func readJSON(path string, value any) error {
	const mostBytes = 16 << 20
	info, err := os.Stat(path)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() || info.Size() > mostBytes {
		return fmt.Errorf("%s is not a file that inferpair wrote; remove it", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged: %w; remove it", path, err)
	}
	return nil
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return write(path, append(data, '\n'))
}
