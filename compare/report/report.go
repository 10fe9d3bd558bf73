// Package report renders a result and its verdict. It measures and judges nothing.
package report

import (
	"errors"
	"fmt"
	"io"
	"strings"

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

// ParseFormat finds the format of a name, in any case.
func ParseFormat(name string) (Format, error) {
	switch format := Format(strings.ToLower(name)); format {
	case Text, JSON, Markdown, HTML, JUnit, Benchfmt:
		return format, nil
	}
	return "", unknownFormat(name)
}

func unknownFormat(name string) error {
	return fmt.Errorf("unknown format %q: use text, json, markdown, html, junit or benchfmt", name)
}

// Options change how a report is written, never what it concludes.
type Options struct {
	Redact      bool   // leave out prompts, outputs, and the servers' errors and logs, which can quote them
	Color       bool   // use terminal colours in Text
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
	subject := Variant{result, verdict}
	if options.Redact {
		subject = subject.redacted()
	}
	rendered, err := render(format, subject, options)
	if err != nil {
		return err
	}
	_, err = w.Write(rendered)
	return err
}

func render(format Format, subject Variant, options Options) ([]byte, error) {
	switch format {
	case Text:
		return renderText(subject.document(options), options.Color), nil
	case JSON:
		return renderJSON(newJSONReport(subject, options))
	case Markdown:
		return renderMarkdown(subject.document(options))
	case HTML:
		return renderHTML(subject.document(options), subject.galleries(), subject.tokenDiffs(options.Redact))
	case JUnit:
		if subject.Verdict == nil || subject.Result.Patched == nil {
			return nil, errors.New("JUnit holds a verdict, and one server alone has none: use compare, or another format")
		}
		return renderJUnit([]Variant{subject}, options)
	case Benchfmt:
		return renderBenchfmt(subject)
	}
	return nil, unknownFormat(string(format))
}

// WriteRanking renders several variants, given in rank order, against one stock.
func WriteRanking(w io.Writer, format Format, variants []Variant, options Options) error {
	if len(variants) == 0 {
		return errors.New("cannot rank no variants")
	}
	subjects := make([]Variant, len(variants))
	for i, variant := range variants {
		if variant.Result == nil || variant.Result.Stock == nil || variant.Result.Patched == nil || variant.Verdict == nil {
			return fmt.Errorf("cannot rank variant %d: it needs both sides and a verdict", i+1)
		}
		if options.Redact {
			variant = variant.redacted()
		}
		subjects[i] = variant
	}
	rendered, err := renderRanking(format, subjects, options)
	if err != nil {
		return err
	}
	_, err = w.Write(rendered)
	return err
}

func renderRanking(format Format, variants []Variant, options Options) ([]byte, error) {
	switch format {
	case Text:
		return renderText(rankingDocument(variants, options), options.Color), nil
	case JSON:
		return renderJSON(newJSONRanking(variants, options))
	case Markdown:
		return renderMarkdown(rankingDocument(variants, options))
	case HTML:
		return renderHTML(rankingDocument(variants, options), rankingGalleries(variants), nil)
	case JUnit:
		return renderJUnit(variants, options)
	case Benchfmt:
		return nil, errors.New("a ranking has no benchfmt form: compare one patched capture at a time, or choose another format")
	}
	return nil, unknownFormat(string(format))
}
