package report

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/gate"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases  []junitCase `xml:"testcase"`
	Output string      `xml:"system-out"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

func junitOfOne(v Variant, options Options) ([]byte, error) {
	if v.Verdict == nil || v.Result.Patched == nil {
		return nil, errors.New("JUnit holds a verdict, and one server alone has none: use compare, or another format")
	}
	return renderJUnit(Entry{Name: v.Result.Patched.Label, Variant: v}.junitSuite(options))
}

func junitOfSeveral(all several, options Options) ([]byte, error) {
	var suites []junitSuite
	if doc := all.document; doc.Status != "" {
		verdict := newJUnitCase("inferpair", "verdict", doc.Status, false, doc.reasons())
		output := string(renderText(doc, Options{Verbose: options.Verbose}))
		suites = append(suites, junitSuite{Name: all.kind, Cases: []junitCase{verdict}, Output: output})
	}
	for _, entry := range all.entries {
		suites = append(suites, entry.junitSuite(entry.own(options)))
	}
	return renderJUnit(suites...)
}

func renderJUnit(suites ...junitSuite) ([]byte, error) {
	all := junitSuites{Name: "inferpair"}
	for _, suite := range suites {
		for _, current := range suite.Cases {
			suite.count(current)
			all.count(current)
		}
		all.Suites = append(all.Suites, suite)
	}
	encoded, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the JUnit report: %w", err)
	}
	// Jenkins and GitLab attach the file that "[[ATTACHMENT|path]]" in a case's output names.
	return []byte(xml.Header + strings.ReplaceAll(string(encoded), "[[ATTACHMENT|", "[[ATTACHMENT |") + "\n"), nil
}

func (e Entry) junitSuite(options Options) junitSuite {
	v, class := e.Variant, "inferpair."+Plain(e.Name)
	if !e.judged() {
		verdict := newJUnitCase(class, "verdict", e.status(), false, []string{e.Error})
		return junitSuite{Name: Plain(e.Name), Cases: []junitCase{verdict}}
	}
	suite := junitSuite{
		Name:   Plain(e.Name + " against " + v.Result.Stock.Label),
		Output: string(renderText(v.document(options), Options{Verbose: options.Verbose})),
	}
	// The verdict has a case of its own, so the file is green only if the exit code is 0.
	reasons := slices.Concat(v.Verdict.Reasons, v.findings())
	suite.Cases = append(suite.Cases, newJUnitCase(class, "verdict", v.Verdict.Status, false, reasons))
	names := map[string]string{}
	for _, level := range v.Result.Cells {
		names[level.Key()] = level.Name()
	}
	// CI systems keep only one of several cases with the same name.
	seen := map[string]int{}
	for _, check := range v.Verdict.Checks {
		name := joinKnown(" at ", check.Gate, cmp.Or(names[check.Level], check.Level))
		if seen[name]++; seen[name] > 1 {
			name += fmt.Sprintf(" (%d)", seen[name])
		}
		suite.Cases = append(suite.Cases, newJUnitCase(class, name, check.Status, isAdvisory(check),
			[]string{check.Reason}))
	}
	return suite
}

// newJUnitCase makes an inconclusive check an error, since CI systems show a skipped case as harmless.
func newJUnitCase(class, name string, status gate.Status, advisory bool, sentences []string) junitCase {
	plain := make([]string, len(sentences))
	for i, sentence := range sentences {
		plain[i] = Plain(sentence)
	}
	result := junitCase{Class: class, Name: Plain(name)}
	outcome := &junitOutcome{Message: cmp.Or(plain...), Type: string(status), Text: strings.Join(plain, "\n")}
	switch {
	case status == gate.Pass:
		result.Output = outcome.Text
	case status == gate.Fail:
		result.Failure = outcome
	case advisory:
		result.Skipped = &junitOutcome{Message: outcome.Message}
	default:
		result.Error = outcome
	}
	return result
}

func (c *junitCounts) count(result junitCase) {
	c.Tests++
	switch {
	case result.Failure != nil:
		c.Failures++
	case result.Error != nil:
		c.Errors++
	case result.Skipped != nil:
		c.Skipped++
	}
}
