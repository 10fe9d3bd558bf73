package report

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Format is a way to write a report.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	PR       Format = "pr"
	HTML     Format = "html"
	JUnit    Format = "junit"
	Benchfmt Format = "benchfmt"
)

type renderer struct {
	format Format
	render func(document) ([]byte, error)
	// These patterns tell the format's files from any others. They must go on matching those of earlier releases.
	begins, ends string
}

// renderers has a row for each format, whose function is in the file named after it.
var renderers = []renderer{
	{Text, renderText, ``, `\nWritten by inferpair[^\n]*(\n[^\n]+)?\n$`},
	{JSON, renderJSON, `\{\n  "schema_version": \d+,\n  "(tool_version|banner|verdict|ranking)": `, ``},
	{Markdown, renderMarkdown, `## `, `\n<sub>Written by inferpair[^\n]*</sub>\n$`},
	{PR, renderPR, `## `, `\n<sub>Written by inferpair[^\n]*</sub>\n$`},
	{HTML, renderHTML, `\s*<!DOCTYPE html>`, `\n<footer>Written by inferpair`},
	{JUnit, renderJUnit, `<\?xml [^\n]*\n<testsuites name="inferpair" `, ``},
	{Benchfmt, renderBenchfmt, `Unit tokens/s better=higher\nUnit e2e-sec `, ``},
}

// ParseFormat finds the format of a name, in any case.
func ParseFormat(name string) (Format, error) {
	found, err := rendererOf(Format(name))
	return found.format, err
}

// FormatNames lists the formats for the user.
func FormatNames() string {
	return english.WordSeries(each(renderers, func(r renderer) string { return string(r.format) }), "or")
}

func rendererOf(format Format) (renderer, error) {
	for _, candidate := range renderers {
		if string(candidate.format) == strings.ToLower(string(format)) {
			return candidate, nil
		}
	}
	return renderer{}, fmt.Errorf("unknown format %q: use %s", format, FormatNames())
}

// Wrote reports whether a file's content is a report in one of the formats, and so may be replaced by another.
func Wrote(content []byte) bool {
	const endBytes = 1024
	// Other tools' JSON may begin in the same way as ours.
	if bytes.HasPrefix(content, []byte("{")) && !bytes.Contains(content, []byte(`"redacted": `)) {
		return false
	}
	end := content[max(len(content)-endBytes, 0):]
	return slices.ContainsFunc(renderers, func(r renderer) bool {
		return regexp.MustCompile("^"+r.begins).Match(content) && regexp.MustCompile(r.ends).Match(end)
	})
}
