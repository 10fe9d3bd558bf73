package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// Case is the folder in which locate leaves the smallest case.
func Case(dir string) string { return filepath.Join(dir, "case") }

// Located is what locate found.
type Located struct {
	Narrowed result.Narrowed `json:"narrowed"`
	Command  string          `json:"command,omitempty"` // reproduces the case; empty if it was not confirmed
}

// storedLocated ties what was found to the captures that it was found on, by the checksums of their manifests.
type storedLocated struct {
	Stock   string `json:"stock_checksum"`
	Patched string `json:"patched_checksum"`
	Located
}

const locatedName = "located.json"

func locatedFile(dir string) string { return filepath.Join(Case(dir), locatedName) }

// CheckCase finds what is in the way of locate's files, before any time is spent on the search.
func CheckCase(dir string) error {
	if entries, _ := os.ReadDir(Case(dir)); len(entries) > 0 && !isOwn(locatedFile(dir)) {
		return fmt.Errorf("%s is in the way, and inferpair replaces only what it made; move it", Case(dir))
	}
	return CheckReports(dir)
}

// SaveLocated keeps what locate found on two captures, for later reports on them.
func SaveLocated(dir string, stock, patched *record.Capture, found Located) error {
	return writeJSON(locatedFile(dir), storedLocated{stock.Checksum, patched.Checksum, found})
}

// LoadLocated is nil unless locate has been run in the folder on these very captures.
func LoadLocated(dir string, captures Captures) (*Located, error) {
	var stored storedLocated
	if err := readJSON(locatedFile(dir), &stored); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, side := range []struct{ dir, checksum string }{
		{captures.Stock, stored.Stock}, {captures.Patched, stored.Patched},
	} {
		if capture, err := record.Open(side.dir); err != nil || capture.Checksum != side.checksum {
			return nil, err
		}
	}
	return &stored.Located, nil
}
