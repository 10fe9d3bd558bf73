package rundir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/inferpair/inferpair/compare/report"
)

// RenderReports stores any report in a folder, in each format that is kept there.
func RenderReports(dir string, render func(io.Writer, report.Format) error) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, file := range reportFiles {
		var rendered bytes.Buffer
		if err := render(&rendered, file.format); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, file.name), rendered.Bytes(), 0o666); err != nil {
			return fmt.Errorf("%w; the captures are kept, and `inferpair compare %s` gives the report", err, dir)
		}
	}
	return nil
}

// RemoveReports keeps an earlier verdict from being read as that of a run which then gives none.
func RemoveReports(dir string) error {
	for _, file := range reportFiles {
		if err := os.Remove(filepath.Join(dir, file.name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
