package workload

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

var (
	// A line of bare names such as "id,question".
	otherHeader = regexp.MustCompile(`^"?[A-Za-z_][\w.-]*"?([,;\t|]"?[A-Za-z_][\w.-]*"?)+$`)
	jsonRequest = regexp.MustCompile(
		`^\{?\s*"(id|custom_id|prompt|messages|body|conversations)"\s*:|^\{.*"(prompt|messages)"\s*:|` +
			`^\{.*"(` + strings.Join(textPaths, "|") + `)"\s*:.*\},?$`)
	// The line under the header of a Markdown table.
	markdownRuler = regexp.MustCompile(`^\|?( *:?-+:? *\|)+( *:?-+:? *)?$`)
)

// readLines reads a prompt a line. Nearly any file could be read so, and it therefore refuses those that are more
// likely another format gone wrong.
func readLines(in *input, namedAsTable bool, visit visitor) error {
	first := 0
	for line := 1; ; line++ {
		text, err := in.readLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return lineAt(line).wrap(err)
		}
		if text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark)); text == "" {
			continue
		}
		if first == 0 {
			first = line
		}
		switch {
		case line == first && (namedAsTable || otherHeader.MatchString(text)):
			err = fmt.Errorf("this looks like a table, but the prompt's column was not found in %.200q or the lines "+
				"after it: name one of its columns with --prompt-field, or several with --prompt-template",
				quotable(text))
		case strings.Contains(text, "--") && markdownRuler.MatchString(text):
			err = errors.New("this is a Markdown table without a column of prompts: name one with --prompt-field, " +
				"or give a table that belongs to a prompt as JSON")
		case (text[0] == '{' || text[0] == '"') && jsonRequest.MatchString(text): // The pattern alone is slow.
			err = fmt.Errorf("this looks like a JSON request, but the file begins as plain text on line %d: "+
				"remove what is not JSON", first)
		default:
			err = visit(entry{lineAt(line), object{{"prompt", quote(text)}}})
		}
		if err != nil {
			return lineAt(line).wrap(err)
		}
	}
}
