package rundir

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/compare/report"
)

var reportFiles = []struct {
	name   string
	format report.Format
}{
	{"report.json", report.JSON}, {"report.md", report.Markdown}, {"report.pr.md", report.PR},
	{"report.xml", report.JUnit}, {"report.html", report.HTML},
}

func reportPaths(dir string) (paths []string) {
	for _, file := range reportFiles {
		paths = append(paths, filepath.Join(dir, file.name))
	}
	return paths
}

// CheckReports finds what is in the way of the reports in a folder.
func CheckReports(dir string) error { return checkFree(reportPaths(dir)...) }

// WriteReports stores the report in a run's folder, in each format that is kept there.
func WriteReports(dir string, outcome report.Variant, options report.Options) error {
	return RenderReports(dir, func(w io.Writer, format report.Format) error {
		return report.Write(w, format, outcome.Result, outcome.Verdict, options)
	})
}

// RenderReports stores any report in a folder, in each format that is kept there.
func RenderReports(dir string, render func(io.Writer, report.Format) error) error {
	if err := CheckReports(dir); err != nil {
		return err
	}
	for _, file := range reportFiles {
		var rendered bytes.Buffer
		if err := render(&rendered, file.format); err != nil {
			return err
		}
		if err := write(filepath.Join(dir, file.name), rendered.Bytes()); err != nil {
			return fmt.Errorf("%w; the captures are kept, and `inferpair compare %s` gives the report", err, dir)
		}
	}
	return nil
}

// RemoveReports keeps an earlier verdict from being read as that of a command which then gives none. The reports of a
// matrix's cases go with that of the whole.
func RemoveReports(dir string) (removed bool, err error) {
	paths := reportPaths(dir)
	for _, name := range reportedCases(paths[0]) {
		if own := filepath.Join(dir, name); RefuseLink(own) == nil {
			paths = append(reportPaths(own), paths...)
		}
	}
	for _, path := range paths {
		gone, err := RemoveOwn(path)
		if removed = removed || gone; err != nil {
			return removed, err
		}
	}
	return removed, nil
}

// reportedCases are the names in the JSON report of a matrix.
func reportedCases(path string) (names []string) {
	if !isOwn(path) {
		return nil
	}
	var whole struct{ Cases []struct{ Name string } }
	content, _ := os.ReadFile(path)
	_ = json.Unmarshal(content, &whole) // a report that cannot be read names no case
	for _, entry := range whole.Cases {
		if caseName.MatchString(entry.Name) {
			names = append(names, entry.Name)
		}
	}
	return names
}
