// Package rundir knows what lies in the folder of a run, and how the run is taken again.
package rundir

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
)

// Sides are the folders of a run's two captures.
func Sides(dir string) (stock, patched string) {
	work := job.New("", "", dir)
	return work.Stock.Dir, work.Patched.Dir
}

// Reference is the folder of a run's reference, which it need not have.
func Reference(dir string) string { return job.New("", "", dir).Reference.Dir }

// PolicyFile is where a run keeps its policy, for later commands on that folder.
func PolicyFile(dir string) string { return filepath.Join(dir, "gate.toml") }

var reportFiles = []struct {
	name   string
	format report.Format
}{
	{"report.json", report.JSON}, {"report.md", report.Markdown},
	{"report.xml", report.JUnit}, {"report.html", report.HTML},
}

// WriteReports stores the report in a run's folder, in each format that is kept there.
func WriteReports(dir string, outcome report.Variant, options report.Options) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	options.Color = false
	for _, file := range reportFiles {
		var rendered bytes.Buffer
		if err := report.Write(&rendered, file.format, outcome.Result, outcome.Verdict, options); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, file.name), rendered.Bytes(), 0o666); err != nil {
			return fmt.Errorf("%w; the captures are kept, and `inferpair compare %s` gives the report", err, dir)
		}
	}
	return nil
}

// Reproduce is the shell text that takes a result's captures again.
func Reproduce(result *compare.Result) string {
	var lines []string
	for _, side := range []*compare.Side{result.Stock, result.Patched} {
		if side != nil && len(side.Invocation) > 0 {
			lines = append(lines, ShellLine(side.Invocation...))
		}
	}
	return strings.Join(slices.Compact(lines), "\n")
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellLine quotes words for a POSIX shell.
func ShellLine(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !shellSafe.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
