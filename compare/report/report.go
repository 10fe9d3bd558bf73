// Package report renders a result and its verdict. It measures and judges nothing.
package report

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
)

// Format is a way to write a report.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	HTML     Format = "html"
	JUnit    Format = "junit"
	Benchfmt Format = "benchfmt"
)

// writer renders one format.
type writer struct {
	format  Format
	one     func(Variant, Options) ([]byte, error) // a comparison, or one server alone
	several func(several, Options) ([]byte, error) // a ranking, a matrix or a history
}

// writers has a line for each format, whose functions are in the file named after it.
var writers = []writer{
	{Text, textOfOne, textOfSeveral},
	{JSON, jsonOfOne, jsonOfSeveral},
	{Markdown, markdownOfOne, markdownOfSeveral},
	{HTML, htmlOfOne, htmlOfSeveral},
	{JUnit, junitOfOne, junitOfSeveral},
	{Benchfmt, benchfmtOfOne, benchfmtOfSeveral},
}

// ParseFormat finds the format of a name, in any case.
func ParseFormat(name string) (Format, error) {
	format := Format(strings.ToLower(name))
	if _, err := writerOf(format); err != nil {
		return "", unknownFormat(name)
	}
	return format, nil
}

func writerOf(format Format) (writer, error) {
	if i := slices.IndexFunc(writers, func(w writer) bool { return w.format == format }); i >= 0 {
		return writers[i], nil
	}
	return writer{}, unknownFormat(string(format))
}

func unknownFormat(name string) error {
	var names []string
	for _, writer := range writers {
		names = append(names, string(writer.format))
	}
	return fmt.Errorf("unknown format %q: use %s", name, english.WordSeries(names, "or"))
}

// Options change how a report is written, never what it concludes.
type Options struct {
	Redact      bool   // leave out prompts, outputs, and the servers' errors and logs, which can quote them
	Color       bool   // use terminal colours in Text
	Verbose     bool   // give in Text what Markdown and HTML fold away
	Reproduce   string // the shell command that reproduces the report; may be empty
	ToolVersion string
	Banner      string // a note shown before everything else; may be empty
}

// Variant is one patched server's comparison with stock.
type Variant struct {
	Result  *compare.Result
	Verdict *gate.Verdict
}

// Write renders one comparison, or one server when result.Patched and verdict are nil.
// It writes nothing if the report cannot be rendered.
func Write(w io.Writer, format Format, result *compare.Result, verdict *gate.Verdict, options Options) error {
	if result == nil || result.Stock == nil {
		return errors.New("cannot write a report of no server")
	}
	screen := new(record.Screen)
	subject := Variant{result, verdict}.public(screen, options)
	options.Reproduce = screen.Command(options.Reproduce)
	writer, err := writerOf(format)
	if err != nil {
		return err
	}
	rendered, err := writer.one(subject, options)
	if err != nil {
		return err
	}
	_, err = w.Write(rendered)
	return err
}
