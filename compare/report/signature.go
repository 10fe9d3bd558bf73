package report

import (
	"bytes"
	"regexp"
)

// signatures say how each format begins and ends. They must go on matching the reports of earlier releases.
var signatures = []struct{ begins, ends *regexp.Regexp }{
	{regexp.MustCompile(`^`), regexp.MustCompile(`\nWritten by inferpair[^\n]*(\n[^\n]+)?\n$`)},
	{regexp.MustCompile(`^\{\n  "schema_version": \d+,\n  "(tool_version|banner|verdict|ranking)": `), nil},
	{regexp.MustCompile(`^## `), regexp.MustCompile(`\n<sub>Written by inferpair[^\n]*</sub>\n$`)},
	{regexp.MustCompile(`^\s*<!DOCTYPE html>`), regexp.MustCompile(`\n<footer>Written by inferpair`)},
	{regexp.MustCompile(`^<\?xml [^\n]*\n<testsuites name="inferpair" `), nil},
	{regexp.MustCompile(`^Unit tokens/s better=higher\nUnit e2e-sec `), nil},
}

// Wrote reports whether a file's content is a report in one of the formats, and so may be replaced by another.
func Wrote(content []byte) bool {
	const endBytes = 1024
	end := content[max(len(content)-endBytes, 0):]
	for _, signature := range signatures {
		if signature.begins.Match(content) && (signature.ends == nil || signature.ends.Match(end)) {
			// Other tools' JSON may begin in the same way.
			return content[0] != '{' || bytes.Contains(content, []byte(`"redacted": `))
		}
	}
	return false
}
